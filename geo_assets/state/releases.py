"""Releasing a revision, and advancing the watermark, once the ledger shows it complete."""

from datetime import UTC, datetime

from geo_assets.errors import BuildError, Superseded
from geo_assets.grid import Tile
from geo_assets.lineage import journal
from geo_assets.lineage.journal import Row
from geo_assets.sql import Connection, one, run
from geo_assets.sql.addresses import address_of
from geo_assets.sql.locks import holding
from geo_assets.state.batches import by_zoom, compare_block, compare_overviews
from geo_assets.state.pending import add_pending, with_overviews
from geo_assets.state.revisions import Revision, load_head
from geo_assets.state.status import standing_of
from geo_assets.store import Store


def release_head(connection: Connection, store: Store, layer: str) -> int:
    """Release the newest revision and return its number. Raises unless it is complete."""
    with holding(connection, f"release {layer}"):
        head, standing = load_head(connection, layer), standing_of(connection, layer)
        if standing.revision == head.number and standing.pending:
            raise BuildError(
                f"Revision {head.number} of {layer} has {standing.pending} block(s) and "
                "overview(s) pending.\nMaterialize them first, or run `geo-assets build`."
            )
        wrong = _unexpected(connection, head, since=standing.release or 0)
        journal.export(connection, store)  # A release must be recoverable from the store alone.
        with connection.transaction():
            current = one(connection, "lock_head", layer=layer)
            if current.revision != head.number:
                raise Superseded(f"Revision {current.revision} of {layer} has been opened.")
            if wrong:
                add_pending(connection, layer, head.number, head.layout, wrong)
            else:
                _record(connection, head, current.release, current.delivered_at)
        if wrong:
            raise Superseded(f"The ledger of {layer} lacks tiles, which are now pending again.")
        journal.export(connection, store)
    return head.number


def _unexpected(connection: Connection, head: Revision, since: int) -> set[Tile]:
    """Of the work done since a release, any whose keys in the ledger are not the planned ones."""
    layer, planner = head.layer, head.planner
    rows = run(connection, "blocks_built_since", layer=layer, revision=since)
    blocks = set(map(address_of, rows))
    wrong = [root for root in blocks if compare_block(connection, layer, planner, root)]
    for tiles in by_zoom(with_overviews(blocks, head.layout) - blocks):
        difference = compare_overviews(connection, layer, planner, tiles)
        wrong += [*difference.stale, *difference.gone]
    return with_overviews(wrong, head.layout)


def _record(
    connection: Connection, head: Revision, released: int | None, delivered_at: datetime
) -> None:
    layer, now = head.layer, datetime.now(UTC)
    moved = run(connection, "advance_watermark", layer=layer, watermark=delivered_at, now=now)
    watermark = {"watermark": delivered_at, "advanced_at": now} if moved.rowcount else {}
    if released != head.number:
        tiles = one(connection, "count_tiles", layer=layer).tiles
        row: Row = {"layer": layer, "number": head.number, "released_at": now, "tiles": tiles}
        served: Row = {"layer": layer, "since": now, "release": head.number}
        rows = {"release": [row], "serving": [served]}
        journal.append(connection, "release", layer, rows, **watermark)
        run(connection, "serve_release", layer=layer, release=head.number)
    elif watermark:
        journal.append(connection, "watermark", layer, {}, **watermark)
