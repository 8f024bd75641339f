"""A project's assets, wired to its resources."""

import dagster as dg

from geo_assets.assets.names import TILE_IO_MANAGER
from geo_assets.assets.release import release_asset
from geo_assets.assets.scenes import scenes_asset
from geo_assets.assets.tiles import overviews_asset, tiles_asset
from geo_assets.io_managers.tile_io_manager import TileIOManager
from geo_assets.project import Layer, Project
from geo_assets.resources.database import Database
from geo_assets.resources.folder_store import FolderStore
from geo_assets.resources.workers import Workers


def layer_assets(layer: Layer) -> list[dg.AssetsDefinition]:
    return [scenes_asset(layer), tiles_asset(layer), overviews_asset(layer), release_asset(layer)]


def project_resources(project: Project, workers: Workers) -> dict[str, object]:
    """Plain objects, since the UI would show a configurable resource's URL and password."""
    database, store = Database.of(project), FolderStore(project.store)
    return {
        "postgis": database,
        "tile_store": store,
        TILE_IO_MANAGER: TileIOManager(database, store, workers),
    }


def project_definitions(project: Project) -> dg.Definitions:
    """Every layer's assets. Merge it with your own to hang assets downstream of the tiles."""
    return dg.Definitions(
        assets=[asset for layer in project.layers.values() for asset in layer_assets(layer)],
        resources=project_resources(project, Workers()),
        executor=dg.in_process_executor,  # Rendering has its own pool.
    )
