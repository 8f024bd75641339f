"""Materializing a layer's assets in this process, as Dagster runs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import dagster as dg
from dagster_postgres.utils import DagsterPostgresException
from sqlalchemy.exc import OperationalError

from geo_assets.assets.graph import layer_assets, project_resources
from geo_assets.assets.names import (
    QUIET_TAG,
    RANGE_END_TAG,
    RANGE_START_TAG,
    Part,
    asset_key,
)
from geo_assets.assets.scenes import scenes_config, sync_partitions
from geo_assets.errors import GeoAssetsError, SceneChanged, Superseded
from geo_assets.project import Layer, Project
from geo_assets.resources.database import Database, failure_of
from geo_assets.resources.instance import open_instance
from geo_assets.resources.workers import Workers
from geo_assets.sql import Connection
from geo_assets.state.pending import pending_work
from geo_assets.state.status import standing_of

_ATTEMPTS = 3
"""When the source changes under a build, or another run overtakes it."""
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
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                if ingest or attempt > 1:
                    runs.materialize(["scenes"], config=scenes_config(layer, **config))
                runs.materialize_pending_blocks(connection)
                runs.materialize(["overviews", "release"])
                break
            except (SceneChanged, Superseded):
                if attempt == _ATTEMPTS:
                    raise
            except (KeyboardInterrupt, dg.DagsterExecutionInterruptedError):
                workers.stop()
                raise KeyboardInterrupt from None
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
        self.counts = Counter[str]()

    def materialize_pending_blocks(self, connection: Connection) -> None:
        """In one run, over the range that holds them all. It skips the blocks between."""
        revision = standing_of(connection, self._layer.name).revision or 0
        pending = set(map(str, pending_work(connection, self._layer.name, revision, "block").owed))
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
            tags=run_tags,
        )
        for event in result.get_asset_materialization_events():
            metadata = event.step_materialization_data.materialization.metadata
            self.counts.update(
                {k: v.value for k, v in metadata.items() if isinstance(v, dg.IntMetadataValue)}
            )
