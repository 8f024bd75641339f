"""Set which release of a layer is served, and list the tiles that differ between releases."""

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from datetime import UTC, datetime
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import Format
from geo_assets.core.grid import Tile, metatile_zoom
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import DamagedObject, TileRef, TileStore
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.storage.store import Store

_ROWS_AT_ONCE = 2048


class Subtree(NamedTuple):
    """A tile and its descendants, down to a zoom."""

    root: Tile
    last_zoom: int


class TouchedTile(NamedTuple):
    """An address that changed within a span of revisions, and what one release has there."""

    z: int
    x: int
    y: int
    work_key: bytes | None
    """The tile's work key, or None if the release has no tile at this address."""
    sha256: bytes | None
    """The digest of the tile's bytes, or None if the tile is absent or empty."""
    size: int | None
    other_sizes: list[int]
    """The sizes of the tiles that the other requested releases have at this address."""
    root: int
    """A number that the tiles of one metatile share."""

    def ref(self, format_: Format) -> TileRef | None:
        """Return the reference to the tile's bytes, or None if the tile is absent or empty."""
        if not (self.work_key and self.sha256):
            return None
        return TileRef(address_of(self), self.work_key, format_, self.sha256, self.size or 0)


def move_pointer(
    connection: Connection, layer: Layer, release: int, now: datetime, *, held: bool = False
) -> Row:
    """Make a release the served one, and return the new row for the table `serving`.

    The caller must append that row to the journal in the same transaction.
    """
    row: dict[str, object] = {"layer": layer.name, "release": release, "held": held}
    is_new = layer_state(connection, layer.name).release != release
    if layer.settings.on_publish and is_new and changes_tiles(connection, layer):
        row["notifies"] = True
    run(connection, "serve_release", layer=layer.name, release=release, held=held)
    return row | {
        "since": fetch_one(connection, "next_serving_time", layer=layer.name, now=now).since
    }


def changes_tiles(connection: Connection, layer: Layer) -> bool:
    """Return False if the layer's tiles are all in its periods, as those that it serves are."""
    if not layer.settings.period:
        return True
    served = layer_state(connection, layer.name).release
    return bool(served) and not choose_release(connection, layer.name, served).recipe.period


def check_intact(connection: Connection, store: Store, release: Release) -> None:
    """Raise StoreError if a tile that is needed to switch to a release is lost or damaged."""
    tiles = TileStore(connection, store, release.layer)
    if damaged := _first_damaged_tile(connection, tiles, release):
        refuse_expired(connection, release.layer, release.number)
        raise StoreError(
            f"Release {release.number} of {release.layer} is no longer whole: "
            f"{damaged.name} is lost or damaged. Nothing was changed.\n"
            "Run `geo-assets verify --deep --repair`, or choose another release."
        )


def roll_back(
    connection: Connection, layer: Layer, number: int | None, author: Author, reason: str | None
) -> None:
    """Hold the numbered release. With None, end a hold and serve the newest that may be served."""
    with connection.transaction():
        run(connection, "lock_head", layer=layer.name)
        state = layer_state(connection, layer.name)
        release, held = number or state.cleared, number is not None
        if release and (state.release, state.held) != (release, held):
            rows = {
                "serving": [move_pointer(connection, layer, release, datetime.now(UTC), held=held)]
            }
            journal.append(
                connection, "rollback", layer.name, rows, actor=author.actor, reason=reason
            )


def record_review(
    connection: Connection,
    layer: Layer,
    number: int,
    author: Author,
    reason: str | None,
    *,
    approved: bool,
) -> None:
    """Record a rejection, or record an approval and serve the release. That ends any hold."""
    with connection.transaction():
        run(connection, "lock_head", layer=layer.name)
        now = datetime.now(UTC)
        review = {"layer": layer.name, "release": number, "approved": approved, "decided_at": now}
        rows: dict[str, list[Row]] = {
            "review": [review | {"actor": author.actor, "reason": reason}],
            "serving": [move_pointer(connection, layer, number, now)] if approved else [],
        }
        journal.append(connection, "review", layer.name, rows)


def tiles_touched(
    connection: Connection,
    layer_name: str,
    release: int,
    span: tuple[int, int],
    others: Collection[int] = (),
    within: Sequence[Subtree] | None = None,
) -> Generator[list[TouchedTile], None, None]:
    """Yield the addresses that changed between two revisions, in batches of whole metatiles.

    Args:
        release: The release whose tiles the rows describe.
        span: Changes count if they came after the first revision, up to and including the second.
        others: The releases whose tile sizes are wanted in `TouchedTile.other_sizes`.
        within: The only parts of the pyramid to look at.
    """
    where = {
        "layer": layer_name,
        "release": release,
        "after": span[0],
        "until": span[1],
        "others": list(others),
        "metatile_zoom": metatile_zoom(choose_release(connection, layer_name, release).top_zoom),
        "is_whole": within is None,
        "last_zooms": [subtree.last_zoom for subtree in within or ()],
        **as_columns(subtree.root for subtree in within or ()),
    }
    with connection.cursor(
        "touched", row_factory=lambda _: TouchedTile._make, withhold=within is None, binary=True
    ) as rows:
        rows.itersize, batch = _ROWS_AT_ONCE, list[TouchedTile]()
        for _, metatile in groupby(rows.execute(query("tiles_touched"), where), attrgetter("root")):
            batch += metatile
            if len(batch) >= _ROWS_AT_ONCE:
                yield batch
                batch = []
        if batch:
            yield batch


def _first_damaged_tile(
    connection: Connection, tiles: TileStore, release: Release
) -> DamagedObject | None:
    """Return a lost or damaged tile among those in which a release differs from the served one."""
    served = layer_state(connection, release.layer).release or 0
    after, until = sorted([release.number, served])
    with closing(tiles_touched(connection, release.layer, release.number, (after, until))) as found:
        refs = (row.ref(release.recipe.format) for rows in found for row in rows)
        return tiles.first_damaged(filter(None, refs))
