"""The project file, `geo-assets.toml`."""

from geo_assets.project.model import Layer, LayerSettings, Project
from geo_assets.project.reading import load_project, project_path

__all__ = ["Layer", "LayerSettings", "Project", "load_project", "project_path"]
