"""The ledger, against the scenes that it should come from."""

from collections.abc import Iterator

from geo_assets.core.grid import Tile
from geo_assets.engine.kinds import load_kind
from geo_assets.engine.reconcile import all_work, differences
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.revisions import find_head
from geo_assets.maintenance.findings import Kind
from geo_assets.project import Layer
from geo_assets.sources.listing import list_scenes
from geo_assets.sql import Connection, run, snapshot


def faulty_rows(connection: Connection, layer: str) -> list[tuple[Kind, Tile]]:
    """Where it differs from the newest revision's plan, though nothing is pending there."""
    with snapshot(connection):
        return list(_differing(connection, layer))


def missing_scenes(connection: Connection, layer: Layer) -> list[str]:
    """Those that the ledger's tiles come from, and that the source no longer has."""
    if not (known := {row.name for row in run(connection, "scene_names", layer=layer.name)}):
        return []
    return sorted(known - {one.name for one in list_scenes(layer, products_of(connection, layer))})


def _differing(connection: Connection, layer: str) -> Iterator[tuple[Kind, Tile]]:
    if (head := find_head(connection, layer)) is None:
        return
    planner = load_kind(head.recipe.kind).planner(connection, head)
    work = all_work(connection, layer, planner, head.layout)
    for kind in ("block", "overview"):
        work -= pending_work(connection, layer, head.number, kind).tiles.keys()
    for difference in differences(connection, head, planner, work):
        yield from (("extra", tile) for tile in difference.gone)
        for tile in sorted(difference.stale.keys() - difference.lost):
            yield "wrong" if tile in difference.ledger else "missing", tile
