"""Decide which runs each of a layer's three sensors requests.

A sensor only lists the source and reads the ledger. Hashing and rendering happen in the runs,
because Dagster ends a tick after 60 seconds.
"""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from itertools import takewhile

import dagster as dg

from geo_assets.core.errors import BuildError, SceneChanged
from geo_assets.core.locations import shown
from geo_assets.engine.options import IngestOptions
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.status import LayerState, layer_state
from geo_assets.orchestration.assets import checks
from geo_assets.orchestration.assets.partitions import pending_partitions, sync_partitions
from geo_assets.orchestration.assets.scenes import scenes_config
from geo_assets.orchestration.assets.tiles import BLOCKS_PER_RUN
from geo_assets.orchestration.dagster_internals import (
    RANGE_END_TAG,
    RANGE_START_TAG,
    max_concurrent_runs,
)
from geo_assets.orchestration.sensors.runs import TASK_TAG, Attempts, partitions_of, run_key
from geo_assets.orchestration.sensors.tick import Outcome, Tick
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.listing import fingerprint, list_scenes, settled
from geo_assets.sql import run

_MAX_RUNS_PER_TICK = 100
_MAX_RANGE_LENGTH = 4 * BLOCKS_PER_RUN
"""The most partitions that a run's range may span, including those that are up to date.

An up-to-date block in a range costs one or two events, whereas another run costs seconds.
"""


def watch_source(tick: Tick) -> Outcome:
    """Request an ingestion when the source has changed and its files have finished arriving."""
    layer, state = tick.layer, layer_state(tick.connection, tick.layer.name)
    if tick.runs.unfinished("scenes"):
        return dg.SkipReason("A run is reading the source.")
    products = products_of(tick.connection, layer)
    listing = list_scenes(layer, products, may_be_empty=state.revision is None)
    if not listing:
        return dg.SkipReason("The source has no scenes yet.")
    try:
        known_names = [row.name for row in run(tick.connection, "scene_names", layer=layer.name)]
        current = fingerprint(layer.resolve(), settled(layer, listing, known_names))
    except SceneChanged as still_arriving:
        return dg.SkipReason(str(still_arriving))
    if current == state.fingerprint:
        if state.pending and _has_failed_runs(tick) and _has_new_links(tick, listing):
            return _renew_links(tick, state)
        return dg.SkipReason("The source has not changed, apart from any files still arriving.")
    # If each change interrupted the build, a source that keeps changing would never get a release.
    if state.newest != state.revision and not _has_failed_runs(tick):
        return dg.SkipReason(
            f"The source has changed, but revision {state.revision} is built first."
        )

    # The date resets the attempts each day. The nightly run cannot, because it would fail too.
    task = f"{tick.runs.task('ingest')}:{current.hex()[:16]}:{datetime.now(UTC):%F}"
    config = scenes_config(layer.name, IngestOptions(settle=True))
    return tick.request_attempt(task, tick.runs.finished(task), config)


def _has_failed_runs(tick: Tick) -> bool:
    """Return whether a run that renders or publishes has failed since the last ingestion."""
    return any(
        not record.dagster_run.is_success
        for purpose in ("render", "publish")
        for record in tick.runs.finished(tick.runs.task(purpose))
    )


def _has_new_links(tick: Tick, listing: list[SceneFiles]) -> bool:
    """Return whether the listing has signed links that differ from the stored ones."""
    listed = (file.location for files in listing for file in files.all)
    if not (signed := {location for location in listed if location != shown(location)}):
        return False
    scenes = load_head(tick.connection, tick.layer.name).scenes
    return not signed <= {file.location for scene in scenes for file in scene.files.all}


def _renew_links(tick: Tick, state: LayerState) -> Outcome:
    """Request an ingestion in order to store new signed links, which the fingerprint leaves out.

    Each ingestion resets the attempts at the blocks, so renewals need a limit of their own. Their
    count is reset only when some pending work has been finished, or on a new day.
    """
    progress = f"{state.revision}:{state.pending}:{datetime.now(UTC):%F}"
    task = f"{tick.layer.name}:renew:{progress}"
    renewals = tick.runs.finished(task)
    if Attempts.from_records(renewals).exhausted:
        return dg.SkipReason("The signed links were renewed, and the work still fails.")
    config = scenes_config(tick.layer.name, IngestOptions(settle=True))
    return tick.request_attempt(task, renewals, config)


def request_blocks(tick: Tick) -> Outcome:
    """Request runs for the pending blocks. Retry a failed one a few times, with backoff."""
    if not (pending := pending_partitions(tick.connection, tick.layer.name)):
        return dg.SkipReason("No block is pending.")
    keys = sync_partitions(tick.instance, tick.connection, tick.layer.name)
    task = tick.runs.task("render")
    running = {key for live in tick.runs.unfinished("tiles") for key in partitions_of(live, keys)}
    earlier_runs = defaultdict(list)
    for record in tick.runs.finished(task):
        for key in partitions_of(record.dagster_run, keys):
            earlier_runs[key].append(record)
    # A run may have finished since the first query, and its blocks must not count as failed.
    pending &= pending_partitions(tick.connection, tick.layer.name)

    waiting = {key: Attempts.from_records(earlier_runs[key]) for key in pending - running}
    exhausted = {key for key, attempts in waiting.items() if attempts.exhausted}
    now = time.time()
    due = {key for key in waiting.keys() - exhausted if not waiting[key].seconds_until_due(now)}
    if not due and exhausted:
        tick.report_check(checks.complete(tick.connection, tick.layer))
        example = min(exhausted)
        work = f"{len(exhausted)} block(s), such as {example},"
        raise tick.gave_up_error(work, earlier_runs[example][0])
    if not due:
        return dg.SkipReason(
            f"There are {len(pending & running)} block(s) in unfinished runs, "
            f"and {len(waiting)} to retry later."
        )

    slots = max_concurrent_runs(tick.instance) or len(due)
    ranges = split_into_ranges(keys, due, (pending - due) | running, slots)
    return [
        dg.RunRequest(
            run_key(f"{task}:{blocks[0]}", earlier_runs[blocks[0]]),
            tags={TASK_TAG: task, RANGE_START_TAG: blocks[0], RANGE_END_TAG: blocks[-1]},
        )
        for blocks in ranges[:_MAX_RUNS_PER_TICK]
    ]


def split_into_ranges(
    keys: Sequence[str], due: Collection[str], excluded: Collection[str], slots: int
) -> list[list[str]]:
    """Divide the due blocks among runs, and return the due blocks of each run.

    A run covers every partition from its first block to its last, and skips those that are up to
    date.

    Args:
        keys: All partition keys, in Dagster's order.
        due: The blocks to build now.
        excluded: The blocks that no range may span, such as those that another run is building.
        slots: The number of runs that can execute at once.
    """
    size = min(math.ceil(len(due) / slots), BLOCKS_PER_RUN)
    ranges: list[list[str]] = []
    start = None
    for position, key in enumerate(keys):
        if key in excluded:
            start = None
        elif key in due:
            if start is None or len(ranges[-1]) == size or position - start >= _MAX_RANGE_LENGTH:
                start = position
                ranges.append([])
            ranges[-1].append(key)
    return ranges


def advance_watermark(tick: Tick) -> Outcome:
    """When no block is pending, request the run that builds the overviews and makes the release."""
    if layer_state(tick.connection, tick.layer.name).revision is None:
        return dg.SkipReason("The layer has no revision yet.")
    if tick.runs.unfinished("overviews", "release"):
        return dg.SkipReason("A run is making the release.")
    # A layer can grow too old while no run starts, so the sensor has to evaluate this check.
    tick.report_check(checks.fresh(tick.connection, tick.layer))
    if pending_partitions(tick.connection, tick.layer.name):
        return dg.SkipReason("Blocks are pending.")
    complete = checks.complete(tick.connection, tick.layer)
    if complete.passed:
        tick.report_check(complete)
        return dg.SkipReason("The newest revision is released and published.")
    task = tick.runs.task("publish")
    try:
        return tick.request_attempt(task, _failures_since_success(tick, task))
    except BuildError:
        tick.report_check(complete)
        raise


def _failures_since_success(tick: Tick, task: str) -> list[dg.RunRecord]:
    records = tick.runs.finished(task)
    return list(takewhile(lambda record: not record.dagster_run.is_success, records))
