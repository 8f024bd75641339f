"""Publish a large release to a folder or a bucket in shards, which any number of runs can share.

A shard is a block or an overview, and has a row in the table `shard`. A run locks that row while it
writes the files. The lock is the fence: another release deletes the rows, and so waits for it.
"""

from collections.abc import Callable, Iterable

from geo_assets.ledger.serving import Subtree
from geo_assets.publish.target import Target
from geo_assets.publish.tile_copy import TileCopy
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.storage.store import Store

TILES_AT_ONCE = 16_384
"""A run takes about this many tiles at a time. A release that changes no more has no shards."""


def plan_shards(copy: TileCopy, *, is_new: bool) -> None:
    """Record a shard for each block and overview in which the target may differ."""
    (after, until), target = copy.span, copy.target
    where = {"target": target.location, "layer": target.layer.name, "after": after, "until": until}
    releases = {"release": copy.release, "low": copy.low, "high": copy.high}
    run(target.connection, "plan_shards", **where, **releases, is_new=is_new)


def write_shards(
    target: Target, store: Store, advance: Callable[[float], None], *, wait: bool
) -> None:
    """Write the target's pending shards that no other run is writing.

    Args:
        advance: Called with the number of tiles, each time that some are written.
        wait: Wait for the other runs, and take over the shards of any that fails.
    """
    connection, where = target.connection, {"target": target.location, "layer": target.layer.name}
    while True:
        with connection.transaction():
            rows = run(connection, "claim_shards", **where, tiles=TILES_AT_ONCE).fetchall()
            if not rows and wait:
                rows = run(connection, "await_shard", **where).fetchall()
            if not rows:
                return
            first, within = rows[0], [Subtree(address_of(row), row.last_zoom) for row in rows]
            copy = TileCopy(target, store, first.release, first.low, first.high, within)
            copy.write(None if first.is_new else copy.survey(), advance)
            run(connection, "finish_shards", **where, **as_columns(map(address_of, rows)))


def unwritten_tiles(connection: Connection, locations: Iterable[str]) -> int:
    """Return the number of tiles in the pending shards of these targets."""
    return int(fetch_one(connection, "count_unwritten_tiles", targets=list(locations)).tiles)
