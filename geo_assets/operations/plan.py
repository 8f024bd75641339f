"""What a build would do, and why."""

from dataclasses import dataclass, field

from geo_assets.core.grid import Layout
from geo_assets.core.keys import Recipe
from geo_assets.engine.context import BuildCache
from geo_assets.engine.forecast import forecast
from geo_assets.engine.observation import Observation, observe
from geo_assets.engine.reproducibility import reasons_to_reread
from geo_assets.ledger.status import layer_state
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql import Connection


@dataclass(frozen=True, slots=True)
class LayerPlan:
    added: list[str]
    """With the next two, the names of scenes or, in a vector layer, the keys of features."""
    changed: list[str]
    withdrawn: list[str]
    settings: list[str]
    """Those that differ from the newest revision's, in the recipe or the layout.

    After an upgrade they may include "renderer", "libraries" or "datum grids".
    """
    to_build: int
    """It includes tiles that will turn out empty."""
    to_remove: int
    needs_allow_withdrawal: bool
    # Two plans are equal if they ask for the same work, wherever the layer stands.
    release: int | None = field(default=None, compare=False)
    """The one that is served now."""
    held: bool = field(default=False, compare=False)
    """Whether a rollback keeps later releases from being served."""
    newest_release: int | None = field(default=None, compare=False)
    """The newest release once the build is done, whether or not the build makes it."""
    unused: list[str] = field(default_factory=list)
    """The geodata files in the source that the layer does not use."""


def plan(
    project: Project, layer: str | None = None, *, rehash: bool = False
) -> dict[str, LayerPlan]:
    """For one layer, or all. Nothing is changed."""
    layers = project.select(layer)
    with query_connection(project, current=True) as connection:
        return {one.name: _plan_layer(connection, one, rehash) for one in layers}


def _plan_layer(connection: Connection, layer: Layer, rehash: bool) -> LayerPlan:
    seen = observe(connection, BuildCache(), layer.resolve(), rehash=rehash)
    to_build, to_remove = forecast(connection, seen)
    state = layer_state(connection, layer.name)
    return LayerPlan(
        *seen.names,
        settings=_changed_settings(seen),
        to_build=to_build,
        to_remove=to_remove,
        needs_allow_withdrawal=seen.withdraws_most,
        release=state.release,
        held=state.held,
        newest_release=seen.revision,
        unused=unused_geodata(layer, [scene.name for scene in seen.scenes], seen.layer.recipe.kind),
    )


def _changed_settings(seen: Observation) -> list[str]:
    if seen.head is None:
        return []
    before, now = _flat(seen.head.recipe, seen.head.layout), _flat(seen.layer.recipe, seen.layout)
    changed = {key for key in before | now if before.get(key) != now.get(key)}
    if not seen.head.recipe.libraries:  # Format version 1 did not record them.
        changed.discard("libraries")
    if seen.changes.reread and seen.head.recipe.has_current_renderer:
        changed.update(reasons_to_reread(seen.head))
    return sorted(changed)


def _flat(recipe: Recipe, layout: Layout) -> dict[str, object]:
    """By the names that the project file has for them; a reference, by its kind."""
    settings = recipe.settings()
    settings |= settings.pop("references", {})
    return settings | {
        "grid": (settings["grid"], settings.pop("matrices", None)),
        "zoom": (layout.min_zoom, layout.top_zoom),
        "block_zoom": layout.block_zoom,
        "order": layout.mosaic_order,
    }
