"""Check the ledger against the newest revision's plan, and against the source."""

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


def faulty_rows(connection: Connection, layer_name: str) -> list[tuple[Kind, Tile]]:
    """Return the tiles that differ from the newest revision's plan and are not pending."""
    with snapshot(connection):
        return list(_differing(connection, layer_name))


def missing_scenes(connection: Connection, layer: Layer) -> list[str]:
    """Return the names of the ingested scenes that are no longer in the source."""
    known = {row.name for row in run(connection, "scene_names", layer=layer.name)}
    if not known or layer.parent:  # The whole layer's check lists the source, once.
        return []
    return sorted(
        known
        - {
            scene.name
            for scene in list_scenes(layer, products_of(connection, layer), for_reading=True)
        }
    )


def _differing(connection: Connection, layer_name: str) -> Iterator[tuple[Kind, Tile]]:
    if (head := find_head(connection, layer_name)) is None:
        return
    planner = load_kind(head.recipe.kind).planner(connection, head)
    work = all_work(connection, layer_name, planner.work(), head.layout)
    for work_type in ("block", "overview"):
        work -= pending_work(connection, layer_name, head.number, work_type).tiles.keys()
    for difference in differences(connection, head, planner, work):
        yield from (("extra", tile) for tile in difference.gone)
        # A lost tile has the right row. The check of the stored objects reports it.
        for tile in sorted(difference.stale.keys() - difference.lost):
            yield "wrong" if tile in difference.ledger else "missing", tile
