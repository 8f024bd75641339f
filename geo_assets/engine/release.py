"""Release a revision and advance the watermark, once the ledger shows that it is complete."""

from datetime import UTC, datetime

from geo_assets.core.errors import BuildError, Superseded
from geo_assets.core.grid import Tile
from geo_assets.engine.context import BuildCache, Engine
from geo_assets.engine.reconcile import unfinished
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import Author
from geo_assets.ledger.serving import changes_tiles, move_pointer, record_review
from geo_assets.ledger.status import LayerState, layer_state
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of
from geo_assets.sql.locks import holding


def release_head(engine: Engine, connection: Connection, pyramid: Layer, author: Author) -> int:
    """Release the newest revision, advance the watermark, and return the release's number.

    The release is served at once, unless it needs approval or the layer is held.

    Raises:
        BuildError: If work is pending.
        Superseded: If a newer revision has been opened, or the ledger turns out to lack tiles.
    """
    store, layer = engine.store, pyramid.name
    with holding(connection, f"release {layer}"):
        head, state = engine.cache.load_head(connection, layer), layer_state(connection, layer)
        if state.revision == head.number and state.pending:
            raise BuildError(
                f"Revision {head.number} of {layer} has {state.pending} block(s) and "
                "overview(s) pending.\nMaterialize them first, or run `geo-assets build`."
            )
        wrong = _unexpected(connection, engine.cache, head, since=state.newest or 0)
        copy_journal(connection, store)  # A release must be recoverable from the store alone.
        with connection.transaction():
            run(connection, "lock_head", layer=layer)
            state = layer_state(connection, layer)
            if state.revision != head.number:
                raise Superseded(f"Revision {state.revision} of {layer} has been opened.")
            if state.has_unreleased_period:
                raise Superseded(f"Another run has just finished a period of {layer}.")
            if wrong:
                mark_pending(connection, layer, wrong)
            elif not state.pending:
                _record(connection, pyramid, state)
                _waive_approval(connection, pyramid, author)
        if wrong or state.pending:
            raise Superseded(f"The ledger of {layer} lacks tiles, which are now pending again.")
        copy_journal(connection, store)
    return head.number


def _unexpected(connection: Connection, cache: BuildCache, head: Revision, since: int) -> set[Tile]:
    """Return the work whose ledger entries differ from the plan, among that built after `since`."""
    rows = run(connection, "blocks_built_since", layer=head.layer, revision=since).fetchall()
    lost = set(map(address_of, run(connection, "lost_tiles", layer=head.layer)))
    built = head.layout.with_overviews(map(address_of, rows))
    built -= {address_of(row) for row in rows if row.is_as_planned}
    if not built:
        return lost
    planner = cache.kind(head.recipe).planner(connection, head)
    return unfinished(connection, head, planner, built) | lost


def _record(connection: Connection, pyramid: Layer, state: LayerState) -> None:
    """Advance the watermark, and record the release unless the revision already has one."""
    layer = pyramid.name
    number, mark, now = state.revision, state.delivered_at, datetime.now(UTC)
    moved = mark and run(connection, "advance_watermark", layer=layer, watermark=mark, now=now)
    watermark = {"watermark": mark, "advanced_at": now} if moved and moved.rowcount else {}
    if number and state.newest != number:
        tiles = fetch_one(connection, "count_tiles", layer=layer, since=state.newest).tiles
        row: Row = {"layer": layer, "number": number, "released_at": now, "tiles": tiles}
        is_staged = pyramid.settings.approval and changes_tiles(connection, pyramid)
        served = [] if state.held or is_staged else [move_pointer(connection, pyramid, number, now)]
        rows = {"release": [{**row, "staged": True} if is_staged else row], "serving": served}
        journal.append(connection, "release", layer, rows, **watermark)
    elif watermark:
        journal.append(connection, "watermark", layer, {}, **watermark)


def _waive_approval(connection: Connection, pyramid: Layer, author: Author) -> None:
    """Serve a release that is still staged although the setting `approval` has been removed."""
    state = layer_state(connection, pyramid.name)
    if state.own_staged and not (pyramid.settings.approval or state.held):
        reason = "The layer no longer requires approval."
        record_review(connection, pyramid, state.own_staged, author, reason, approved=True)
