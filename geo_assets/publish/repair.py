"""Repair a folder or bucket that may hold tiles which the database does not know about."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from geo_assets.core.errors import StoreError
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.tile_store import TileStore
from geo_assets.publish.comparison import FaultyTile, faulty_tiles, scope_of
from geo_assets.publish.description import describe
from geo_assets.publish.marker import FILE_NAME, Marker, Scope
from geo_assets.publish.marking import begin_repair, finish_update
from geo_assets.publish.target import Target
from geo_assets.publish.target_state import TargetState
from geo_assets.publish.tilejson import metadata, published_layout
from geo_assets.storage.store import Store

_TILES_AT_ONCE = 256


def repair_tree(target: Target, store: Store, number: int, scope: Scope | None) -> None:
    """Check every tile and publish the release. Unknown tiles in the scope are set aside."""
    release = choose_release(target.connection, target.layer.name, number)
    begun = begin_repair(target, number, scope_of(release).union(scope))
    replace_tiles(target, store, number, faulty_tiles(target, release, "labels", scope))
    finish_update(target, number, begun)


def replace_tiles(target: Target, store: Store, release: int, faults: Iterable[FaultyTile]) -> None:
    """Write or remove each faulty tile, after setting aside any bytes that we did not make."""
    format_, waiting = target.format(release), iter(faults)

    def replace(fault: FaultyTile) -> None:
        if fault.kind != "missing" and not target.is_ours(fault.tile, fault.name):
            target.set_aside(fault.name)
        if needed := fault.needed:
            data = TileStore(target.connection, store, target.layer.name).get(needed.ref)
            target.backend.write(fault.name, data, target.label(needed.ref.sha256, format_))

    with ThreadPoolExecutor(max(store.concurrency, target.backend.concurrency)) as pool:
        while batch := list(islice(waiting, _TILES_AT_ONCE)):
            list(pool.map(replace, batch))
            target.backend.delete([fault.name for fault in batch if not fault.needed])
    target.backend.remove_drafts()


def refuse_another_project(target: Target, marker: Marker) -> None:
    """Raise StoreError, unless the other project's tiles have all been removed."""
    if not any(any(target.files_in(column)) for column in target.columns()):
        return
    takeover = (
        "run `geo-assets verify --repair` to take this one over and set those tiles aside"
        if target.is_published
        else "empty this one"
    )
    raise StoreError(
        f"{target.location} holds layer {marker.layer[:63]} of another project, as its {FILE_NAME} "
        f"says. Nothing was published there.\nChoose another target, or {takeover}."
    )


def check_unmarked(target: Target, state: TargetState) -> tuple[bool, Scope | None]:
    """Compare a target that has no marker with the release that the database says it holds.

    Returns whether they agree and, if something else has published there, the scope of its tiles.
    """
    release = choose_release(target.connection, target.layer.name, state.high)
    if (found := published_layout(target)) and state.low == state.high:
        expected = metadata(describe(target.connection, release), None)
        if any(expected[key] != value for key, value in found.model_dump().items()):
            scope = Scope(
                extensions=(found.format,), min_zoom=found.minzoom, max_zoom=found.maxzoom
            )
            return False, scope_of(release).union(scope)
    agrees = True
    for fault in faulty_tiles(target, release, "labels", None):
        if fault.kind == "wrong" and not target.is_ours(fault.tile, fault.name):
            return False, scope_of(release)
        agrees = False
    return agrees, None
