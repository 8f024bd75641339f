"""Build a layer as a Dagster run in this process.

`geo-assets build` uses this module, so that its work appears in Dagster's UI like a sensor's.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import OperationalError

from geo_assets.core.errors import GeoAssetsError, SceneChanged, Superseded
from geo_assets.engine.build import build_until_released
from geo_assets.engine.context import Engine
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.graph import layer_assets, layer_job
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.assets.specs import layer_specs
from geo_assets.orchestration.dagster_internals.runs import run_materializations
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
    """Build, release and publish a layer as a Dagster run in this process.

    Args:
        ingest_first: Whether to read the source before building. If False, the source is read only
            if a scene turns out to have changed, or another run gets ahead of this one.

    Raises:
        GeoAssetsError: If the layer cannot be built or published.
    """
    engine = Engine(Database.of(project), store_of(project), workers)
    handle = LayerHandle(
        project, layer, Deployment(), layer_specs(layer, Deployment()), is_fixed=True
    )
    with _unwrapping_errors(), open_instance(engine.database) as instance:
        builder = _DagsterBuilder(instance, engine, handle, options)
        return build_until_released(engine, layer.name, builder, ingest_first=ingest_first)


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


class _DagsterBuilder:
    """Makes each attempt at a build as one Dagster run. It implements `engine.build.Builder`."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        engine: Engine,
        handle: LayerHandle,
        options: IngestOptions,
    ) -> None:
        self._instance, self._engine, self._handle, self._options = (
            instance,
            engine,
            handle,
            options,
        )
        resources = project_resources(
            handle.project, handle.deployment, [handle], engine.workers, engine.cache
        )
        job = layer_job(handle, "build")
        definitions = dg.Definitions(layer_assets(handle), jobs=[job], resources=resources)
        self._job, self._build_id = definitions.resolve_job_def(job.name), uuid4().hex
        self.totals = BuildTotals()

    def attempt(self, *, ingest_first: bool) -> None:
        handle, run_id = self._handle, str(uuid4())
        config = scenes_config(handle, self._options) if ingest_first else {}
        selection = None if ingest_first else [handle.key("overviews"), handle.key("release")]
        # The lock is taken before the run exists, so the run is dead whenever the lock is free.
        with self._engine.database.connect() as connection, sharing(connection, run_lock(run_id)):
            identity = fetch_one(connection, "database_identity").identity
            try:
                self._job.execute_in_process(
                    {**_SILENT_CONSOLE, **config},
                    self._instance,
                    asset_selection=selection,
                    run_id=run_id,
                    tags={COMMAND_TAG: self._build_id, DATABASE_TAG: identity},
                )
            except (SceneChanged, Superseded):
                self._count(run_id)
                raise
            except dg.DagsterExecutionInterruptedError:
                raise KeyboardInterrupt from None
        self._count(run_id)

    def _count(self, run_id: str) -> None:
        """Add the counts in the metadata of the run's materializations to the totals."""
        totals, counts = self.totals, Counter[str]()
        totals.run_ids.add(run_id)
        for materialization in run_materializations(self._instance, run_id):
            totals.blocks += materialization.partition is not None
            for name, entry in materialization.metadata.items():
                if isinstance(entry, dg.IntMetadataValue):
                    counts[name] += entry.value or 0
        totals.built += counts["built"]
        totals.restored += counts["restored"]
        totals.removed += counts["removed"]
        totals.foreign += counts["foreign"]
