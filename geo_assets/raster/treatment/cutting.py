"""Find the part of a layer's cutline that concerns each scene."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.project import ResolvedLayer
from geo_assets.sources.cutline import load_cutline
from geo_assets.sources.cutline_matching import match_scenes
from geo_assets.sources.scene import Scene


class Cut(NamedTuple):
    """What a cutline removes from one scene. `Treatment` describes the first two fields."""

    excluded: MultiPolygon
    outside: MultiPolygon | None
    hidden: BaseGeometry
    """The part of `excluded` in which the scene is never drawn, even to blend a seam."""
    is_own: bool


def cuts_of(
    layer: ResolvedLayer, scenes: Sequence[Scene], reaches: Sequence[float]
) -> list[Cut | None]:
    """Return each scene's cut, or None for a scene that is drawn whole."""
    if not (file := layer.references.get("cutline")):
        return [None] * len(scenes)
    grid, column = layer.recipe.load_grid(), layer.settings.cutline_column
    cutline, world = load_cutline(file, grid, column), shapely.box(*grid.matrices.bounds)
    matches = match_scenes(cutline.polygons, (scene.name for scene in scenes)) if column else {}

    @cache
    def area_of(*values: str) -> BaseGeometry:
        areas = [cutline.polygons[value] for value in values] or [cutline.area]
        shapely.prepare(area := shapely.union_all(areas) if areas[1:] else areas[0])
        return area

    def cut(scene: Scene, reach: float) -> Cut | None:
        if column and scene.name not in matches:
            return None
        area, whole = area_of(*matches.get(scene.name, ())), shapely.from_wkb(scene.facts.footprint)
        # A tile's pixel may stick out of the scene. The cutline must reach its centre too.
        margin = reach + 4 * scene.facts.largest_pixel + math.sqrt(whole.area) / 10
        near = whole.buffer(margin, join_style="mitre") & world
        if area.covers(whole if column else near):
            return None
        if not (excluded := polygons_of(near - area)):
            return None
        if not (column and reach):
            return Cut(excluded, None, excluded, bool(column))
        outside = polygons_of(near - cutline.area)
        return Cut(excluded, outside, excluded.buffer(-0.55 * reach) | outside, True)

    return [cut(scene, reach) for scene, reach in zip(scenes, reaches, strict=True)]
