"""Cut each scene's cutline and redacted area down to the tiles that they pass near."""

from collections.abc import Sequence
from functools import lru_cache

import shapely

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.redaction import Redaction
from geo_assets.raster.coverage import Coverage
from geo_assets.raster.render.clips import Clip
from geo_assets.raster.render.redacting import TileRedaction, square_side
from geo_assets.sources.scene import Scene

_KEPT = 4096


class Clipper:
    """Finds the `Clip` of a scene, given by its position in the sequence, for a top-zoom tile."""

    def __init__(self, scenes: Sequence[Scene], coverage: Coverage, layout: Layout) -> None:
        self._scenes, self._coverage, self._layout = scenes, coverage, layout
        self._whole = lru_cache(64)(self._parse)
        self.clip = lru_cache(_KEPT)(self._clip)
        """Return a scene's clip for a tile, or None if its cutline excludes nothing there."""

    def _clip(self, scene: int, tile: Tile) -> Clip | None:
        treatment = self._scenes[scene].facts.treatment
        if not (treatment and treatment.excluded):
            return None
        # A long outline is cut down to the metatile first, so that each tile costs little.
        parent = tile.ancestor(self._layout.metatile_zoom)
        if not (wider := self._whole(scene) if tile == parent else self.clip(scene, parent)):
            return None
        # `Clip.hidden` shrinks the areas, which also moves their edges along this box.
        margin = self._coverage.margin(scene) + 0.6 * treatment.reach if wider.is_own else 0
        west, south, east, north = self._coverage.grid.bounds(tile)
        box = shapely.box(west - margin, south - margin, east + margin, north + margin)
        if not (wider.excluded.intersects(box) and (excluded := polygons_of(wider.excluded & box))):
            return None
        outside = polygons_of(wider.outside & box) if wider.outside else None
        return Clip(excluded.normalize(), outside.normalize() if outside else None, wider.is_own)

    def _parse(self, scene: int) -> Clip:
        treatment = self._scenes[scene].facts.treatment
        assert treatment is not None
        excluded, outside = shapely.from_wkb([treatment.excluded, treatment.outside])
        shapely.prepare(excluded)
        return Clip(excluded, outside, treatment.has_own_cutline)


class RedactionClipper:
    """Finds the part of a scene's redacted area that affects a top-zoom tile."""

    def __init__(self, scenes: Sequence[Scene], coverage: Coverage) -> None:
        self._scenes, self._coverage = scenes, coverage
        self._whole = lru_cache(64)(self._parse)

    def clip(self, scene: int, tile: Tile) -> TileRedaction | None:
        if not (whole := self._whole(scene)):
            return None
        box = shapely.box(*self._coverage.grid.bounds(tile))
        if not (whole.area.intersects(box) and (part := polygons_of(whole.area & box))):
            return None
        square_side(self._coverage.grid, tile, whole.method)  # This refuses a size early.
        return TileRedaction(part.normalize(), whole.method)

    def _parse(self, scene: int) -> TileRedaction | None:
        treatment = self._scenes[scene].facts.treatment
        if not (treatment and treatment.redaction):
            return None
        margin = self._coverage.margin(scene) - treatment.reach
        area = shapely.from_wkb(treatment.redaction.area).buffer(
            margin, join_style="mitre", mitre_limit=1.5
        )
        shapely.prepare(area)
        return TileRedaction(area, Redaction(**treatment.redaction.method))
