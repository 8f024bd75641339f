"""Work out what a build would do, and why, without changing anything."""

from dataclasses import dataclass, field, replace

from geo_assets.core.errors import ProjectError
from geo_assets.engine.context import BuildCache
from geo_assets.engine.forecast import forecast
from geo_assets.engine.observation import Observation, observe
from geo_assets.engine.periods import observe_periods
from geo_assets.engine.reproducibility import reasons_to_reread
from geo_assets.ledger.status import layer_state
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.project.differences import RevisionSettings
from geo_assets.sources.scene import of_kind
from geo_assets.sources.scene_info import RasterInfo, Treatment
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql import Connection


@dataclass(frozen=True, slots=True)
class LayerPlan:
    """What a build would do to one layer.

    Two plans are equal if they ask for the same work, even if their release numbers differ.
    """

    added: list[str]
    """The names of the new scenes or, in a vector layer, the keys of the new features."""
    changed: list[str]
    """The names of the scenes, or the keys of the features, that have changed."""
    withdrawn: list[str]
    """The names of the scenes, or the keys of the features, that are no longer in the source."""
    settings: list[str]
    """The names of the settings that differ from those of the newest revision.

    After an upgrade the list may include "renderer", "libraries" or "datum grids".
    """
    to_build: int
    """The number of tiles to build, including any that will turn out to be empty."""
    to_remove: int
    """The number of tiles to remove."""
    needs_allow_withdrawal: bool
    """Whether more than half of the source has gone, so that `build` needs `allow_withdrawal`."""
    release: int | None = field(default=None, compare=False)
    """The number of the release that is served now, or None if there is none."""
    held: bool = field(default=False, compare=False)
    """Whether a rollback keeps later releases from being served."""
    newest_release: int | None = field(default=None, compare=False)
    """The number of the newest release after the build, which may be an existing release."""
    unused: list[str] = field(default_factory=list)
    """The geodata files in the source that the layer does not use."""
    periods: "dict[str, LayerPlan] | None" = None
    """The plan for each period, if the layer has periods. The counts above are then totals."""


def plan(
    project: Project, layer: str | None = None, *, rehash: bool = False, period: str | None = None
) -> dict[str, LayerPlan]:
    """Work out what `build` would do, and why. Nothing is changed.

    New and changed scenes are read and hashed, so this can take a while after a large delivery.

    Args:
        project: The project, from `load_project`.
        layer: The name of the only layer to plan. The default is every layer.
        rehash: Hash every scene, even one that looks unchanged.
        period: The only period to plan.

    Returns:
        The plan for each layer, by the layer's name.

    Raises:
        GeoAssetsError: If the layer does not exist, its source or one of its scenes cannot be
            used, or the database is behind the store and must be recovered.
    """
    layers = project.select(layer, period)
    with query_connection(project, current=True) as connection:
        return {
            selected.whole.name: _plan_layer(connection, selected, rehash) for selected in layers
        }


def _plan_layer(connection: Connection, layer: Layer, rehash: bool) -> LayerPlan:
    cache, whole = BuildCache(), layer.whole
    observation = observe(connection, cache, whole.resolve(), rehash=rehash)
    periods = {
        str(seen.layer.period): _plan_pyramid(connection, seen)
        for seen in observe_periods(connection, cache, observation)
        if layer.period in (None, seen.layer.period)
    }
    if layer.period and not periods:
        raise ProjectError(
            f"Layer {whole.name} has no scene in {layer.period}.\n"
            "Leave out --period to see the periods that it has."
        )
    own = periods[layer.period] if layer.period else _plan_pyramid(connection, observation)
    parts = [own] if layer.period else [own, *periods.values()]
    scene_names = [scene.name for scene in observation.scenes]
    return replace(
        own,
        to_build=sum(part.to_build for part in parts),
        to_remove=sum(part.to_remove for part in parts),
        needs_allow_withdrawal=observation.withdraws_most,
        unused=unused_geodata(whole, scene_names, observation.layer.recipe.kind),
        periods=periods if whole.settings.period else None,
    )


def _plan_pyramid(connection: Connection, observation: Observation) -> LayerPlan:
    added, changed, withdrawn = observation.names
    to_build, to_remove = forecast(connection, observation)
    state = layer_state(connection, observation.layer.name)
    return LayerPlan(
        list(added),
        list(changed),
        list(withdrawn),
        settings=_changed_settings(observation),
        to_build=to_build,
        to_remove=to_remove,
        needs_allow_withdrawal=False,
        release=state.release,
        held=state.is_held,
        newest_release=observation.revision,
    )


def _changed_settings(observation: Observation) -> list[str]:
    """Return the names of the settings that differ from those of the newest revision."""
    if not (head := observation.head):
        return []
    layer = observation.layer
    before = RevisionSettings(head.recipe, head.layout, head.scene_references)
    now = RevisionSettings(layer.recipe, observation.layout, layer.scene_references)
    changed = now.changed_since(before)
    if observation.changes.reread and head.recipe.has_current_renderer:
        changed.update(reasons_to_reread(head))
    if observation.changes.reread and not changed:
        old = {scene.name: scene.facts.treatment for scene in of_kind(RasterInfo, head.scenes)}
        for scene in of_kind(RasterInfo, observation.changes.reread):
            new, none = scene.facts.treatment, Treatment("")
            changed |= (new or none).settings_unlike(old.get(scene.name) or none)
    return sorted(changed)
