"""A revision: one observed state of a layer's scenes and recipe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from geo_assets.errors import BuildError
from geo_assets.grid import Layout
from geo_assets.keys import Recipe
from geo_assets.lineage.rows import Input
from geo_assets.sources.scene import Raster, Scene, SceneFiles
from geo_assets.sql import Connection, run, snapshot
from geo_assets.tiling.plan import Planner


@dataclass(frozen=True)
class Revision:
    layer: str
    number: int
    recipe: Recipe
    layout: Layout
    scenes: Sequence[Scene]
    """In mosaic order."""
    inputs: Sequence[Input]
    """Each scene's record in the lineage."""

    @cached_property
    def planner(self) -> Planner:
        return Planner(self.scenes, self.recipe, self.layout)


def find_head(connection: Connection, layer: str) -> Revision | None:
    """The layer's newest revision, if it has any."""
    with snapshot(connection):
        head = run(connection, "head_revision", layer=layer).fetchone()
        rows = sorted(run(connection, "current_scenes", layer=layer), key=lambda row: row.name)
    if head is None:
        return None
    scenes = [
        Scene(
            SceneFiles.from_json(row.name, row.files),
            row.sha256,
            Raster.from_json(row.facts),
        )
        for row in rows
    ]
    return Revision(
        layer,
        head.number,
        Recipe.from_settings(head.settings),
        Layout(head.min_zoom, head.top_zoom, head.block_zoom),
        scenes,
        [Input("source" if r.source_id else "dataset", r.source_id or r.dataset_id) for r in rows],
    )


def load_head(connection: Connection, layer: str) -> Revision:
    if head := find_head(connection, layer):
        return head
    raise BuildError(f"Layer {layer} has no revision yet.\nMaterialize {layer}/scenes first.")
