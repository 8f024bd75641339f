"""Create the Dagster resources that a project's assets need."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import dagster as dg

from geo_assets.core.errors import GeoAssetsError
from geo_assets.engine.context import Engine
from geo_assets.orchestration.assets.specs import LayerAsset
from geo_assets.orchestration.dagster_internals.runs import replace_failure_message
from geo_assets.orchestration.deployment import Deployment
from geo_assets.orchestration.io_managers.datasets.io_manager import DatasetIOManager
from geo_assets.orchestration.io_managers.tile_io_manager import TILE_IO_MANAGER, TileIOManager
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.liveness import proving_alive
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store
from geo_assets.storage.stores import store_of


def project_resources(
    project: Project,
    deployment: Deployment,
    handles: Sequence[LayerHandle],
    make_engine: Callable[[], Engine],
) -> dict[str, object]:
    """Return the resources by their keys.

    Each reads the project's settings, and so its environment variables, only when a run starts.
    None of them has config, because Dagster's UI would show it, including any password.

    Args:
        make_engine: Returns the engine for a run.
    """
    assets = {
        spec.key: LayerAsset(handle.declared, name)
        for handle in handles
        for name, spec in handle.specs.items()
    }

    @dg.resource(description="The engine that builds tiles, with its processes and its cache.")
    def engine(context: dg.InitResourceContext) -> Iterator[Engine]:
        with _naming_cause(context), proving_alive(context, Database.of(project)):
            yield make_engine()

    @dg.resource(description="The database that holds the ledger and the lineage.")
    def postgis(context: dg.InitResourceContext) -> Database:
        with _naming_cause(context):
            return Database.of(project)

    @dg.resource(description="The folder or bucket that holds the tiles and the records.")
    def tile_store(context: dg.InitResourceContext) -> Store:
        with _naming_cause(context):
            return store_of(project)

    @dg.io_manager(description=TileIOManager.__doc__)
    def tile_io_manager(context: dg.InitResourceContext) -> TileIOManager:
        with _naming_cause(context):
            return TileIOManager(Database.of(project), store_of(project), assets)

    @dg.io_manager(description=DatasetIOManager.__doc__)
    def dataset_io_manager(context: dg.InitResourceContext) -> DatasetIOManager:
        with _naming_cause(context):
            return DatasetIOManager(Database.of(project), store_of(project), project.s3, assets)

    resources = {
        "geo_assets_engine": engine,
        "postgis": postgis,
        "tile_store": tile_store,
        TILE_IO_MANAGER: tile_io_manager,
        "dataset_io_manager": dataset_io_manager,
    }
    return {deployment.resource_key(name): resource for name, resource in resources.items()}


@contextmanager
def _naming_cause(context: dg.InitResourceContext) -> Iterator[None]:
    """Make an error in starting a resource the last message of the run that it fails."""
    try:
        yield
    except GeoAssetsError as error:
        if context.instance and context.run:
            replace_failure_message(context.instance, context.run.run_id, str(error))
        raise
