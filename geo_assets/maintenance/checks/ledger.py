"""Check the ledger against the newest revision's plan, and against the source."""

from collections.abc import Iterator
from concurrent.futures import Future

from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.engine.kinds import load_kind
from geo_assets.engine.reconcile import all_work, differences
from geo_assets.engine.workers import Workers
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.pending import pending_work
from geo_assets.ledger.plans import checksum_of
from geo_assets.ledger.revisions import Revision, find_head
from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.findings import Kind
from geo_assets.project import Layer
from geo_assets.sources.listing import list_scenes
from geo_assets.sql import Connection, run, snapshot
from geo_assets.sql.addresses import address_of
from geo_assets.sql.database import Database

_MANY_TILES = 50_000
"""The blocks of a larger layer are planned by workers, which take a second to start."""


class RowCheck:
    """Compares a layer's ledger with its plan. Workers plan while the caller does other work."""

    def __init__(self, connection: Connection, database: Database, layer_name: str) -> None:
        self._connection, self._layer_name = connection, layer_name
        self._head = head = find_head(connection, layer_name)
        self._planned: list[Future[dict[Tile, int]]] = []
        if head and layer_state(connection, layer_name).tiles > _MANY_TILES:
            workers, rows = Workers.of(), run(connection, "blocks_built", layer=layer_name)
            blocks, parts = [*map(address_of, rows)], 2 * workers.count
            self._planned = [
                workers.submit(_checksums, database, head, blocks[part::parts])
                for part in range(parts)
            ]

    def faulty_rows(self) -> list[tuple[Kind, Tile]]:
        """Return the tiles that differ from the newest revision's plan and are not pending."""
        connection, layer_name = self._connection, self._layer_name
        with snapshot(connection):
            if (head := find_head(connection, layer_name)) is None:
                return []
            right = (
                self._right_blocks() if self._head and self._head.number == head.number else set()
            )
            return list(_differing(connection, head, right))

    def _right_blocks(self) -> set[Tile]:
        if not self._planned:
            return set()
        rows = run(self._connection, "ledger_checksums", layer=self._layer_name)
        found, right = {address_of(row): row.checksum for row in rows}, set[Tile]()
        task = Task(f"Planning the blocks of {self._layer_name}", len(self._planned))
        for part in self._planned:
            right |= {
                block for block, checksum in part.result().items() if found.get(block) == checksum
            }
            task.advance()
        return right


def _checksums(database: Database, head: Revision, blocks: list[Tile]) -> dict[Tile, int]:
    with database.connect() as connection:
        planner = load_kind(head.recipe.kind).planner(connection, head)
        return {block: checksum_of(planner.block(block)) for block in blocks}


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


def _differing(
    connection: Connection, head: Revision, right: set[Tile]
) -> Iterator[tuple[Kind, Tile]]:
    layer_name = head.layer
    planner = load_kind(head.recipe.kind).planner(connection, head)
    work = all_work(connection, layer_name, planner.work(), head.layout) - right
    for work_type in ("block", "overview"):
        work -= pending_work(connection, layer_name, head.number, work_type).tiles.keys()
    for difference in differences(connection, head, planner, work):
        yield from (("extra", tile) for tile in difference.gone)
        # A lost tile has the right row. The check of the stored objects reports it.
        for tile in sorted(difference.stale.keys() - difference.lost):
            yield "wrong" if tile in difference.ledger else "missing", tile
