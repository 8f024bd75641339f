"""Looking at a layer's source, and working out what that asks for. Nothing is written."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from geo_assets.core.errors import SourceError
from geo_assets.core.grid import Layout, Tile
from geo_assets.engine.layout import choose_layout
from geo_assets.engine.reconcile import all_work
from geo_assets.engine.reproducibility import with_libraries
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.plans import Planner
from geo_assets.ledger.revisions import Revision, find_head
from geo_assets.project import Layer
from geo_assets.raster.planner import RasterPlanner
from geo_assets.raster.preparation import prepare
from geo_assets.sources.changes import SceneChanges, compare_scenes, disturbed
from geo_assets.sources.listing import as_listed, list_scenes, settled
from geo_assets.sources.scene import AnyScene, of_kind
from geo_assets.sources.scene_info import RasterInfo, VectorInfo
from geo_assets.sql import Connection
from geo_assets.vector.delivery import Delivery, take_delivery


class Names(NamedTuple):
    """Of the scenes that differ or, in a vector layer, of the features."""

    added: list[str]
    changed: list[str]
    withdrawn: list[str]


@dataclass(frozen=True, slots=True)
class Observation:
    layer: Layer
    """With its references pinned, and with any settings that had to be measured."""
    head: Revision | None
    scenes: Sequence[AnyScene]
    layout: Layout
    changes: SceneChanges
    delivery: Delivery | None
    """Of a vector layer."""
    observed_at: datetime

    @property
    def reshapes(self) -> bool:
        """Whether the recipe or the layout is new, so that every tile must be planned again."""
        return not self.head or (self.head.recipe, self.head.layout) != (
            self.layer.recipe,
            self.layout,
        )

    @property
    def names(self) -> Names:
        if delivery := self.delivery:
            return Names(delivery.added, delivery.changed, delivery.withdrawn)
        scenes = self.changes.added, self.changes.corrected, self.changes.withdrawn
        return Names(*([scene.name for scene in some] for some in scenes))

    @property
    def withdraws_most(self) -> bool:
        lost, had, _ = self._losses
        return 2 * lost > had

    @property
    def delivered_at(self) -> datetime:
        """The publisher's time, which a wrong clock cannot put in the future."""
        return min(max(scene.files.modified_at for scene in self.scenes), self.observed_at)

    def refuse_mass_withdrawal(self) -> None:
        if self.withdraws_most:
            lost, had, things = self._losses
            example = (self.names.withdrawn or [self.changes.withdrawn[0].name])[0]
            raise SourceError(
                f"{lost} of the {had} {things} of {self.layer.name} are gone, such as {example}. "
                "Nothing was withdrawn.\n"
                "Restore them or, if this is meant, build with --allow-withdrawal."
            )

    def planner(self, connection: Connection) -> Planner:
        if self.delivery:
            return self.delivery.planner(connection, self.layer.recipe, self.layout)
        return RasterPlanner(of_kind(RasterInfo, self.scenes), self.layer.recipe, self.layout)

    @property
    def _losses(self) -> tuple[int, int, str]:
        """How many have gone without another coming in their place; of how many; and of what."""
        if self.delivery and self.head and self.head.recipe.is_vector:
            names = self.names
            return len(names.withdrawn) - len(names.added), len(self.delivery.before), "features"
        return self.changes.lost, len(self.head.scenes) if self.head else 0, "scenes"


def observe(
    connection: Connection, layer: Layer, *, rehash: bool = False, settle: bool = False
) -> Observation:
    head = find_head(connection, layer.name)
    known, under = (head.scenes, head.recipe.without_libraries()) if head else ([], None)
    listing = list_scenes(layer, products_of(connection, layer))
    if settle:
        listing = settled(layer, listing, [scene.name for scene in known])
    layer, delivery = as_listed(layer.pinned(), listing), None
    scenes: Sequence[AnyScene]
    if layer.recipe.is_vector:
        tables = of_kind(VectorInfo, known if layer.recipe == under else ())
        number = head.number if head else 0
        scenes, delivery = take_delivery(connection, layer, listing, tables, number, rehash=rehash)
    else:
        layer, scenes = prepare(layer, listing, of_kind(RasterInfo, known), under, rehash=rehash)
    layer = with_libraries(connection, layer)
    layout = choose_layout(layer, [scene.facts for scene in scenes])
    changes = compare_scenes(known, scenes)
    return Observation(layer, head, scenes, layout, changes, delivery, datetime.now(UTC))


def work_asked(connection: Connection, seen: Observation) -> set[Tile]:
    """The blocks and overviews whose keys may differ from the head revision's."""
    recipe, layout = seen.layer.recipe, seen.layout
    if not seen.head or seen.reshapes:
        return all_work(connection, seen.layer.name, seen.planner(connection), layout)
    if seen.delivery:
        return seen.delivery.disturbed(connection, recipe, layout)
    scenes = of_kind(RasterInfo, disturbed(seen.head.scenes, seen.scenes))
    return RasterPlanner(scenes, recipe, layout).work() if scenes else set()
