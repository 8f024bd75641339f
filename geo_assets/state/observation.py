"""Looking at a layer's source, and working out what that asks for. Nothing is written."""

from dataclasses import dataclass
from datetime import UTC, datetime

from geo_assets.errors import SourceError
from geo_assets.grid import Layout, Tile
from geo_assets.project import Layer
from geo_assets.sources.changes import SceneChanges, compare_scenes, disturbed
from geo_assets.sources.listing import list_scenes, settled
from geo_assets.sources.scene import Scene
from geo_assets.sql import Connection
from geo_assets.state.datasets import products_of
from geo_assets.state.pending import with_overviews
from geo_assets.state.reconciling import all_work
from geo_assets.state.revisions import Revision, find_head
from geo_assets.tiling.coverage import Coverage
from geo_assets.tiling.layout import choose_layout
from geo_assets.tiling.preparation import prepare


@dataclass(frozen=True, slots=True)
class Observation:
    layer: Layer
    """With its references pinned, and with any settings that had to be measured."""
    head: Revision | None
    scenes: list[Scene]
    layout: Layout
    changes: SceneChanges
    observed_at: datetime

    @property
    def reshapes(self) -> bool:
        """Whether the recipe or the layout is new, so that every tile must be planned again."""
        return not self.head or (self.head.recipe, self.head.layout) != (
            self.layer.recipe,
            self.layout,
        )

    @property
    def withdraws_most(self) -> bool:
        return self.head is not None and 2 * self.changes.lost > len(self.head.scenes)

    @property
    def delivered_at(self) -> datetime:
        """The publisher's time, which a wrong clock cannot put in the future."""
        return min(max(scene.files.modified_at for scene in self.scenes), self.observed_at)

    def refuse_mass_withdrawal(self) -> None:
        if self.head and self.withdraws_most:
            raise SourceError(
                f"{self.changes.lost} of the {len(self.head.scenes)} scenes of {self.layer.name} "
                f"are gone, such as {self.changes.withdrawn[0].name}. Nothing was withdrawn.\n"
                "Restore them or, if this is meant, build with --allow-withdrawal."
            )


def observe(
    connection: Connection, layer: Layer, *, rehash: bool = False, settle: bool = False
) -> Observation:
    head = find_head(connection, layer.name)
    known = head.scenes if head else []
    listing = list_scenes(layer, products_of(connection, layer))
    if settle:
        listing = settled(layer, listing, [scene.name for scene in known])
    layer, scenes = prepare(layer, listing, known, head.recipe if head else None, rehash=rehash)
    layout = choose_layout(layer, [scene.raster for scene in scenes])
    return Observation(
        layer, head, scenes, layout, compare_scenes(known, scenes), datetime.now(UTC)
    )


def work_asked(connection: Connection, seen: Observation) -> set[Tile]:
    """The blocks and overviews whose keys may differ from the head revision's."""
    recipe, layout = seen.layer.recipe, seen.layout
    if not seen.head or seen.reshapes:
        return all_work(connection, seen.layer.name, seen.scenes, recipe, layout)
    scenes = disturbed(seen.head.scenes, seen.scenes)
    return with_overviews(Coverage(scenes, recipe, layout).blocks() if scenes else (), layout)
