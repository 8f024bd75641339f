"""The three sensors' decisions. They list and ask; runs hash and render."""

import time
from collections import defaultdict
from datetime import UTC, datetime
from itertools import takewhile

import dagster as dg

from geo_assets.core.errors import BuildError, SceneChanged
from geo_assets.core.locations import shown
from geo_assets.engine.options import IngestOptions
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.revisions import load_head
from geo_assets.ledger.status import LayerState, layer_state
from geo_assets.orchestration.assets import checks
from geo_assets.orchestration.assets.names import RANGE_END_TAG, RANGE_START_TAG
from geo_assets.orchestration.assets.scenes import scenes_config, sync_partitions
from geo_assets.orchestration.sensors.ranges import cut_ranges
from geo_assets.orchestration.sensors.runs import TASK_TAG, attempts_of, blocks_of, run_key
from geo_assets.orchestration.sensors.tick import Outcome, Tick
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.listing import fingerprint, list_scenes, settled
from geo_assets.sql import run

_RUNS_PER_TICK = 100


def watch_source(tick: Tick) -> Outcome:
    """Starts ingestion when the source has changed and its files have settled."""
    layer, state = tick.layer, layer_state(tick.connection, tick.layer.name)
    if tick.runs.under_way("scenes"):
        return dg.SkipReason("The source is being read.")
    products = products_of(tick.connection, layer)
    listing = list_scenes(layer, products, may_be_empty=state.revision is None)
    if not listing:
        return dg.SkipReason("The source has no scenes yet.")
    try:
        known = [row.name for row in run(tick.connection, "scene_names", layer=layer.name)]
        seen = fingerprint(layer.resolve(), settled(layer, listing, known))
    except SceneChanged as arriving:
        return dg.SkipReason(str(arriving))
    if seen == state.fingerprint:
        if state.pending and not _is_healthy(tick) and _has_new_links(tick, listing):
            return _renew_links(tick, state)
        return dg.SkipReason("Nothing has changed that has settled.")
    # Or a feed that never pauses would never get a release.
    if state.newest != state.revision and _is_healthy(tick):
        return dg.SkipReason(f"Revision {state.revision} is left to finish first.")

    # The nightly run would fail as these do, so it is a new day that starts the attempts again.
    task = f"{tick.runs.task('ingest')}:{seen.hex()[:16]}:{datetime.now(UTC):%F}"
    return tick.attempt(
        task, tick.runs.ended(task), scenes_config(layer.name, IngestOptions(settle=True))
    )


def _has_new_links(tick: Tick, listing: list[SceneFiles]) -> bool:
    """Return whether the listing has signed links other than those that the workers use."""
    listed = (file.location for files in listing for file in files.all)
    if not (signed := {location for location in listed if location != shown(location)}):
        return False
    scenes = load_head(tick.connection, tick.layer.name).scenes
    return not signed <= {file.location for scene in scenes for file in scene.files.all}


def _renew_links(tick: Tick, state: LayerState) -> Outcome:
    """Ingest again to store fresh links, which the fingerprint does not cover.

    An ingestion restarts the attempts at the blocks. So renewals are limited too, and their count
    restarts only when some work has been finished, or on a new day.
    """
    progress = f"{state.revision}:{state.pending}:{datetime.now(UTC):%F}"
    task = f"{tick.layer.name}:renew:{progress}"
    if attempts_of(ended := tick.runs.ended(task)).exhausted:
        return dg.SkipReason("The signed links were renewed, and the work still fails.")
    return tick.attempt(task, ended, scenes_config(tick.layer.name, IngestOptions(settle=True)))


def request_blocks(tick: Tick) -> Outcome:
    """Requests runs for pending blocks, retrying failures with a growing delay, then giving up."""
    if not (pending := _pending_blocks(tick)):
        return dg.SkipReason("No block is pending.")
    keys, task = (
        sync_partitions(tick.instance, tick.connection, tick.layer.name),
        tick.runs.task("render"),
    )
    busy = {key for one in tick.runs.under_way("tiles") for key in blocks_of(one, keys)}
    tried = defaultdict(list)
    for record in tick.runs.ended(task):
        for key in blocks_of(record.dagster_run, keys):
            tried[key].append(record)
    pending &= _pending_blocks(tick)  # A run may have finished since the first look.

    waiting = {key: attempts_of(tried[key]) for key in pending - busy}
    lost = {key for key, attempts in waiting.items() if attempts.exhausted}
    due = {key for key in waiting.keys() - lost if not waiting[key].wait(time.time())}
    if not due and lost:
        tick.report(checks.complete(tick.connection, tick.layer))
        raise tick.giving_up(f"{len(lost)} block(s), such as {min(lost)},", tried[min(lost)][0])
    if not due:
        return dg.SkipReason(f"{len(pending & busy)} block(s) under way, {len(waiting)} to retry.")

    queue = tick.instance.get_concurrency_config().run_queue_config
    slots = queue.max_concurrent_runs if queue else 1
    ranges = cut_ranges(keys, due, (pending - due) | busy, slots if slots > 0 else len(due))
    return [
        dg.RunRequest(
            run_key(f"{task}:{blocks[0]}", tried[blocks[0]]),
            tags={TASK_TAG: task, RANGE_START_TAG: blocks[0], RANGE_END_TAG: blocks[-1]},
        )
        for blocks in ranges[:_RUNS_PER_TICK]
    ]


def advance_watermark(tick: Tick) -> Outcome:
    """Once the ledger shows every block complete, starts the run that moves the watermark."""
    if layer_state(tick.connection, tick.layer.name).revision is None:
        return dg.SkipReason("The layer has no revision yet.")
    under_way = tick.runs.under_way("overviews", "release")
    if not under_way:  # Time alone makes a layer stale, and no run would be there to say so.
        tick.report(checks.fresh(tick.connection, tick.layer))
    if under_way or _pending_blocks(tick):
        return dg.SkipReason("The release is under way." if under_way else "Blocks are pending.")
    complete = checks.complete(tick.connection, tick.layer)
    if complete.passed:
        tick.report(complete)
        return dg.SkipReason("The newest revision is released and published.")
    task = tick.runs.task("publish")
    try:
        return tick.attempt(task, _failures(tick, task))
    except BuildError:
        tick.report(complete)
        raise


def _pending_blocks(tick: Tick) -> set[str]:
    revision = layer_state(tick.connection, tick.layer.name).revision or 0
    return set(map(str, pending_work(tick.connection, tick.layer.name, revision, "block").tiles))


def _failures(tick: Tick, task: str) -> list[dg.RunRecord]:
    """Since the last success."""
    return list(takewhile(lambda one: not one.dagster_run.is_success, tick.runs.ended(task)))


def _is_healthy(tick: Tick) -> bool:
    """Whether every run for the newest revision has succeeded so far."""
    ended = (one for job in ("render", "publish") for one in tick.runs.ended(tick.runs.task(job)))
    return all(record.dagster_run.is_success for record in ended)
