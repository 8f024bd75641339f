"""Describe how a vector layer's source differs from its newest revision.

A delivery is what the source holds now. It adds, changes and withdraws features.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.revisions import Revision
from geo_assets.project import ResolvedLayer
from geo_assets.sources.changes import ChangedNames, Losses, SceneChanges
from geo_assets.sources.scene import Scene, of_kind
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.sql import Connection
from geo_assets.vector.changes import Versions
from geo_assets.vector.index import ROW, Features, Index, sort_in_tile_order
from geo_assets.vector.inventory import Inventory, record_inventories
from geo_assets.vector.planner import VectorPlanner
from geo_assets.vector.spool import Spool


@dataclass(frozen=True, slots=True)
class Delivery:
    """A vector layer's source, compared with its newest revision. See `engine.protocols.Survey`."""

    layer: ResolvedLayer
    scenes: Sequence[Scene[VectorInfo]]
    head: Revision | None
    """The layer's newest revision, or None if it has none yet."""
    before: Index
    """The features of `head`."""
    stays: NDArray[np.bool_]
    """A mask of those that this delivery neither changes nor withdraws."""
    added: Spool[Index]
    """The index rows of the added and changed features, in chunks. They serve only for planning."""
    feature_versions: Versions
    inventories: list[Inventory]

    def changed_names(self, changes: SceneChanges) -> ChangedNames:
        versions = self.feature_versions
        withdrawn = sorted(versions.withdrawn.values())
        return ChangedNames(
            versions.keys(replacing=False), versions.keys(replacing=True), withdrawn
        )

    def losses(self, changes: SceneChanges) -> Losses:
        """Count the net loss of the sublayer that lost the largest share of its features.

        If this was a raster layer until now, its scenes are counted.
        """
        if not (head := self.head):
            return Losses(0, 0, "features")
        if head.recipe.kind != "vector":
            return changes.losses(len(head.scenes))
        before, now = Counter[str | None](), Counter[str | None]()
        for counts, scenes in ((before, head.scenes), (now, self.scenes)):
            for scene in of_kind(VectorInfo, scenes):
                counts[scene.facts.sublayer] += scene.facts.features
        found = [Losses(0, 1, "features")]
        for part in self.layer.recipe.parts:
            name = part.name if self.layer.recipe.sublayers else None
            if before[name]:
                unit = f"features in {name}" if name else "features"
                found.append(Losses(before[name] - now[name], before[name], unit))
        return max(found, key=lambda losses: losses.lost / losses.before)

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> VectorPlanner:
        """Return a planner for the features that the layer has after this delivery."""
        index = np.concatenate([self.before[self.stays], *self.added], dtype=ROW)
        index["delivery"] = 0
        features = Features(sort_in_tile_order(index))
        return VectorPlanner(connection, features, recipe, layout, self.feature_versions.shapes)

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """Return the blocks and overviews that a changed feature touches, before or after."""
        return self._work(connection, self.before[~self.stays], recipe, layout)

    def needed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        return self._work(connection, self.before[self.stays], recipe, layout)

    def record(self, connection: Connection) -> None:
        names = [scene.name for scene in self.scenes]
        record_inventories(connection, self.layer.name, names, self.inventories)

    def _work(
        self, connection: Connection, old: Index, recipe: Recipe, layout: Layout
    ) -> set[Tile]:
        """Return the work that the old rows and the new features touch, a chunk at a time."""
        shapes = self.feature_versions.shapes
        planners = (
            VectorPlanner(connection, Features(rows), recipe, layout, shapes)
            for rows in chain([old], self.added)
        )
        return set[Tile]().union(*(planner.work() for planner in planners))
