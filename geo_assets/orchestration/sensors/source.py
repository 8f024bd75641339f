"""Decide when a layer's source has a delivery to build.

Dagster ends a tick after 60 seconds. So a tick opens no scene, and leaves a slow listing to a run.
"""

import threading
import time
from concurrent.futures import Future, wait
from datetime import UTC, datetime

import dagster as dg

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.polling import Poll, poll_source
from geo_assets.ledger.health import layer_health, record_failure
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.status import LayerState, layer_state
from geo_assets.orchestration.assets.scenes import POLL_TAG, scenes_config
from geo_assets.orchestration.assets.tiles import FAN_OUT_TAG
from geo_assets.orchestration.layer_handle import JOB_ASSETS
from geo_assets.orchestration.sensors.runs import (
    MAX_ATTEMPTS,
    TASK_TAG,
    Attempts,
    end_time,
    run_key,
)
from geo_assets.orchestration.sensors.tick import Outcome, Tick
from geo_assets.sources.listing import fingerprint, settled
from geo_assets.sql import run
from geo_assets.sql.database import Database

_MAX_LISTING_SECONDS = 20
"""A source that takes this long to list is polled by runs instead of ticks."""
_MAX_SETTLE_WAIT_SECONDS = 3
"""A tick waits for files that settle this soon, because ticks are at least 5 seconds apart."""


def watch_source(tick: Tick) -> Outcome:
    """Request a build when the source has changed and its files have finished arriving."""
    if tick.runs.unfinished("scenes"):
        return dg.SkipReason("A run is reading or building the source.")
    is_slow = layer_health(tick.connection, tick.layer.name).listing_seconds >= _MAX_LISTING_SECONDS
    poll = None if is_slow else _poll_when_settled(tick)
    state = layer_state(tick.connection, tick.layer.name)
    if poll and not poll.listing:
        return dg.SkipReason("The source has no scenes yet.")
    if not (poll and poll.difference) and (renewal := _renew_links(tick, state)):
        return renewal
    if poll and not poll.difference:
        return dg.SkipReason("The source has not changed.")
    # If each change interrupted the build, a source that keeps changing would never get a release.
    if state.newest != state.revision and not _has_failed_runs(tick):
        return dg.SkipReason(f"Revision {state.revision} is built before any later change.")
    return _build_delivery(tick, state, poll) if poll else _poll_in_run(tick)


def _poll_when_settled(tick: Tick) -> Poll | None:
    """Poll the source, and do so again if the files that are arriving are about to settle."""
    started, poll = time.monotonic(), _poll_in_time(tick)
    if not (poll and poll.difference and poll.listing):
        return poll
    settles_at = max(files.written_at for files in poll.listing) + tick.layer.settings.settle
    seconds = (settles_at - datetime.now(UTC)).total_seconds()
    if seconds <= 0 or seconds + time.monotonic() - started > _MAX_SETTLE_WAIT_SECONDS:
        return poll
    time.sleep(seconds)
    return _poll_in_time(tick)


def _poll_in_time(tick: Tick) -> Poll | None:
    """Poll the source. If that takes too long, return None and let it finish in the background."""
    result = Future[Poll]()

    def poll() -> None:
        try:
            with Database.of(tick.handle.project).connect() as connection:
                result.set_result(poll_source(connection, tick.layer))
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=poll, daemon=True).start()
    if wait([result], _MAX_LISTING_SECONDS).not_done:
        run(
            tick.connection,
            "record_slow_listing",
            layer=tick.layer.name,
            seconds=_MAX_LISTING_SECONDS,
        )
        return None
    if isinstance(error := result.exception(), SourceError):
        record_failure(tick.connection, tick.layer.name, str(error))
    return result.result()


def _build_delivery(tick: Tick, state: LayerState, poll: Poll) -> Outcome:
    """Request a build of those files of a changed source that have finished arriving."""
    known_names = [row.name for row in run(tick.connection, "scene_names", layer=tick.layer.name)]
    try:
        arrived = settled(tick.layer, poll.listing, known_names)
    except SceneChanged as still_arriving:
        return dg.SkipReason(str(still_arriving))
    current = fingerprint(poll.layer, arrived)
    if current == state.fingerprint and len(arrived) < len(poll.listing):
        return dg.SkipReason("The source has not changed, apart from files still arriving.")
    # The date resets the attempts each day. The nightly run cannot, because it would fail too.
    task = f"{tick.runs.task('ingest')}:{current.hex()[:16]}:{datetime.now(UTC):%F}"
    return _request_build(tick, task, tick.runs.finished(task))


def _request_build(tick: Tick, task: str, earlier: list[dg.RunRecord]) -> Outcome:
    config = scenes_config(tick.handle, IngestOptions(settle=True))
    return tick.request_attempt(task, earlier, config, {FAN_OUT_TAG: "true"})


def _poll_in_run(tick: Tick) -> Outcome:
    """Request a run that polls a slow source. The source rests for as long as its listing takes.

    Failures lengthen the rest but never end the polls, because only a poll can see the remedy.
    """
    task = tick.handle.definition_name("poll")
    seconds = layer_health(tick.connection, tick.layer.name).listing_seconds
    earlier = tick.runs.finished(task, limit=MAX_ATTEMPTS)
    failures = Attempts.from_records(tick.runs.failures_since_success(task, limit=MAX_ATTEMPTS))
    rest = end_time(earlier[0]) + seconds - time.time() if earlier else 0
    if (rest := max(rest, failures.seconds_until_due(time.time()))) > 0:
        return dg.SkipReason(f"The source is slow to list. A run will poll it in {rest:.0f} s.")
    request = dg.RunRequest(
        run_key(task, earlier),
        run_config=scenes_config(tick.handle, IngestOptions(settle=True)),
        tags={TASK_TAG: task, POLL_TAG: "true", FAN_OUT_TAG: "true"},
        # Most of these runs end early, and the UI would then show their checks as skipped.
        asset_selection=[tick.handle.key(name) for name in JOB_ASSETS["build"]],
        asset_check_keys=[],
    )
    return [request]


def _has_failed_runs(tick: Tick) -> bool:
    """Return whether a run that renders or publishes has failed since the last ingestion."""
    return any(
        not record.dagster_run.is_success
        for purpose in ("render", "publish")
        for record in tick.runs.finished(tick.runs.task(purpose))
    )


def _renew_links(tick: Tick, state: LayerState) -> Outcome | None:
    """Request an ingestion if failed work has signed links, which may have expired.

    Each ingestion resets the attempts at the blocks, so renewals need a limit of their own. Their
    count is reset only when some pending work has been finished, or on a new day.
    """
    if not (state.pending and _has_failed_runs(tick)):
        return None
    scenes = load_head(tick.connection, tick.layer.name).scenes
    if not any(scene.files.has_signed_links for scene in scenes):
        return None
    progress = f"{state.revision}:{state.pending}:{datetime.now(UTC):%F}"
    task = f"{tick.handle.definition_name('renew')}:{progress}"
    renewals = tick.runs.finished(task)
    return (
        None if Attempts.from_records(renewals).exhausted else _request_build(tick, task, renewals)
    )
