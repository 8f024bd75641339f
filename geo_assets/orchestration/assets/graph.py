"""A layer's assets, and the resources that they need."""

from collections.abc import Iterator

import dagster as dg

from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.names import DATASET_IO_MANAGER, TILE_IO_MANAGER
from geo_assets.orchestration.assets.release import release_asset
from geo_assets.orchestration.assets.scenes import scenes_asset
from geo_assets.orchestration.assets.tiles import overviews_asset, tiles_asset
from geo_assets.orchestration.io_managers.datasets.io_manager import DatasetIOManager
from geo_assets.orchestration.io_managers.tile_io_manager import TileIOManager
from geo_assets.project import Layer, Project
from geo_assets.sql.database import Database
from geo_assets.sql.locks import run_lock, share_until_closed
from geo_assets.storage.stores import store_of


def layer_assets(layer: Layer) -> list[dg.AssetsDefinition]:
    return [scenes_asset(layer), tiles_asset(layer), overviews_asset(layer), release_asset(layer)]


def project_resources(project: Project, workers: Workers) -> dict[str, object]:
    """None has config, since the UI would show it, with any password."""
    database, store = Database.of(project), store_of(project)

    @dg.resource(description="The ledger and the lineage.")
    def postgis(context: dg.InitResourceContext) -> Iterator[Database]:
        with database.connect() as connection:
            if context.run:  # The sensors' sign of life, which goes with the process.
                share_until_closed(connection, run_lock(context.run.run_id))
            yield database

    return {
        "postgis": postgis,
        "tile_store": store,
        TILE_IO_MANAGER: TileIOManager(database, store, workers),
        DATASET_IO_MANAGER: DatasetIOManager(database, store, project.s3),
    }
