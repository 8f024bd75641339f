"""Compare the ledger with a revision's plan, across many blocks and overviews."""

from collections.abc import Collection, Iterator

from geo_assets.core.grid import Layout, Tile
from geo_assets.engine.batches import by_zoom, compare_block, compare_overviews
from geo_assets.ledger.batch import Difference
from geo_assets.ledger.plans import Planner
from geo_assets.ledger.revisions import Revision
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of


def all_work(
    connection: Connection, layer_name: str, planned: set[Tile], layout: Layout
) -> set[Tile]:
    """Return the planned blocks and overviews, and all those in which the ledger has a tile."""
    built = run(connection, "occupied_addresses", layer=layer_name, zoom=layout.block_zoom)
    return planned | layout.with_overviews(map(address_of, built))


def differences(
    connection: Connection, revision: Revision, planner: Planner, work: Collection[Tile]
) -> Iterator[Difference]:
    """Yield the difference for each of the blocks, and then for each zoom of the overviews."""
    layer_name = revision.layer
    for tiles in by_zoom(work):
        if tiles[0].z == revision.layout.block_zoom:
            yield from (compare_block(connection, layer_name, planner, root) for root in tiles)
        else:
            yield compare_overviews(connection, layer_name, planner, tiles)


def unfinished(
    connection: Connection, revision: Revision, planner: Planner, work: Collection[Tile]
) -> set[Tile]:
    """Return the blocks and overviews of `work` whose ledger entries differ from the plan."""
    found = differences(connection, revision, planner, work)
    return {
        revision.layout.work_of(tile)
        for difference in found
        for tile in (*difference.stale, *difference.gone)
    }
