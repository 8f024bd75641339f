"""Build a layer as a Dagster run in this process.

`geo-assets build` uses this module, so that its work appears in Dagster's UI like a sensor's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import OperationalError

from geo_assets.core.errors import GeoAssetsError
from geo_assets.engine.build import build_until_released
from geo_assets.engine.context import Engine
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.graph import layer_assets, layer_job
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.assets.specs import layer_specs
from geo_assets.orchestration.deployment import Deployment
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.liveness import COMMAND_TAG, DATABASE_TAG
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.project import Layer, Project
from geo_assets.sql import fetch_one
from geo_assets.sql.database import Database, failure_of
from geo_assets.sql.locks import run_lock, sharing
from geo_assets.storage.stores import store_of

_SILENT_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_layer(
    project: Project,
    layer: Layer,
    options: IngestOptions,
    workers: Workers,
    *,
    ingest_first: bool = True,
) -> BuildTotals:
    """Build, release and publish a layer or one period, with a Dagster run for each attempt.

    Args:
        ingest_first: Whether to read the source before building. If False, the source is read only
            if a scene turns out to have changed, or another run gets ahead of this one.

    Raises:
        GeoAssetsError: If the layer cannot be built or published.
    """
    engine = Engine(Database.of(project), store_of(project), workers)
    deployment, build_id = Deployment(), uuid4().hex
    handle = LayerHandle(
        project, layer.whole, deployment, layer_specs(layer.whole, deployment), layer
    )
    resources = project_resources(project, deployment, [handle], lambda: engine)
    definitions = dg.Definitions(
        layer_assets(handle), jobs=[layer_job(handle, "build")], resources=resources
    )
    job = definitions.resolve_job_def(handle.definition_name("build"))

    def attempt(ingests: bool) -> None:
        run_id, config = str(uuid4()), scenes_config(handle, options) if ingests else {}
        selection = None if ingests else [handle.key("overviews"), handle.key("release")]
        # The lock is taken before the run exists, so the run is dead whenever the lock is free.
        with engine.database.connect() as connection, sharing(connection, run_lock(run_id)):
            identity = fetch_one(connection, "database_identity").identity
            try:
                job.execute_in_process(
                    {**_SILENT_CONSOLE, **config},
                    instance,
                    asset_selection=selection,
                    run_id=run_id,
                    tags={COMMAND_TAG: build_id, DATABASE_TAG: identity},
                )
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None

    with _unwrapping_errors(), open_instance(engine.database) as instance:
        return build_until_released(engine, attempt, ingest_first=ingest_first)


@contextmanager
def _unwrapping_errors() -> Iterator[None]:
    """Replace Dagster's error with its cause, if that is our own error or a database failure."""
    try:
        yield
    except (dg.DagsterError, DagsterPostgresException, OperationalError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, GeoAssetsError | OperationalError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise (failure_of(cause.orig) if isinstance(cause, OperationalError) else cause) from None
