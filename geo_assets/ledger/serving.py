"""The pointer to a layer's served release, which a rollback moves and holds."""

from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Any

from geo_assets.core.errors import LineageError, StoreError
from geo_assets.core.keys import sha256
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.addresses import address_of
from geo_assets.storage.store import Store, tile_name


def move_pointer(
    connection: Connection, layer: str, release: int, now: datetime, *, held: bool
) -> Row:
    """Returns the row of `serving`, for the journal to take in the same transaction."""
    run(connection, "serve_release", layer=layer, release=release, held=held)
    since = fetch_one(connection, "next_serving_time", layer=layer, now=now).since
    return {"layer": layer, "since": since, "release": release, "held": held}


def hold(connection: Connection, store: Store, layer: str, number: int, author: Author) -> None:
    """Serve that release, and no later one until `resume`."""
    release = choose_release(connection, layer, number)
    if name := _first_lost(connection, store, release):
        refuse_expired(connection, layer, number)
        raise StoreError(
            f"Release {number} of {layer} is no longer whole: {name} is lost or damaged. Nothing "
            "was changed.\nRun `geo-assets verify --deep --repair`, or choose another."
        )
    _serve(connection, layer, number, author)


def resume(connection: Connection, layer: str, author: Author) -> None:
    """Serve the newest release, and each later one as it comes."""
    if layer_state(connection, layer).release is None:
        raise LineageError(f"Layer {layer} has no release yet.\nRun `geo-assets build`.")
    _serve(connection, layer, None, author)


@contextmanager
def tiles_touched(
    connection: Connection,
    layer: str,
    release: int,
    span: tuple[int, int],
    others: Collection[int] = (),
) -> Iterator[Any]:
    """A cursor over the tiles that may differ across the span, as the release has them."""
    where = {"layer": layer, "release": release, "after": span[0], "until": span[1]}
    with connection.transaction(), connection.cursor("touched") as rows:
        yield rows.execute(query("tiles_touched"), {**where, "others": list(others)})


def _serve(connection: Connection, layer: str, number: int | None, author: Author) -> None:
    with connection.transaction():
        run(connection, "lock_head", layer=layer)
        now = layer_state(connection, layer)
        release, held = number or now.newest or 0, number is not None
        if (now.release, now.held) != (release, held):
            row = move_pointer(connection, layer, release, datetime.now(UTC), held=held)
            journal.append(connection, "rollback", layer, {"serving": [row]}, actor=author.actor)


def _first_lost(connection: Connection, store: Store, release: Release) -> str | None:
    """Among the pictures that may differ from the served release's."""
    layer, extension = release.layer, release.recipe.extension
    after, until = sorted([release.number, layer_state(connection, layer).release or 0])

    def is_whole(name: str, row: Any) -> bool:
        return store.sizes([name]) == [row.size] and sha256(store.get(name)) == row.sha256

    with (
        tiles_touched(connection, layer, release.number, (after, until)) as touched,
        ThreadPoolExecutor(store.concurrency) as pool,
    ):
        pictures = (row for row in touched if row.sha256)
        while some := list(islice(pictures, 1024)):
            names = [tile_name(layer, address_of(row), row.work_key, extension) for row in some]
            for name, whole in zip(names, pool.map(is_whole, names, some), strict=True):
                if not whole:
                    return name
    return None
