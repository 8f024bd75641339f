"""A batch: what one commit must change, found by comparing a plan with the ledger."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Tile
from geo_assets.ledger.entries import LedgerEntry, entries_at, entries_under
from geo_assets.ledger.pending import Claim, pending_work
from geo_assets.ledger.plans import Plan, Planner
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import Input
from geo_assets.sql import Connection, run
from geo_assets.vector.planner import VectorPlanner


@dataclass(frozen=True, slots=True)
class Difference:
    plan: Plan
    ledger: Mapping[Tile, LedgerEntry]
    """The entries for the same ground and, for overviews, those of their children."""
    stale: Plan
    gone: list[Tile]

    @classmethod
    def between(
        cls, plan: Plan, ledger: Mapping[Tile, LedgerEntry], scope: Iterable[Tile]
    ) -> "Difference":
        stale = {
            tile: planned
            for tile, planned in plan.items()
            if tile not in ledger or ledger[tile].work_key != planned.work_key or ledger[tile].lost
        }
        return cls(plan, ledger, stale, [t for t in scope if t in ledger and t not in plan])

    @property
    def lost(self) -> list[Tile]:
        """The stale tiles that lack only their objects."""
        same = (tile for tile in self.stale if tile in self.ledger)
        return [tile for tile in same if self.ledger[tile].work_key == self.stale[tile].work_key]

    def __bool__(self) -> bool:
        return bool(self.stale or self.gone)


@dataclass(frozen=True, slots=True)
class Batch:
    """One block, or the pending overviews at one zoom."""

    revision: Revision
    block: Tile | None
    claim: Claim
    difference: Difference
    records: Sequence[Input]
    """Of the scenes or deliveries, by the positions that the plan gives."""
    datasets: Mapping[Tile, Input] | None = None
    """For overviews that are made from their children, the manifest that holds each child."""

    @property
    def label(self) -> str:
        return f"block {self.block}" if self.block else f"zoom {min(self.claim.tiles).z}"

    def inputs(self, tile: Tile) -> list[Input]:
        if self.datasets is not None:
            children = (child for child in tile.children() if child in self.datasets)
            return list(dict.fromkeys(self.datasets[child] for child in children))
        return [self.records[scene] for scene in self.difference.plan[tile].scenes]


def compare_block(connection: Connection, layer: str, planner: Planner, root: Tile) -> Difference:
    ledger = entries_under(connection, layer, root)
    return Difference.between(planner.block(root), ledger, ledger)


def compare_overviews(
    connection: Connection,
    layer: str,
    planner: Planner,
    tiles: Collection[Tile],
    foreseen: Mapping[Tile, bytes | None] | None = None,
) -> Difference:
    """For tiles at one zoom. `foreseen` has keys that the ledger does not hold yet."""
    children = [child for tile in tiles for child in tile.children()]
    ledger = entries_at(connection, layer, [*tiles, *children])
    keys = {**{tile: entry.work_key for tile, entry in ledger.items()}, **(foreseen or {})}
    plan = planner.overviews(tiles, {tile: key for tile, key in keys.items() if key})
    return Difference.between(plan, ledger, tiles)


def by_zoom(tiles: Collection[Tile]) -> Iterator[list[Tile]]:
    """The deepest first."""
    for zoom in sorted({tile.z for tile in tiles}, reverse=True):
        yield sorted(tile for tile in tiles if tile.z == zoom)


def block_batches(
    connection: Connection, revision: Revision, planner: Planner, claim: Claim
) -> Iterator[Batch]:
    records = _records(connection, revision, planner)
    for root in claim.tiles:
        difference = compare_block(connection, revision.layer, planner, root)
        yield Batch(revision, root, claim.only([root]), difference, records)


def overview_claim(connection: Connection, revision: Revision) -> Claim:
    """Refused while blocks are pending: Dagster does not wait for all of an asset's partitions."""
    layer = revision.layer
    if blocks := pending_work(connection, layer, revision.number, "block").tiles:
        raise BuildError(
            f"Layer {layer} has {len(blocks)} block(s) pending, such as {min(blocks)}.\n"
            f"Materialize them in {layer}/tiles first, or run `geo-assets build`."
        )
    return pending_work(connection, layer, revision.number, "overview")


def overview_batches(
    connection: Connection, revision: Revision, planner: Planner, claim: Claim
) -> Iterator[Batch]:
    """Commit each before taking the next, which is planned from the ledger."""
    records = _records(connection, revision, planner)
    for tiles in by_zoom(claim.tiles):
        difference = compare_overviews(connection, revision.layer, planner, tiles)
        datasets = None if revision.recipe.is_vector else _manifests(connection, difference)
        yield Batch(revision, None, claim.only(tiles), difference, records, datasets)


def _manifests(connection: Connection, difference: Difference) -> dict[Tile, Input]:
    steps = {tile: entry.step_id for tile, entry in difference.ledger.items()}
    products = dict(run(connection, "datasets_of_steps", steps=list(set(steps.values()))))
    return {tile: Input("dataset", products[step]) for tile, step in steps.items()}


def _records(connection: Connection, revision: Revision, planner: Planner) -> Sequence[Input]:
    if not isinstance(planner, VectorPlanner):
        return revision.inputs
    kinds = dict(run(connection, "kinds_of_records", ids=planner.deliveries))
    return [Input(kinds[id_], id_) for id_ in planner.deliveries]
