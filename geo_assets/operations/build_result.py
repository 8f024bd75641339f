"""Describe what a build did to a layer and to its periods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from geo_assets.core.keys import Recipe
from geo_assets.engine.kinds import KINDS
from geo_assets.engine.options import BuildTotals, TileTotals
from geo_assets.ledger import journal
from geo_assets.ledger.feature_report import FeatureReport
from geo_assets.ledger.periods import pyramids_of, served_periods
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer, ResolvedLayer
from geo_assets.publish.redaction import lacks_redaction
from geo_assets.sources.mosaic_report import MosaicReport, mosaic_report
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class LayerBuild:
    """The result of building one layer. The counts of tiles leave out empty ones."""

    revision: int | None
    """The number of the newest revision."""
    release: int | None
    """The number of the release that is served."""
    held: bool
    """Whether a rollback keeps later releases from being served."""
    built: int
    """The number of tiles that this build rendered, reused under a new work key, or restored."""
    restored: int
    """The number of tiles that were rendered again because the store had lost them."""
    removed: int
    """The number of tiles that this build removed from the layer."""
    tiles: int
    """The number of tiles in the served release."""
    foreign: int
    """The number of tiles that were already in a new target and that this project did not make."""
    audit_head: str | None
    """The journal's hash at the newest release. Keep a copy to detect later tampering."""
    measured: Mapping[str, Any]
    """The settings that were measured from the scenes because the project file lacks them."""
    features: FeatureReport | None
    """A report on the features of a vector layer, or None for a raster layer."""
    newest_release: int | None = None
    """The number of the newest release. It is not served if it is staged, rejected or held."""
    set_aside: Path | None = None
    """The folder to which this build moved files of a target that the project did not make."""
    unused: Sequence[str] = ()
    """The geodata files in the source that the layer does not use."""
    periods: "dict[str, LayerBuild] | None" = None
    """The result for each period, if the layer has periods. The counts above are then totals."""
    mosaic: MosaicReport | None = None
    """What to check in the layer's collar, cutline and balance file, or None if all is well."""
    staged: int | None = None
    """The number of the release that awaits approval, if one does."""
    unredacted: bool = False
    """Whether a release that is still served lacks a redaction which the newest one has."""


def result_of(
    connection: Connection, layer: Layer, totals: BuildTotals, set_aside: Path | None
) -> LayerBuild:
    """Combine the totals of a build of a layer, or of one period, with the state that it left."""
    whole, periods = layer.whole, None
    if whole.settings.period:
        served = {
            *served_periods(connection, whole.name),
            *layer_state(connection, whole.name).staged_periods,
        }
        periods = {
            pyramid.period: _result(connection, pyramid.name, [totals.tiles[pyramid.name]])
            for pyramid in pyramids_of(connection, layer)
            if pyramid.period and (pyramid.period in served or pyramid.name in totals.tiles)
        }
    recipe = Recipe.from_settings(fetch_one(connection, "head_revision", layer=whole.name).settings)
    scene_names = [row.name for row in run(connection, "scene_names", layer=whole.name)]
    resolved = whole.resolve()
    return replace(
        _result(connection, layer.name, list(totals.tiles.values())),
        measured=_measured(recipe.settings(), resolved),
        features=KINDS[recipe.kind].feature_report(connection, whole.name),
        set_aside=set_aside,
        unused=unused_geodata(whole, scene_names, recipe.kind),
        periods=periods,
        unredacted=bool(whole.settings.redact) and _serves_unredacted(connection, layer),
        mosaic=mosaic_report(connection, resolved),
    )


def _result(connection: Connection, name: str, counts: Sequence[TileTotals]) -> LayerBuild:
    state = layer_state(connection, name)
    return LayerBuild(
        revision=state.revision,
        release=state.release,
        held=state.is_held,
        built=sum(count.built for count in counts),
        restored=sum(count.restored for count in counts),
        removed=sum(count.removed for count in counts),
        tiles=state.tiles,
        foreign=sum(count.foreign for count in counts),
        audit_head=journal.head_at_release(connection, name, state.newest),
        measured={},
        features=None,
        newest_release=state.newest,
        staged=state.staged,
    )


def _serves_unredacted(connection: Connection, layer: Layer) -> bool:
    states = ((each, layer_state(connection, each.name)) for each in pyramids_of(connection, layer))
    return any(
        lacks_redaction(connection, pyramid, choose_release(connection, pyramid.name))
        for pyramid, state in states
        if state.release not in (None, state.newest)
    )


def _measured(used: Mapping[str, Any], layer: ResolvedLayer) -> dict[str, Any]:
    """Return the settings of the recipe in use that the project file does not give."""
    configured = layer.recipe.settings()
    internal = ("references", "name", "renderer", "libraries")
    return {
        name: value
        for name, value in used.items()
        if name not in internal and configured.get(name) != value
    }
