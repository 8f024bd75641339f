"""Open a scene to record its bands, size and footprint, or to refuse it."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import RasterioError

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.geometry.footprint import on_grid
from geo_assets.core.geometry.lonlat import LONLAT, polygons_of
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import shown
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.alignment import can_align, overlaps
from geo_assets.raster.formats.alpha import judge_opacity
from geo_assets.raster.formats.bands import check_stretch, choose_bands, quality_band, split_alpha
from geo_assets.raster.formats.decoders import codecs_of, decoder_digests
from geo_assets.raster.formats.georeferencing import georeference_of
from geo_assets.raster.formats.opening import OpenScene, reading_settings
from geo_assets.raster.formats.validation import (
    MEDIA_TYPES,
    check_companions,
    check_format,
    driver_of,
    missing_support,
)
from geo_assets.sources.acquisition import time_in_tags
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.scene_errors import MeasurementNeeded, MissingSetting, UnusableScene
from geo_assets.sources.scene_info import Bands, Depth, RasterInfo

_GDAL_PATH = re.compile(r"/vsiriopener\w+/\d+/")


def inspect_scene(files: SceneFiles, layer: ResolvedLayer) -> RasterInfo:
    """Inspect one scene. Raise SourceError with its location, the cause and the remedy."""
    with examining(files, layer) as opened:
        bands = bands_of(opened, layer.recipe, layer)
        with _naming_file(files.rasters[0], layer):
            check_companions(opened, masked=bands.masked)
            return _describe(opened, bands, layer)


@contextmanager
def examining(files: SceneFiles, layer: ResolvedLayer) -> Iterator[OpenScene]:
    """Open a scene for inspection, and check afterwards that its files did not change."""
    opened = OpenScene(files, layer.s3, layer.settings.variable, layer.recipe.bands)
    with reading_settings(), closing(opened), opened.checked():
        yield opened


def bands_of(opened: OpenScene, recipe: Recipe, layer: ResolvedLayer) -> Bands:
    """Decide how to read the scene's bands under a recipe, or raise SourceError."""
    rasters, table = opened.listed.rasters, f"[layers.{layer.name}]"
    asset_mask = recipe.mask if recipe.mask and recipe.mask.asset else None
    data_files = len(rasters) - bool(asset_mask)
    is_stacked = data_files > 1 or bool(opened.listed.assets)
    per_file = list[Bands]()
    for index, listed in enumerate(rasters):
        with _naming_file(listed, layer):
            check_format(opened.dataset(index), opened.files.rasters[index])
    for index, listed in enumerate(rasters):
        with _naming_file(listed, layer):
            if rasters[1:] or is_stacked or recipe.mask:
                _check_part(opened, index, layer, is_band=is_stacked and index < data_files)
            if index == data_files and asset_mask:
                quality = index, quality_band(opened.dataset(index), asset_mask, table)
                per_file = [replace(bands, quality=quality) for bands in per_file]
                continue
            dataset, file = opened.dataset(index), opened.files.rasters[index]
            per_file.append(
                choose_bands(
                    dataset, file, recipe, layer, lambda: _crs_of(opened, layer), is_band=is_stacked
                )
            )
    bands = _stacked(opened, per_file, recipe) if is_stacked else per_file[0]
    if recipe.expression:
        depth = bands.depth if recipe.expression_ranks else "real"
        bands = replace(bands, expression=recipe.expression, depth=depth)
    with _naming_file(rasters[0], layer):
        check_stretch(recipe.style, bands, table)
    return bands


def _crs_of(opened: OpenScene, layer: ResolvedLayer) -> str:
    try:
        return georeference_of(opened, layer).crs
    except UnusableScene:  # The scene is refused later. Its values can be sampled meanwhile.
        return LONLAT


@contextmanager
def _naming_file(file: SourceFile, layer: ResolvedLayer) -> Iterator[None]:
    """Turn an error from reading the file into a SourceError that names the file."""
    try:
        yield
    except RasterioError as error:
        if cause := missing_support(file, error):
            raise SourceError(f"{shown(file.location)} {cause}") from None
        cause = _GDAL_PATH.sub("", str(error.__cause__ or error)) if file.size else "it is empty"
        raise SourceError(
            f"{shown(file.location)} cannot be read as a raster: {cause.rstrip('.')}.\n"
            f"Deliver it again, or add it to exclude under [layers.{layer.name}]."
        ) from error
    except UnusableScene as error:
        kind = MeasurementNeeded if isinstance(error, MissingSetting) else SourceError
        raise kind(f"{shown(file.location)} {error}") from None


def _check_part(opened: OpenScene, index: int, layer: ResolvedLayer, *, is_band: bool) -> None:
    """Raise UnusableScene if one of a scene's files does not fit the others or the mask."""
    dataset, mask, table = opened.dataset(index), layer.settings.mask, f"[layers.{layer.name}]"
    if mask and bool(mask.asset) != bool(opened.listed.item) and (mask.asset or is_band):
        remedy = "mask.band, because only a STAC item has assets" if mask.asset else "mask.asset"
        raise UnusableScene(f"does not hold the mask.\nUse {remedy}, under {table}.")
    if is_band and dataset.count > 1:
        fault = "has more than one band"
    elif not can_align(dataset, opened.finest()):
        fault = "has another coordinate system or orientation than the other assets"
    elif not overlaps(dataset, opened.finest()):
        fault = "does not overlap the other assets"
    else:
        return
    raise UnusableScene(
        f"{fault}, so it cannot be a band of {opened.files.name}.\n"
        f"Correct asset under {table}, or exclude the item."
    )


def _stacked(opened: OpenScene, per_file: list[Bands], recipe: Recipe) -> Bands:
    """Combine the band descriptions of a scene that has one file for each band."""
    numbers = tuple(range(1, len(per_file) + 1))
    colour, alpha = (numbers, None) if recipe.expression else split_alpha(numbers, recipe.style)
    used = per_file[: len(colour)]
    nodata = tuple(value for band in used for value in band.nodata or ())
    return replace(
        used[0],
        colour=colour,
        dtype=np.result_type(*(band.dtype for band in used)).name,
        depth=max((band.depth for band in used), key=get_args(Depth).index),
        scales=tuple(band.scales[0] for band in used),
        offsets=tuple(band.offsets[0] for band in used),
        palette=False,
        alpha=alpha,
        opaque=judge_opacity(opened.dataset(alpha - 1), 1).opaque if alpha else 255,
        nodata=nodata if len(nodata) == len(colour) else None,
    )


def _describe(opened: OpenScene, bands: Bands, layer: ResolvedLayer) -> RasterInfo:
    dataset, table = opened.finest(), f"[layers.{layer.name}]"
    place, grid = georeference_of(opened, layer), layer.recipe.load_grid()
    try:
        extent = place.extent()
    except ProjError:
        raise UnusableScene(
            f"is in {CRS(place.crs).name}, which cannot be placed on the Earth.\n"
            "Give it its true coordinate system with `gdal_edit -a_srs`, or exclude it."
        ) from None
    if extent.is_empty:
        raise UnusableScene(
            f"has coordinates that lie off the Earth in {CRS(place.crs).name}.\n"
            f"Correct its coordinate system in the file or, if it has none, crs under {table}."
        )
    footprint = on_grid(extent, grid)
    if footprint.is_empty or not (sizes := place.pixel_sizes(grid, footprint)):
        raise UnusableScene(f"lies wholly outside {grid.name}.\nAdd it to exclude under {table}.")
    footprint = polygons_of(footprint.simplify(sizes[0] / 50))
    driver, crs = driver_of(opened.dataset(), opened.files.rasters[0]), _shortest(place.crs)
    return RasterInfo(
        media_type=MEDIA_TYPES[driver],
        width=dataset.width,
        height=dataset.height,
        crs=crs,
        srid=_srid(place.crs),
        transform=tuple(place.transform[:6]),
        control_points=place.control_points,
        striped=dataset.block_shapes[0][1] == dataset.width,
        bands=bands,
        # Simplifying by a small fraction of a pixel leaves most extents with four corners.
        extent=extent.simplify(extent.length / (dataset.width + dataset.height) / 200).wkb_hex,
        footprint=footprint.wkb_hex,
        pixel_size=sizes[0],
        largest_pixel=sizes[1],
        ground_size=place.ground_size(),
        acquired=acquired.isoformat() if (acquired := time_in_tags(dataset)) else None,
        transformation=transformation_digest(crs, grid.crs),
        cloud_cover=opened.listed.cloud_cover,
        decoders=decoder_digests(codecs_of(opened)),
    )


@cache
def _srid(crs: str) -> int | None:
    return CRS(crs).to_epsg()


@cache
def _shortest(crs: str) -> str:
    """Return the CRS's EPSG code if that defines it fully, because WKT is much longer to store."""
    code = f"EPSG:{_srid(crs)}"
    named = crs.endswith(f'ID["EPSG",{_srid(crs)}]]')
    return code if named and CRS(crs).equals(code) else crs
