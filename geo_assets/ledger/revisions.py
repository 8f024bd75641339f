"""Load a revision, which is one observed state of a layer's scenes and recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Layout
from geo_assets.core.keys import Recipe
from geo_assets.ledger.releases import references_of
from geo_assets.ledger.rows import Input
from geo_assets.project.references import PER_SCENE
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.scene import AnyScene, Scene
from geo_assets.sources.scene_info import SceneInfo
from geo_assets.sql import Connection, run, snapshot
from geo_assets.sql.addresses import layout_of


@dataclass(frozen=True, slots=True)
class Revision:
    """One observed state of a layer's scenes and recipe."""

    layer: str
    number: int
    recipe: Recipe
    layout: Layout
    scenes: Sequence[AnyScene]
    """The scenes in mosaic order, from the bottom up."""
    inputs: Sequence[Input]
    """Each scene's record in the lineage."""
    references: Sequence[Input]
    """The lineage records of the files that the recipe names."""
    edition: str
    """A text that changes whenever the revision or the listing of its scenes does."""
    scene_references: Mapping[str, bytes] = field(default_factory=dict)
    """The digests of the references that the recipe leaves out, by their kinds."""


def find_head(
    connection: Connection, layer_name: str, known: Revision | None = None
) -> Revision | None:
    """Load the layer's newest revision, or return None if it has none.

    Loading 10,000 scenes takes a while, so `known` is returned instead if it is still current.
    """
    with snapshot(connection):
        head = run(connection, "head_revision", layer=layer_name).fetchone()
        if head is None:
            return None
        if known and known.edition == head.edition:
            return known
        rows = {row.name: row for row in run(connection, "current_scenes", layer=layer_name)}
        references = references_of(connection, layer_name, head.number)
    recipe = Recipe.from_settings(head.settings)
    unordered = (
        Scene(
            SceneFiles.from_json(name, row.files),
            row.sha256,
            SceneInfo.from_json(row.facts, recipe.kind),
        )
        for name, row in rows.items()
    )
    scenes = in_mosaic_order(unordered, head.mosaic_order)
    return Revision(
        layer_name,
        head.number,
        recipe,
        layout_of(head),
        scenes,
        [
            Input("source" if row.source_id else "dataset", row.source_id or row.dataset_id)
            for row in (rows[scene.name] for scene in scenes)
        ],
        [Input("source", row.id, "reference") for row in references.values()],
        head.edition,
        {kind: row.sha256 for kind, row in references.items() if kind in PER_SCENE},
    )


def load_head(connection: Connection, layer_name: str, known: Revision | None = None) -> Revision:
    """Load the layer's newest revision as `find_head` does, or raise BuildError."""
    if head := find_head(connection, layer_name, known):
        return head
    raise BuildError(
        f"Layer {layer_name} has no revision yet.\nMaterialize {layer_name}/scenes first."
    )
