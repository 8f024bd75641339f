"""A batch: the changes that one commit makes, found by comparing a plan with the ledger."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from geo_assets.core.grid import Tile
from geo_assets.ledger.entries import LedgerEntry
from geo_assets.ledger.pending import Claim
from geo_assets.ledger.plans import Plan
from geo_assets.ledger.revisions import Revision


@dataclass(frozen=True, slots=True)
class Difference:
    """How the ledger differs from a plan. It is false if they agree."""

    plan: Plan
    ledger: Mapping[Tile, LedgerEntry]
    """The entries for the planned area. For overviews, the entries of their children too."""
    stale: Plan
    """The planned tiles that are missing, have another key, or have lost their objects."""
    gone: list[Tile]
    """The tiles that are in the ledger and no longer in the plan."""

    @classmethod
    def between(
        cls, plan: Plan, ledger: Mapping[Tile, LedgerEntry], scope: Iterable[Tile]
    ) -> "Difference":
        """Compare a plan with ledger entries. Only tiles in `scope` can count as gone."""
        stale = {
            tile: planned
            for tile, planned in plan.items()
            if tile not in ledger or ledger[tile].work_key != planned.work_key or ledger[tile].lost
        }
        gone = [tile for tile in scope if tile in ledger and tile not in plan]
        return cls(plan, ledger, stale, gone)

    @property
    def lost(self) -> list[Tile]:
        """The stale tiles whose keys are right, but whose objects the store has lost."""
        known = (tile for tile in self.stale if tile in self.ledger)
        return [tile for tile in known if self.ledger[tile].work_key == self.stale[tile].work_key]

    def __bool__(self) -> bool:
        return bool(self.stale or self.gone)


@dataclass(frozen=True, slots=True)
class Batch:
    """One block, or the pending overviews of one zoom."""

    revision: Revision
    block: Tile | None
    """The block's root, or None for overviews."""
    claim: Claim
    difference: Difference

    @property
    def label(self) -> str:
        """The batch's name in messages and in the lineage."""
        return f"block {self.block}" if self.block else f"zoom {min(self.claim.tiles).z}"
