"""Set which release of a layer is served, and list the tiles that differ between releases."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import NamedTuple

from psycopg import ServerCursor

from geo_assets.core.errors import LineageError, StoreError
from geo_assets.core.formats import Format
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store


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

    def ref(self, format_: Format) -> TileRef | None:
        """Return the reference to the tile's bytes, or None if the tile is absent or empty."""
        if not (self.work_key and self.sha256):
            return None
        return TileRef(address_of(self), self.work_key, format_, self.sha256, self.size or 0)


def move_pointer(
    connection: Connection, layer_name: str, release: int, now: datetime, *, held: bool
) -> Row:
    """Make a release the served one, and return the new row for the table `serving`.

    The caller must append that row to the journal in the same transaction.
    """
    run(connection, "serve_release", layer=layer_name, release=release, held=held)
    since = fetch_one(connection, "next_serving_time", layer=layer_name, now=now).since
    return {"layer": layer_name, "since": since, "release": release, "held": held}


def hold(
    connection: Connection, store: Store, layer_name: str, number: int, author: Author
) -> None:
    """Serve the numbered release, and keep serving it until `resume` is called.

    Raises:
        LineageError: If the layer has no such release.
        StoreError: If a tile that the release needs is no longer in the store, or is damaged.
    """
    tiles = TileStore(store, layer_name)
    release = choose_release(connection, layer_name, number)
    if damaged := _first_damaged_tile(connection, tiles, release):
        refuse_expired(connection, layer_name, number)
        raise StoreError(
            f"Release {number} of {layer_name} is no longer whole: {tiles.name(damaged)} is lost "
            "or damaged. Nothing was changed.\nRun `geo-assets verify --deep --repair`, or choose "
            "another release."
        )
    _serve(connection, layer_name, number, author)


def resume(connection: Connection, layer_name: str, author: Author) -> None:
    """End a hold, so that the newest release is served from now on."""
    if layer_state(connection, layer_name).release is None:
        raise LineageError(f"Layer {layer_name} has no release yet.\nRun `geo-assets build`.")
    _serve(connection, layer_name, None, author)


@contextmanager
def tiles_touched(
    connection: Connection,
    layer_name: str,
    release: int,
    span: tuple[int, int],
    others: Collection[int] = (),
) -> Iterator[ServerCursor[TouchedTile]]:
    """Open a server-side cursor over the addresses that changed between two revisions.

    Args:
        release: The release whose tiles the rows describe.
        span: Changes count if they came after the first revision, up to and including the second.
        others: The releases whose tile sizes are wanted in `TouchedTile.other_sizes`.
    """
    where = {"layer": layer_name, "release": release, "after": span[0], "until": span[1]}
    with (
        connection.transaction(),
        connection.cursor("touched", row_factory=lambda _: TouchedTile._make) as rows,
    ):
        yield rows.execute(query("tiles_touched"), {**where, "others": list(others)})


def _serve(connection: Connection, layer_name: str, number: int | None, author: Author) -> None:
    """Hold the numbered release, or follow the newest if `number` is None. Journal any change."""
    with connection.transaction():
        run(connection, "lock_head", layer=layer_name)
        state = layer_state(connection, layer_name)
        release, held = number or state.newest or 0, number is not None
        if (state.release, state.held) != (release, held):
            row = move_pointer(connection, layer_name, release, datetime.now(UTC), held=held)
            journal.append(
                connection, "rollback", layer_name, {"serving": [row]}, actor=author.actor
            )


def _first_damaged_tile(
    connection: Connection, tiles: TileStore, release: Release
) -> TileRef | None:
    """Return a lost or damaged tile among those in which a release differs from the served one."""
    served = layer_state(connection, release.layer).release or 0
    after, until = sorted([release.number, served])
    with tiles_touched(connection, release.layer, release.number, (after, until)) as rows:
        return tiles.first_damaged(filter(None, (row.ref(release.recipe.format) for row in rows)))
