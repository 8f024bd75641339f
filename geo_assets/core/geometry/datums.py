"""Describe datum transformations, which depend on the datum grids that are installed."""

import warnings
from functools import cache

from pyproj import CRS, Transformer
from pyproj.datadir import get_user_data_dir  # type: ignore[attr-defined]
from pyproj.exceptions import ProjError
from pyproj.transformer import AreaOfInterest, TransformerGroup

from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.core.grid import Bounds
from geo_assets.core.keys import canonical_json, sha256


@cache
def transformation_digest(crs: str, grid_crs: str) -> str | None:
    """Hash the datum transformations that PROJ may use between a CRS, degrees and a tile grid.

    PROJ chooses among them point by point, so all count. Returns None if none moves a point.
    """
    pairs = {(crs, grid_crs), (crs, LONLAT), (grid_crs, LONLAT)}
    shifts = sorted({shift for pair in pairs for shift in _shifts(*map(_geodetic, pair))})
    return sha256(canonical_json(shifts)).hex()[:32] if shifts else None


def describe_accuracy(crs: str, bounds: Bounds) -> str | None:
    """Say how accurately a CRS is placed within the bounds, if a datum grid would do better."""
    group = _group(_geodetic(crs), LONLAT, AreaOfInterest(*bounds))
    if group is None or not group.transformers:
        return None
    used = group.transformers[0]
    accuracy = used.accuracy if used.accuracy >= 0 else float("inf")
    better = [
        operation
        for operation in group.unavailable_operations
        if 0 <= operation.accuracy < accuracy and _is_rough(used)
    ]
    if not better:
        return None
    now = f"about {used.accuracy:g} m" if used.accuracy >= 0 else "an unknown accuracy"
    missing = [grid for grid in better[0].grids if not grid.available]
    commands = " and ".join(f"`pyproj sync --file {grid.short_name}`" for grid in missing)
    remedy = (
        f"Run {commands}"
        if all(grid.url for grid in missing)
        else "Obtain " + ", ".join(grid.short_name for grid in missing)
    )
    return (
        f"{CRS(_geodetic(crs)).name} is placed to {now}, because a datum grid is not installed. "
        f"With it that would be {better[0].accuracy:g} m.\n{remedy}, which belongs in "
        f"{get_user_data_dir()}, on every machine that builds. The next build then "
        "renders the affected tiles again."
    )


def _is_rough(used: Transformer) -> bool:
    """Return whether a grid is worth mentioning. For NAD83 or ETRS89 it gains too little."""
    return used.accuracy < 0 or not _is_null(used) or used.accuracy > 4


def _is_null(transformer: Transformer) -> bool:
    return transformer.definition.startswith("proj=noop")


@cache
def _geodetic(crs: str) -> str:
    system = CRS(crs)
    return (system.geodetic_crs or system).to_2d().to_wkt()


@cache
def _shifts(source: str, target: str) -> list[str]:
    """Return the PROJ definitions of the available transformations that move points."""
    group = None if CRS(source).equals(target, ignore_axis_order=True) else _group(source, target)
    return (
        [found.definition for found in group.transformers if not _is_null(found)] if group else []
    )


def _group(source: str, target: str, area: AreaOfInterest | None = None) -> TransformerGroup | None:
    with warnings.catch_warnings(action="ignore"):  # It warns that a better one lacks its grid.
        try:
            return TransformerGroup(source, target, always_xy=True, area_of_interest=area)
        except ProjError:
            return None
