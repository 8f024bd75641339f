"""Read and check the project file, `geo-assets.toml`, and describe its layers."""

from geo_assets.project.model import Layer, Project, ResolvedLayer
from geo_assets.project.reading import load_project, project_path
from geo_assets.project.settings import LayerSettings

__all__ = ["Layer", "LayerSettings", "Project", "ResolvedLayer", "load_project", "project_path"]
