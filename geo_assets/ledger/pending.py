"""Track the blocks and overviews that a revision still needs.

Clearing this pending work is also the fence that lets only one run commit it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

from geo_assets.core.errors import Superseded
from geo_assets.core.grid import Layout, Tile
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns, layout_of

Kind = Literal["block", "overview"]


@dataclass(frozen=True, slots=True)
class Claim:
    """Pending work as a run saw it before it read the ledger."""

    layer: str
    revision: int
    tiles: Mapping[Tile, int]
    """For each block or overview, how many revisions are waiting for it."""

    def only(self, tiles: Iterable[Tile]) -> "Claim":
        return Claim(self.layer, self.revision, {tile: self.tiles[tile] for tile in tiles})


def pending_work(connection: Connection, layer_name: str, revision: int, kind: Kind) -> Claim:
    """Return the pending blocks, or the pending overviews, of a revision."""
    rows = run(connection, "pending_work", layer=layer_name, revision=revision, kind=kind)
    return Claim(layer_name, revision, {address_of(row): row.revisions for row in rows})


def is_pending(connection: Connection, layer_name: str, tile: Tile) -> bool:
    """Return whether any revision is waiting for a block or an overview."""
    return bool(fetch_one(connection, "is_pending", layer=layer_name, **tile._asdict()).present)


def add_pending(
    connection: Connection, layer_name: str, revision: int, layout: Layout, tiles: set[Tile]
) -> None:
    """Record blocks and overviews as pending for a revision."""
    blocks = {tile for tile in tiles if tile.z == layout.block_zoom}
    for kind, work in (("block", blocks), ("overview", tiles - blocks)):
        run(
            connection,
            "add_pending",
            layer=layer_name,
            revision=revision,
            kind=kind,
            **as_columns(work),
        )


def mark_pending(connection: Connection, layer_name: str, tiles: Iterable[Tile]) -> None:
    """Make the work that holds the tiles pending for the newest revision. Use a transaction."""
    run(connection, "lock_head", layer=layer_name)
    head = fetch_one(connection, "head_revision", layer=layer_name)
    layout = layout_of(head)
    work = layout.with_overviews(set(map(layout.work_of, tiles)))
    add_pending(connection, layer_name, head.number, layout, work)


def clear_pending(connection: Connection, claim: Claim) -> None:
    """Clear the claimed work, or raise Superseded if it has changed since it was claimed.

    This is a compare-and-swap. A commit deletes rows that every other claim on the same work has
    counted, so those other claims then fail.
    """
    run(connection, "share_layer", layer=claim.layer)
    cleared = run(
        connection,
        "claim_pending",
        layer=claim.layer,
        revision=claim.revision,
        **as_columns(sorted(claim.tiles)),
    ).rowcount
    if cleared != sum(claim.tiles.values()):
        raise Superseded(f"Another run has overtaken revision {claim.revision} of {claim.layer}.")
