"""Choose the part of a release that a GeoTIFF holds, and the pixels that it has."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import ProjectError
from geo_assets.core.geometry.lonlat import LONLAT, is_geographic, transformer
from geo_assets.core.grid import Bounds, Grid
from geo_assets.ledger.releases import Release

MAX_PIXELS = 50_000_000_000
"""The most pixels in one GeoTIFF, counting the transparent ones."""
_WARP_MARGIN = 4


class Extent(NamedTuple):
    """Where a GeoTIFF lies."""

    columns: range
    rows: range
    """The pixels to read, counted over the whole grid at the top zoom."""
    bounds: Bounds | None = None
    """The bounds in the other CRS, if one was asked for."""
    pixel_size: float | None = None


@dataclass(frozen=True, slots=True)
class Area:
    """The options `--bbox` and `--crs` of an export."""

    bbox: Bounds | None = None
    """The box in degrees. If its numbers cannot be degrees, it is in `crs`."""
    crs: str | None = None

    def __post_init__(self) -> None:
        if not self.bbox:
            return
        west, south, east, north = self.bbox
        is_box = all(map(math.isfinite, self.bbox)) and west < east and south < north
        if not (is_box and (self._box_crs == LONLAT or (self.crs and not is_geographic(self.crs)))):
            raise ProjectError(
                f"{','.join(f'{side:.10g}' for side in self.bbox)} describes no box on Earth.\n"
                "Give WEST,SOUTH,EAST,NORTH in degrees, or in the units of --crs."
            )

    @property
    def parameters(self) -> dict[str, object]:
        """The options that were given, as the lineage records them."""
        given = {"bbox": self.bbox and list(self.bbox), "crs": self.crs}
        return {name: value for name, value in given.items() if value}

    def within(self, ground: BaseGeometry) -> BaseGeometry:
        """Return the part of an area in longitude and latitude that lies in the box."""
        return (
            ground & shapely.box(*_moved(self.bbox, self._box_crs, LONLAT)) if self.bbox else ground
        )

    def extent(self, release: Release, parts: Sequence[Bounds]) -> Extent:
        """Return the GeoTIFF's extent, given the bounds of each of the scenes' polygons.

        Raises:
            ProjectError: If the box misses the scenes, the CRS does not cover them, or the GeoTIFF
                would be too large.
        """
        grid, pixel = release.grid, release.grid.pixel_size(release.top_zoom)
        wanted = covered = _total(parts)
        if self.bbox:
            wanted = _shared(covered, _moved(self.bbox, self._box_crs, grid.crs), release)
        if not self.crs:
            step = 1 if self.bbox else grid.tile_size
            return _checked(Extent(*_pixels_over(wanted, grid, pixel, step)), release)
        # Each polygon is moved alone, because those beside the antimeridian are far apart.
        inside = [
            box.bounds for part in parts if (box := shapely.box(*part) & shapely.box(*wanted))
        ] or [wanted]
        bounds = _total([_moved(part, grid.crs, self.crs) for part in inside])
        if self.bbox:
            bounds = _shared(bounds, _moved(self.bbox, self._box_crs, self.crs), release)
        size = _pixel_size(inside[0], pixel, grid.crs, self.crs)
        if not (all(map(math.isfinite, (*bounds, size))) and size and bounds[0] < bounds[2]):
            raise ProjectError(
                f"{release.layer} cannot be drawn in {self.crs[:100]}, which does not cover it in "
                "one piece.\nChoose another --crs, or a part of the layer with --bbox."
            )
        west, south = (size * math.floor(side / size) for side in bounds[:2])
        east, north = (size * math.ceil(side / size) for side in bounds[2:])
        _check_size((east - west) / size, (north - south) / size, release)
        read = _moved((west, south, east, north), self.crs, grid.crs) if self.bbox else covered
        near = _shared(covered, _grown(read, _WARP_MARGIN * pixel), release)
        pixels = _pixels_over(near, grid, pixel, grid.tile_size)
        return _checked(Extent(*pixels, (west, south, east, north), size), release)

    @property
    def _box_crs(self) -> str:
        assert self.bbox is not None
        limits = zip(self.bbox, (180, 90, 180, 90), strict=True)
        return LONLAT if all(abs(side) <= limit for side, limit in limits) else self.crs or ""


def _moved(bounds: Bounds, source: str, target: str) -> Bounds:
    return transformer(source, target).transform_bounds(*bounds)


def _total(parts: Sequence[Bounds]) -> Bounds:
    west, south, east, north = zip(*parts, strict=True)
    return min(west), min(south), max(east), max(north)


def _grown(bounds: Bounds, margin: float) -> Bounds:
    west, south, east, north = bounds
    return west - margin, south - margin, east + margin, north + margin


def _shared(first: Bounds, second: Bounds, release: Release) -> Bounds:
    west, south = map(max, first[:2], second[:2])
    east, north = map(min, first[2:], second[2:])
    if not (west < east and south < north):
        raise ProjectError(
            f"No part of {release.layer} lies in the box.\n"
            "Give WEST,SOUTH,EAST,NORTH, with the longitudes or eastings first."
        )
    return west, south, east, north


def _pixels_over(bounds: Bounds, grid: Grid, pixel: float, step: int) -> tuple[range, range]:
    """Return the columns and rows that cover the bounds, in multiples of `step`."""
    west, south, east, north = bounds

    def covering(near: float, far: float) -> range:
        first = max(math.floor((near / pixel + 0.01) / step), 0)
        return range(step * first, step * max(math.ceil((far / pixel - 0.01) / step), first + 1))

    return covering(west - grid.left, east - grid.left), covering(
        grid.top - north, grid.top - south
    )


def _pixel_size(bounds: Bounds, pixel: float, source: str, target: str) -> float:
    """Return the short side of the middle pixel in another CRS, to three digits."""
    x, y = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
    steps = ((0, 0), (pixel, 0), (0, pixel))
    here, *beside = (transformer(source, target).transform(x + dx, y + dy) for dx, dy in steps)
    return float(f"{min(math.dist(here, point) for point in beside):.3g}")


def _checked(extent: Extent, release: Release) -> Extent:
    _check_size(len(extent.columns), len(extent.rows), release)
    return extent


def _check_size(width: float, height: float, release: Release) -> None:
    if width * height > MAX_PIXELS or max(width, height) >= 2**31:
        raise ProjectError(
            f"A GeoTIFF of {release.layer} would have {width:,.0f} × {height:,.0f} pixels; the "
            f"limit is {MAX_PIXELS:,}.\nWrite it in parts, with `geo-assets export --bbox`."
        )
