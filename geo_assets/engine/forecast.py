"""What a build would change, worked out without changing anything."""

from geo_assets.core.grid import Tile
from geo_assets.engine.batches import Difference, by_zoom, compare_block, compare_overviews
from geo_assets.engine.observation import Observation, work_asked
from geo_assets.ledger.pending import pending_work
from geo_assets.sql import Connection


def forecast(connection: Connection, seen: Observation) -> tuple[int, int]:
    """How many tiles would get a new key, and how many would leave the plan."""
    layer, planner = seen.layer.name, seen.planner(connection)
    work = work_asked(connection, seen)
    if seen.head and not seen.reshapes:
        for kind in ("block", "overview"):
            work.update(pending_work(connection, layer, seen.head.number, kind).tiles)

    foreseen: dict[Tile, bytes | None] = {}
    to_build = to_remove = 0

    def note(difference: Difference, tiles: list[Tile]) -> None:
        nonlocal to_build, to_remove
        to_build += len(difference.stale)
        to_remove += sum(
            difference.ledger[tile].content.sha256 is not None for tile in difference.gone
        )
        for tile in tiles:
            foreseen[tile] = difference.plan[tile].work_key if tile in difference.plan else None

    for tiles in by_zoom(work):
        if tiles[0].z == seen.layout.block_zoom:
            for root in tiles:
                note(compare_block(connection, layer, planner, root), [root])
        else:
            note(compare_overviews(connection, layer, planner, tiles, foreseen), tiles)
    return to_build, to_remove
