"""Build a layer as a series of Dagster runs in this process.

`geo-assets build` uses this module, so that its work appears in Dagster's UI like a sensor's.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import OperationalError

from geo_assets.core.errors import GeoAssetsError, SceneChanged, Superseded
from geo_assets.engine.build import run_stages
from geo_assets.engine.context import Engine
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.graph import layer_assets
from geo_assets.orchestration.assets.names import AssetName, asset_key, op_name
from geo_assets.orchestration.assets.partitions import pending_partitions, sync_partitions
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.dagster_internals import (
    NO_PARTITION_EVENTS_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    run_materializations,
)
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.project import Layer, Project
from geo_assets.sql.database import Database, failure_of
from geo_assets.storage.stores import store_of

_BUILD_TAG = "geo-assets/build"
"""A run tag whose value is shared by all the runs that one command starts for one layer."""
_SILENT_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_layer(
    project: Project,
    layer: Layer,
    options: IngestOptions,
    workers: Workers,
    *,
    ingest_first: bool = True,
) -> BuildTotals:
    """Build, release and publish a layer as Dagster runs in this process.

    Args:
        ingest_first: Whether to read the source before building. If False, the source is read only
            if a scene turns out to have changed, or another run gets ahead of this one.

    Raises:
        GeoAssetsError: If the layer cannot be built or published.
    """
    engine = Engine(Database.of(project), store_of(project), workers)
    with _unwrapping_errors(), open_instance(engine.database) as instance:
        resources = project_resources(project, workers, engine.cache)
        stages = _DagsterStages(instance, engine.database, layer, options, resources)
        return run_stages(engine, layer.name, stages, ingest_first=ingest_first)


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


class _DagsterStages:
    """Executes each stage of a build as one Dagster run. It implements `engine.build.Stages`."""

    def __init__(
        self,
        instance: dg.DagsterInstance,
        database: Database,
        layer: Layer,
        options: IngestOptions,
        resources: Mapping[str, object],
    ) -> None:
        self._instance, self._database, self._resources = instance, database, resources
        self._layer_name, self._options = layer.name, options
        self._assets = layer_assets(LayerHandle(layer))
        self._tags = {_BUILD_TAG: uuid4().hex}
        self.totals = BuildTotals()

    def ingest(self) -> None:
        self._materialize(["scenes"], config=scenes_config(self._layer_name, self._options))

    def build_blocks(self) -> None:
        """Materialize one range of partitions, from the first pending block to the last."""
        with self._database.connect() as connection:
            pending = pending_partitions(connection, self._layer_name)
            all_keys = sync_partitions(self._instance, connection, self._layer_name)
        if keys := [key for key in all_keys if key in pending]:
            # Most blocks in the range may be up to date, and events for them would only cost time.
            run_tags = {
                RANGE_START_TAG: keys[0],
                RANGE_END_TAG: keys[-1],
                NO_PARTITION_EVENTS_TAG: "true",
            }
            self._materialize(["tiles"], run_tags=run_tags)

    def finish(self) -> None:
        self._materialize(["overviews", "release"])

    def _materialize(
        self,
        asset_names: list[AssetName],
        config: Mapping[str, Any] | None = None,
        run_tags: Mapping[str, str] | None = None,
    ) -> None:
        """Materialize some of the layer's assets in one run, and add its work to the totals."""
        try:
            result = dg.materialize(
                self._assets,
                selection=[asset_key(self._layer_name, name) for name in asset_names],
                instance=self._instance,
                resources=self._resources,
                run_config={**_SILENT_CONSOLE, **(config or {})},
                tags={**self._tags, **(run_tags or {})},
            )
        except (SceneChanged, Superseded):
            self._count_failed_run()
            raise
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        for name in asset_names:
            node = op_name(self._layer_name, name)
            self._count(result.run_id, result.asset_materializations_for_node(node))

    def _count_failed_run(self) -> None:
        """Count what a run committed before it failed. It has no result, so its log is read."""
        records = self._instance.get_run_records(dg.RunsFilter(tags=self._tags))
        for run_id in {record.dagster_run.run_id for record in records} - self.totals.run_ids:
            self._count(run_id, run_materializations(self._instance, run_id))

    def _count(self, run_id: str, materializations: Iterable[dg.AssetMaterialization]) -> None:
        """Add the counts in the materializations' metadata to the totals."""
        totals, counts = self.totals, Counter[str]()
        totals.run_ids.add(run_id)
        for materialization in materializations:
            totals.blocks += materialization.partition is not None
            for name, entry in materialization.metadata.items():
                if isinstance(entry, dg.IntMetadataValue):
                    counts[name] += entry.value or 0
        totals.built += counts["built"]
        totals.restored += counts["restored"]
        totals.removed += counts["removed"]
        totals.foreign += counts["foreign"]
