"""Materializing a layer's assets in this process, as Dagster runs."""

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
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.graph import layer_assets
from geo_assets.orchestration.assets.names import (
    QUIET_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    Part,
    asset_key,
)
from geo_assets.orchestration.assets.scenes import scenes_config, sync_partitions
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.orchestration.resources.project_resources import project_resources
from geo_assets.project import Layer, Project
from geo_assets.sql.database import Database, failure_of
from geo_assets.storage.stores import store_of

_BUILD_TAG = "geo-assets/build"
"""The same on all the runs of one layer in one command."""
_NO_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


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
        ingest_first: If False, the source is read only if the pending work finds it changed.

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
    """Raise our own error in place of one that Dagster has wrapped, or that its database gave."""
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
    """Each stage of a build as one Dagster run. See `engine.build.Stages`."""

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
        """Materialize one range that holds all pending blocks. It skips the others in the range."""
        with self._database.connect() as connection:
            revision = layer_state(connection, self._layer_name).revision or 0
            pending = set(
                map(str, pending_work(connection, self._layer_name, revision, "block").tiles)
            )
            known = sync_partitions(self._instance, connection, self._layer_name)
        if keys := [key for key in known if key in pending]:
            run_tags = {RANGE_START_TAG: keys[0], RANGE_END_TAG: keys[-1], QUIET_TAG: "true"}
            self._materialize(["tiles"], run_tags=run_tags)

    def finish(self) -> None:
        self._materialize(["overviews", "release"])

    def _materialize(
        self,
        parts: list[Part],
        config: Mapping[str, Any] | None = None,
        run_tags: Mapping[str, str] | None = None,
    ) -> None:
        try:
            result = dg.materialize(
                self._assets,
                selection=[asset_key(self._layer_name, part) for part in parts],
                instance=self._instance,
                resources=self._resources,
                run_config={**_NO_CONSOLE, **(config or {})},
                tags={**self._tags, **(run_tags or {})},
            )
        except (SceneChanged, Superseded):
            self._count_failed_run()
            raise
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None
        self._count(result.run_id, result.get_asset_materialization_events())

    def _count_failed_run(self) -> None:
        """Count what the run committed before it failed. It has no result, so its log is read."""
        run_ids = self._instance.get_run_ids(dg.RunsFilter(tags=self._tags))
        for run_id in set(run_ids) - self.totals.run_ids:
            log = self._instance.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
            self._count(run_id, [entry.get_dagster_event() for entry in log])

    def _count(self, run_id: str, events: Iterable[dg.DagsterEvent]) -> None:
        totals, counts = self.totals, Counter[str]()
        totals.run_ids.add(run_id)
        for event in events:
            materialization = event.step_materialization_data.materialization
            totals.blocks += materialization.partition is not None
            for name, entry in materialization.metadata.items():
                if isinstance(entry, dg.IntMetadataValue):
                    counts[name] += entry.value or 0
        totals.built += counts["built"]
        totals.restored += counts["restored"]
        totals.removed += counts["removed"]
        totals.foreign += counts["foreign"]
