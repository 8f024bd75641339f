"""Divide pending work into batches, and compare the plan of each batch with the ledger."""

from collections.abc import Collection, Iterator, Mapping

from geo_assets.core.grid import Tile
from geo_assets.ledger.batch import Batch, Difference
from geo_assets.ledger.entries import entries_at, entries_under
from geo_assets.ledger.pending import Claim
from geo_assets.ledger.plans import Planner
from geo_assets.ledger.revisions import Revision
from geo_assets.sql import Connection


def block_batches(
    connection: Connection, revision: Revision, planner: Planner, claim: Claim
) -> Iterator[Batch]:
    """Yield one batch for each claimed block."""
    for root in claim.tiles:
        difference = compare_block(connection, revision.layer, planner, root)
        yield Batch(revision, root, claim.only([root]), difference)


def overview_batches(
    connection: Connection, revision: Revision, planner: Planner, claim: Claim
) -> Iterator[Batch]:
    """Yield one batch for each zoom of the claimed overviews, starting with the highest zoom.

    Each batch is planned only when it is requested, so it sees what the previous one committed.
    """
    for tiles in by_zoom(claim.tiles):
        difference = compare_overviews(connection, revision.layer, planner, tiles)
        yield Batch(revision, None, claim.only(tiles), difference)


def compare_block(
    connection: Connection, layer_name: str, planner: Planner, root: Tile
) -> Difference:
    """Compare the plan of one block with the ledger."""
    ledger = entries_under(connection, layer_name, root)
    return Difference.between(planner.block(root), ledger, ledger)


def compare_overviews(
    connection: Connection,
    layer_name: str,
    planner: Planner,
    tiles: Collection[Tile],
    foreseen: Mapping[Tile, bytes | None] | None = None,
) -> Difference:
    """Compare the plan of some overviews of one zoom with the ledger.

    Args:
        foreseen: Work keys to use in place of the ledger's, for a dry run. The value is None for a
            tile that would be removed.
    """
    children = [child for tile in tiles for child in tile.children()]
    ledger = entries_at(connection, layer_name, [*tiles, *children])
    keys = {**{tile: entry.work_key for tile, entry in ledger.items()}, **(foreseen or {})}
    plan = planner.overviews(tiles, {tile: key for tile, key in keys.items() if key})
    return Difference.between(plan, ledger, tiles)


def by_zoom(tiles: Collection[Tile]) -> Iterator[list[Tile]]:
    """Group the tiles by zoom, starting with the highest zoom."""
    for zoom in sorted({tile.z for tile in tiles}, reverse=True):
        yield sorted(tile for tile in tiles if tile.z == zoom)
