"""Releasing a revision, and advancing the watermark, once the ledger shows it complete."""

from datetime import UTC, datetime

from geo_assets.errors import BuildError, Superseded
from geo_assets.grid import Tile
from geo_assets.lineage import journal
from geo_assets.lineage.journal import Row
from geo_assets.sql import Connection, one, run
from geo_assets.sql.addresses import address_of
from geo_assets.sql.locks import holding
from geo_assets.state.backup import copy_journal
from geo_assets.state.pending import ask_again
from geo_assets.state.reconciling import unfinished
from geo_assets.state.revisions import Revision, load_head
from geo_assets.state.serving import move_pointer
from geo_assets.state.status import Standing, standing_of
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
        wrong = _unexpected(connection, head, since=standing.newest or 0)
        copy_journal(connection, store)  # A release must be recoverable from the store alone.
        with connection.transaction():
            run(connection, "lock_head", layer=layer)
            standing = standing_of(connection, layer)
            if standing.revision != head.number:
                raise Superseded(f"Revision {standing.revision} of {layer} has been opened.")
            if wrong:
                ask_again(connection, layer, wrong)
            elif not standing.pending:
                _record(connection, layer, standing)
        if wrong or standing.pending:
            raise Superseded(f"The ledger of {layer} lacks tiles, which are now pending again.")
        copy_journal(connection, store)
    return head.number


def _unexpected(connection: Connection, head: Revision, since: int) -> set[Tile]:
    """Of the work done since a release, any whose keys in the ledger are not the planned ones."""
    rows = run(connection, "blocks_built_since", layer=head.layer, revision=since)
    lost = run(connection, "lost_tiles", layer=head.layer)
    built = head.layout.with_overviews(map(address_of, rows))
    return unfinished(connection, head, built) | set(map(address_of, lost))


def _record(connection: Connection, layer: str, standing: Standing) -> None:
    number, mark, now = standing.revision, standing.delivered_at, datetime.now(UTC)
    moved = run(connection, "advance_watermark", layer=layer, watermark=mark, now=now)
    watermark = {"watermark": mark, "advanced_at": now} if moved.rowcount else {}
    if number and standing.newest != number:
        tiles = one(connection, "count_tiles", layer=layer).tiles
        row: Row = {"layer": layer, "number": number, "released_at": now, "tiles": tiles}
        served = [] if standing.held else [move_pointer(connection, layer, number, now, held=False)]
        rows = {"release": [row], "serving": served}
        journal.append(connection, "release", layer, rows, **watermark)
    elif watermark:
        journal.append(connection, "watermark", layer, {}, **watermark)
