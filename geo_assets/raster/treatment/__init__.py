"""Work out what a layer's collar, cutline, feather, balance and redaction do to each of its scenes.

The result is stored with the scene, so that planning and rendering need none of those files, and a
change to one disturbs only the scenes that it affects.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.lonlat import polygons_of, to_lonlat
from geo_assets.core.geometry.scale import ground_scales
from geo_assets.core.grid import Grid
from geo_assets.project import ResolvedLayer
from geo_assets.raster.treatment.cutting import Cut, cuts_of
from geo_assets.raster.treatment.tracing import trace_scenes
from geo_assets.sources.balance_file import load_balance
from geo_assets.sources.cutline import load_redacted_area
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Balance, RasterInfo, RedactedArea, Tracing, Treatment

MAX_FEATHER_PIXELS = 5_000
"""The longest feather distance, in a scene's pixels."""


def treat_scenes(
    layer: ResolvedLayer, scenes: Sequence[Scene], known: Sequence[Scene]
) -> list[Scene]:
    """Return the scenes with their treatments. The outlines of `known` are reused if they can be.

    Raises:
        SourceError: If a scene cannot be read, or a setting does not suit it.
    """
    scenes = [_untreated(scene) for scene in scenes]
    tracings = trace_scenes(layer, scenes, known)
    if not (any(tracings) or layer.scene_references or layer.recipe.feather):
        return list(scenes)
    grid, reaches = layer.recipe.load_grid(), [_reach(layer, scene) for scene in scenes]
    cuts, balances = cuts_of(layer, scenes, reaches), _balances(layer, scenes)
    parts = zip(scenes, tracings, cuts, reaches, balances, strict=True)
    return [
        replace(
            scene, facts=_redacted(layer, _treated(scene.facts, grid, tracing, cut, reach, balance))
        )
        for scene, tracing, cut, reach, balance in parts
    ]


def _untreated(scene: Scene) -> Scene:
    if not (treatment := scene.facts.treatment):
        return scene
    return replace(scene, facts=replace(scene.facts, footprint=treatment.whole, treatment=None))


def _treated(
    facts: RasterInfo,
    grid: Grid,
    tracing: Tracing | None,
    cut: Cut | None,
    reach: float,
    balance: Balance | None,
) -> RasterInfo:
    if not (tracing or cut or reach or balance):
        return facts
    treatment = Treatment(facts.footprint, tracing, reach=reach, balance=balance)
    picture = tracing and tracing.picture_on_grid
    if not (cut or picture):
        return replace(facts, treatment=treatment)
    drawn = shapely.from_wkb(picture or facts.footprint)
    if cut:
        drawn = polygons_of(drawn - cut.hidden)
        treatment = replace(
            treatment,
            excluded=cut.excluded.wkb_hex,
            outside=cut.outside.wkb_hex if cut.outside else None,
            has_own_cutline=cut.is_own,
        )
    treatment = replace(treatment, extent=_hull_in_lonlat(drawn, grid))
    return replace(facts, footprint=polygons_of(drawn).wkb_hex, treatment=treatment)


def _redacted(layer: ResolvedLayer, facts: RasterInfo) -> RasterInfo:
    """Add the part of the layer's redacted area that lies in the scene."""
    if not (setting := layer.settings.redact):
        return facts
    area = load_redacted_area(layer.references["redact"], layer.recipe.load_grid())
    treatment = facts.treatment or Treatment(facts.footprint)
    near = shapely.from_wkb(treatment.whole).buffer(2 * facts.largest_pixel, join_style="mitre")
    if not (area.intersects(near) and (part := polygons_of(area & near))):
        return facts
    redaction = RedactedArea(part.normalize().wkb_hex, setting.model_dump(exclude={"file"}))
    return replace(facts, treatment=replace(treatment, redaction=redaction))


def _hull_in_lonlat(area: BaseGeometry, grid: Grid) -> str | None:
    """Return a simple area with the same bounds, or None where the grid leaves the Earth."""
    try:
        hulls = [
            to_lonlat(cast(shapely.Polygon, part.convex_hull), grid.crs)
            for part in polygons_of(area).geoms
        ]
    except ValueError:
        return None
    extent = shapely.union_all(hulls)
    return str(polygons_of(extent.simplify(extent.length / 100_000)).wkb_hex)


def _reach(layer: ResolvedLayer, scene: Scene) -> float:
    """Return the feather distance in the grid's units, where those are shortest in the scene."""
    if not (feather := layer.recipe.feather):
        return 0
    if feather > MAX_FEATHER_PIXELS * scene.facts.ground_size:
        raise SourceError(
            f"feather = {feather:g} is {feather / scene.facts.ground_size:,.0f} pixels of "
            f"{scene.files.label}; the limit is {MAX_FEATHER_PIXELS:,}.\n"
            f"Give a shorter distance, in metres, under [layers.{layer.name}]."
        )
    west, south, east, north = shapely.from_wkb(scene.facts.footprint).bounds
    x, y = np.array([west, east, west, east]), np.array([south, south, north, north])
    shortest = ground_scales(layer.recipe.load_grid().crs, x, y).min()
    return float(f"{1.02 * feather / shortest:.3g}")


def _balances(layer: ResolvedLayer, scenes: Sequence[Scene]) -> list[Balance | None]:
    if not (file := layer.references.get("balance")):
        return [None] * len(scenes)
    entries = load_balance(file)
    return [
        entry.for_scene(scene, file.path, layer.name)
        if (entry := entries.get(scene.name))
        else None
        for scene in scenes
    ]
