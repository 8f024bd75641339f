"""Decide on the runs that finish pending work: those for the blocks, and that for the release.

These sensors take over when a delivery is large, or when a run has failed or was started by hand.
"""

import math
import time
from collections import defaultdict
from collections.abc import Collection, Sequence

import dagster as dg

from geo_assets.ledger.periods import pyramids_of
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.block_status import (
    flag_pending,
    unflag_built,
    update_placeholder,
)
from geo_assets.orchestration.assets.partitions import (
    add_partitions,
    pending_partitions,
)
from geo_assets.orchestration.assets.release import HELPER_TAG
from geo_assets.orchestration.assets.tiles import BLOCKS_PER_RUN
from geo_assets.orchestration.dagster_internals.instance import max_concurrent_runs
from geo_assets.orchestration.dagster_internals.runs import RANGE_END_TAG, RANGE_START_TAG
from geo_assets.orchestration.sensors.runs import TASK_TAG, Attempts, partitions_of, run_key
from geo_assets.orchestration.sensors.tick import Outcome, Tick
from geo_assets.publish import shards
from geo_assets.publish.completeness import rendered_periods, why_incomplete

_MAX_RUNS_PER_TICK = 100
_MAX_RANGE_LENGTH = 4 * BLOCKS_PER_RUN
"""The most partitions that a run's range may span, including those that are up to date.

An up-to-date block in a range costs one or two events, whereas another run costs seconds.
"""


def request_blocks(tick: Tick) -> Outcome:
    """Request runs for the pending blocks. Retry a failed one a few times, with backoff."""
    if not tick.runs.unfinished("scenes", "tiles", "overviews"):
        update_placeholder(tick.instance, tick.connection, tick.handle)
        unflag_built(tick.instance, tick.connection, tick.handle)
        flag_pending(tick.instance, tick.connection, tick.handle)
    if not (pending := pending_partitions(tick.connection, tick.layer.name)):
        return dg.SkipReason("No block is pending.")
    # This is asked after the ledger, because such a run may have just made the blocks pending.
    if tick.runs.unfinished("overviews"):
        return dg.SkipReason("A run is building the whole layer.")
    keys = add_partitions(tick.instance, tick.connection, tick.handle)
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
    if releasing := tick.runs.unfinished("overviews", "release"):
        return _request_helpers(tick, releasing) or dg.SkipReason("A run is making the release.")
    # A period that is finished need not wait for another, whose blocks may keep failing.
    if pending_partitions(tick.connection, tick.layer.name) and (
        tick.runs.unfinished("tiles") or not rendered_periods(tick.connection, tick.layer)
    ):
        return dg.SkipReason("Blocks are pending.")
    if not why_incomplete(tick.connection, tick.layer):
        return dg.SkipReason("The newest revision is released and published.")
    task = tick.runs.task("publish")
    return tick.request_attempt(task, tick.runs.failures_since_success(task))


def _request_helpers(tick: Tick, releasing: Sequence[dg.DagsterRun]) -> list[dg.RunRequest]:
    """Request runs that share the shards of a large release with the runs that are at work."""
    if all(HELPER_TAG in run.tags for run in releasing):
        return []
    targets = (path for each in pyramids_of(tick.connection, tick.layer) for path in each.targets)
    useful = shards.unwritten_tiles(tick.connection, targets) // (2 * shards.TILES_AT_ONCE)
    wanted = min(useful, max_concurrent_runs(tick.instance) or useful, _MAX_RUNS_PER_TICK)
    if wanted <= len(releasing):
        return []
    task = tick.runs.task("shards")
    # A helper that fails costs only time, because the run that it helps takes over its shards.
    if Attempts.from_records(tick.runs.failures_since_success(task)).exhausted:
        return []
    return [
        dg.RunRequest(
            tags={TASK_TAG: task, HELPER_TAG: "true"},
            asset_selection=[tick.handle.key("release")],
            asset_check_keys=[],
        )
        for _ in range(wanted - len(releasing))
    ]
