"""Count the tiles that a build would render and remove, for the `plan` command."""

from geo_assets.core.grid import Tile
from geo_assets.engine.batches import by_zoom, compare_block, compare_overviews
from geo_assets.engine.observation import Observation
from geo_assets.ledger.batch import Difference
from geo_assets.ledger.pending import pending_work
from geo_assets.sql import Connection


def forecast(connection: Connection, observation: Observation) -> tuple[int, int]:
    """Return how many tiles a build would render, and how many it would remove."""
    layer_name, planner = observation.layer.name, observation.planner(connection)
    work = observation.changed_work(connection)
    if observation.head and not observation.replans_everything:
        for kind in ("block", "overview"):
            work.update(pending_work(connection, layer_name, observation.head.number, kind).tiles)

    foreseen: dict[Tile, bytes | None] = {}
    to_build = to_remove = 0

    def count(difference: Difference, tiles: list[Tile]) -> None:
        nonlocal to_build, to_remove
        to_build += len(difference.stale)
        to_remove += sum(
            difference.ledger[tile].content.sha256 is not None for tile in difference.gone
        )
        for tile in tiles:
            foreseen[tile] = difference.plan[tile].work_key if tile in difference.plan else None

    for tiles in by_zoom(work):
        if tiles[0].z == observation.layout.block_zoom:
            for root in tiles:
                count(compare_block(connection, layer_name, planner, root), [root])
        else:
            count(compare_overviews(connection, layer_name, planner, tiles, foreseen), tiles)
    return to_build, to_remove
