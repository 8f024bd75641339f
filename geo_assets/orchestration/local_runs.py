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
from geo_assets.engine.workers import Workers
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.graph import layer_assets, project_resources
from geo_assets.orchestration.assets.names import (
    QUIET_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    Part,
    asset_key,
)
from geo_assets.orchestration.assets.scenes import scenes_config, sync_partitions
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.project import Layer, Project
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.database import Database, failure_of

_FRUITLESS_ATTEMPTS = 3
"""A build starts again when its source changes, a signed link expires or another run overtakes it.

It gives up after this many attempts that committed no block.
"""
_MAX_ATTEMPTS = 100
_BUILD_TAG = "geo-assets/build"
"""The same on all the runs of one layer in one command."""
_NO_CONSOLE = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run_layer(
    connection: Connection,
    project: Project,
    layer: Layer,
    config: Mapping[str, bool],
    workers: Workers,
    *,
    ingest: bool = True,
) -> Counter[str]:
    """From scenes to release. Returns the sums of the materializations' whole numbers.

    Without `ingest`, the source is only looked at if the pending work finds it changed.
    """
    with _restating_failures(), open_instance(Database.of(project)) as instance:
        runs = _Runs(instance, layer, project_resources(project, workers))
        fruitless = 0
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            blocks_before = runs.blocks_committed
            try:
                if ingest or attempt > 1:
                    runs.materialize(["scenes"], config=scenes_config(layer, **config))
                runs.materialize_pending_blocks(connection)
                runs.materialize(["overviews", "release"])
                break
            except (SceneChanged, Superseded):
                runs.count_failed_run()
                fruitless += runs.blocks_committed == blocks_before
                if fruitless == _FRUITLESS_ATTEMPTS or attempt == _MAX_ATTEMPTS:
                    raise
            except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
                workers.stop()
                raise KeyboardInterrupt from None
        if attempt > 1:
            runs.count_each_tile_once(connection)
        return runs.counts


@contextmanager
def _restating_failures() -> Iterator[None]:
    """Dagster wraps some of ours, and has its own for the database."""
    try:
        yield
    except (dg.DagsterError, DagsterPostgresException, OperationalError) as error:
        cause: BaseException | None = error
        while cause and not isinstance(cause, GeoAssetsError | OperationalError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise (failure_of(cause.orig) if isinstance(cause, OperationalError) else cause) from None


class _Runs:
    def __init__(
        self, instance: dg.DagsterInstance, layer: Layer, resources: Mapping[str, object]
    ) -> None:
        self._instance, self._layer, self._resources = instance, layer, resources
        self._assets = layer_assets(layer)
        self._tags = {_BUILD_TAG: uuid4().hex}
        self._counted_runs = set[str]()
        self.counts = Counter[str]()
        self.blocks_committed = 0

    def materialize_pending_blocks(self, connection: Connection) -> None:
        """In one run, over the range that holds them all. It skips the blocks between."""
        revision = layer_state(connection, self._layer.name).revision or 0
        pending = set(map(str, pending_work(connection, self._layer.name, revision, "block").tiles))
        known = sync_partitions(self._instance, connection, self._layer)
        if keys := [key for key in known if key in pending]:
            run_tags = {RANGE_START_TAG: keys[0], RANGE_END_TAG: keys[-1], QUIET_TAG: "true"}
            self.materialize(["tiles"], run_tags=run_tags)

    def materialize(
        self,
        parts: list[Part],
        config: Mapping[str, Any] | None = None,
        run_tags: Mapping[str, str] | None = None,
    ) -> None:
        keys = [asset_key(self._layer, part) for part in parts]
        result = dg.materialize(
            self._assets,
            selection=keys,
            instance=self._instance,
            resources=self._resources,
            run_config={**_NO_CONSOLE, **(config or {})},
            tags={**self._tags, **(run_tags or {})},
        )
        self._count(result.run_id, result.get_asset_materialization_events())

    def count_failed_run(self) -> None:
        """Add what it committed before it failed. It returned no result, so its log is read."""
        run_ids = self._instance.get_run_ids(dg.RunsFilter(tags=self._tags))
        for run_id in set(run_ids) - self._counted_runs:
            log = self._instance.all_logs(run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
            self._count(run_id, [entry.get_dagster_event() for entry in log])

    def count_each_tile_once(self, connection: Connection) -> None:
        """Correct `built` for tiles that more than one attempt built."""
        runs = list(self._counted_runs)
        distinct = fetch_one(
            connection, "count_tiles_built_by", layer=self._layer.name, runs=runs
        ).tiles
        self.counts["built"] = distinct + self.counts["restored"]

    def _count(self, run_id: str, events: Iterable[dg.DagsterEvent]) -> None:
        self._counted_runs.add(run_id)
        for event in events:
            materialization = event.step_materialization_data.materialization
            self.blocks_committed += materialization.partition is not None
            metadata = materialization.metadata
            self.counts.update(
                {k: v.value for k, v in metadata.items() if isinstance(v, dg.IntMetadataValue)}
            )
