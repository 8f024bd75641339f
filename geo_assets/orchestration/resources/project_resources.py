"""Create the Dagster resources that a project's assets need."""

from collections.abc import Iterator

import dagster as dg

from geo_assets.engine.context import BuildCache, Engine
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.names import DATASET_IO_MANAGER, TILE_IO_MANAGER
from geo_assets.orchestration.io_managers.datasets.io_manager import DatasetIOManager
from geo_assets.orchestration.io_managers.tile_io_manager import TileIOManager
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.sql.locks import run_lock, share_until_closed
from geo_assets.storage.stores import store_of


def project_resources(
    project: Project, workers: Workers, cache: BuildCache | None = None
) -> dict[str, object]:
    """Return the resources by their keys.

    None of them has config, because Dagster's UI would show it, including any password.

    Args:
        cache: A cache for several runs to share. By default each run has its own.
    """
    database, store = Database.of(project), store_of(project)

    @dg.resource(description="The database that holds the ledger and the lineage.")
    def postgis(context: dg.InitResourceContext) -> Iterator[Database]:
        with database.connect() as connection:
            if context.run:  # The sensors treat a run as dead unless it holds this lock.
                share_until_closed(connection, run_lock(context.run.run_id))
            yield database

    @dg.resource(
        description="The engine that builds tiles, with its worker processes and its cache.",
        required_resource_keys={"postgis", "tile_store"},
    )
    def engine(context: dg.InitResourceContext) -> Engine:
        resources = context.resources
        return Engine(resources.postgis, resources.tile_store, workers, cache or BuildCache())

    return {
        "geo_assets_engine": engine,
        "postgis": postgis,
        "tile_store": store,
        TILE_IO_MANAGER: TileIOManager(database, store),
        DATASET_IO_MANAGER: DatasetIOManager(database, store, project.s3),
    }
