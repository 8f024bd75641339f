"""Keeps map tile layers in step with their sources. This is the whole public API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geo_assets.automation.wiring import project_definitions as project_definitions
    from geo_assets.errors import GeoAssetsError as GeoAssetsError
    from geo_assets.io_managers.tile_set import StoredTile as StoredTile
    from geo_assets.io_managers.tile_set import TileSet as TileSet
    from geo_assets.operations.build import build as build
    from geo_assets.operations.define import define_project as define_project
    from geo_assets.operations.plan import plan as plan
    from geo_assets.operations.status import status as status
    from geo_assets.project import load_project as load_project

# Imported on first use: Dagster and GDAL take longer to load than an idle build takes to run.
_HOMES = {
    "GeoAssetsError": "errors",
    "StoredTile": "io_managers.tile_set",
    "TileSet": "io_managers.tile_set",
    "build": "operations.build",
    "define_project": "operations.define",
    "load_project": "project",
    "plan": "operations.plan",
    "project_definitions": "automation.wiring",
    "status": "operations.status",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
