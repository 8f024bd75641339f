"""A revision: one observed state of a layer's scenes and recipe."""

from collections.abc import Sequence
from dataclasses import dataclass

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Layout
from geo_assets.core.keys import Recipe
from geo_assets.ledger.rows import Input
from geo_assets.lineage.references import references_of
from geo_assets.raster.planner import RasterPlanner
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.scene import AnyScene, Scene, of_kind
from geo_assets.sources.scene_info import RasterInfo, SceneInfo
from geo_assets.sql import Connection, run, snapshot
from geo_assets.sql.addresses import layout_of
from geo_assets.vector.index import load_index
from geo_assets.vector.planner import VectorPlanner


@dataclass(frozen=True, slots=True)
class Revision:
    layer: str
    number: int
    recipe: Recipe
    layout: Layout
    scenes: Sequence[AnyScene]
    """In mosaic order."""
    inputs: Sequence[Input]
    """Each scene's record in the lineage."""
    references: Sequence[Input]

    def planner(self, connection: Connection) -> RasterPlanner | VectorPlanner:
        if self.recipe.is_vector:
            index = load_index(connection, self.layer, self.number)
            return VectorPlanner(connection, index, self.recipe, self.layout)
        return RasterPlanner(of_kind(RasterInfo, self.scenes), self.recipe, self.layout)


_last: dict[str, Revision] = {}
"""By its edition. Each step of a build asks for it, and 10,000 scenes take a while."""


def find_head(connection: Connection, layer: str) -> Revision | None:
    """The layer's newest revision, if it has any."""
    with snapshot(connection):
        head = run(connection, "head_revision", layer=layer).fetchone()
        if head is None:
            return None
        if known := _last.get(head.edition):
            return known
        rows = {row.name: row for row in run(connection, "current_scenes", layer=layer)}
        references = references_of(connection, layer, head.number)
    recipe = Recipe.from_settings(head.settings)
    unordered = (
        Scene(
            SceneFiles.from_json(name, row.files),
            row.sha256,
            SceneInfo.from_json(row.facts, vector=recipe.is_vector),
        )
        for name, row in rows.items()
    )
    scenes = in_mosaic_order(unordered, head.mosaic_order)
    revision = Revision(
        layer,
        head.number,
        recipe,
        layout_of(head),
        scenes,
        [
            Input("source" if row.source_id else "dataset", row.source_id or row.dataset_id)
            for row in (rows[scene.name] for scene in scenes)
        ],
        [Input("source", row.id, "reference") for row in references.values()],
    )
    _last.clear()
    _last[head.edition] = revision
    return revision


def load_head(connection: Connection, layer: str) -> Revision:
    if head := find_head(connection, layer):
        return head
    raise BuildError(f"Layer {layer} has no revision yet.\nMaterialize {layer}/scenes first.")
