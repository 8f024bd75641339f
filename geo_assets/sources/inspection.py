"""Opening a scene to learn what it is and where, or to refuse it."""

import re
from contextlib import closing
from dataclasses import replace
from functools import cache

from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader

from geo_assets.errors import SourceError
from geo_assets.grid import load_grid
from geo_assets.locations import shown
from geo_assets.project import Layer
from geo_assets.sources.acquisition import time_in_tags
from geo_assets.sources.bands import Unusable, choose_bands, split_alpha
from geo_assets.sources.footprint import on_grid, period_of
from geo_assets.sources.opening import OpenScene, read_sidecar
from geo_assets.sources.origins.names import sidecar_role
from geo_assets.sources.placing import georeference_of
from geo_assets.sources.scene import Bands, Raster, SceneFiles

# Each of these holds its pixels in the files that the digest covers.
MEDIA_TYPES = {
    "GTiff": "image/tiff; application=geotiff",
    "JP2OpenJPEG": "image/jp2",
    "JPEG": "image/jpeg",
    "PNG": "image/png",
    "WEBP": "image/webp",
    "BMP": "image/bmp",
    "GIF": "image/gif",
    "HFA": "application/x-erdas-hfa",
    "EHdr": "application/octet-stream",
    "ENVI": "application/octet-stream",
}
_WHOLE_PAM = re.compile(rb"</PAMDataset>|<PAMDataset\s*/>")
_GDAL_PATH = re.compile(r"/vsiriopener\w+/\d+/")


def inspect_scene(files: SceneFiles, layer: Layer) -> Raster:
    """Raises SourceError with the scene's location, the cause and the remedy."""
    with closing(OpenScene(files, layer.s3)) as opened, opened.checked():
        rasters = [_inspect_file(opened, files, at, layer) for at in range(len(files.rasters))]
    return _stacked(rasters, files, layer) if rasters[1:] else rasters[0]


def _inspect_file(opened: OpenScene, files: SceneFiles, index: int, layer: Layer) -> Raster:
    file, table = files.rasters[index], f"[layers.{layer.name}]"
    try:
        return _describe(opened.dataset(index), files, layer, table)
    except RasterioError as error:
        if "netCDF" in str(error):
            raise SourceError(f"{shown(file.location)} {_unsupported('NetCDF', table)}") from None
        cause = _GDAL_PATH.sub("", str(error.__cause__ or error)) if file.size else "it is empty"
        raise SourceError(
            f"{shown(file.location)} cannot be read as a raster: {cause.rstrip('.')}.\n"
            f"Deliver it again, or add it to exclude under {table}."
        ) from error
    except Unusable as error:
        raise SourceError(f"{shown(file.location)} {error}") from None


def _stacked(rasters: list[Raster], files: SceneFiles, layer: Layer) -> Raster:
    """From one file for each band."""
    first = rasters[0]
    for raster, file in zip(rasters, files.rasters, strict=True):
        if raster.bands.colour != (1,) or raster.bands.alpha:
            fault = "has more than one band"
        elif _pixels(raster) != _pixels(first):
            fault = f"does not lie on the same pixels as {files.rasters[0].name}"
        else:
            continue
        raise SourceError(
            f"{shown(file.location)} {fault}, so it cannot be a band of {files.name}.\n"
            f"Correct asset under [layers.{layer.name}], or exclude the item."
        )
    colour, alpha = split_alpha(tuple(range(1, len(rasters) + 1)))
    nodata = tuple(value for band in colour for value in rasters[band - 1].bands.nodata or ())
    complete = nodata if len(nodata) == len(colour) else None
    return replace(first, bands=Bands(colour, alpha, complete, first.bands.masked))


def _pixels(raster: Raster) -> object:
    return raster.crs, raster.transform, raster.width, raster.height


def _describe(dataset: DatasetReader, files: SceneFiles, layer: Layer, table: str) -> Raster:
    recipe = layer.recipe
    if dataset.driver not in MEDIA_TYPES:
        raise Unusable(_unsupported(dataset.driver, table))
    bands = choose_bands(dataset, recipe, table)
    _refuse_damaged(dataset, bands, files, layer)
    place = georeference_of(dataset, files, layer)
    crs, grid = place.crs, load_grid(recipe.grid, recipe.tile_size)
    try:
        extent, sizes = place.extent(), place.pixel_sizes(grid)
    except ProjError:
        raise Unusable(
            f"is in {CRS(crs).name}, which cannot be placed on the Earth.\n"
            "Give it its true coordinate system with `gdal_edit -a_srs`, or exclude it."
        ) from None
    if extent.is_empty or not sizes:
        raise Unusable(
            f"has coordinates that lie off the Earth in {CRS(crs).name}.\n"
            f"Correct its coordinate system, in the file or with crs under {table}."
        )
    footprint = on_grid(extent, grid)
    if footprint.is_empty:
        raise Unusable(f"lies wholly outside {grid.name}.\nAdd it to exclude under {table}.")
    return Raster(
        media_type=MEDIA_TYPES[dataset.driver],
        width=dataset.width,
        height=dataset.height,
        crs=crs,
        srid=_srid(crs),
        transform=tuple(place.transform[:6]),
        period=period_of(crs),
        bands=bands,
        # Simplified by a small fraction of a pixel, which leaves most with four corners.
        extent=extent.simplify(extent.length / (dataset.width + dataset.height) / 200).wkb_hex,
        footprint=footprint.simplify(sizes[0] / 50).wkb_hex,
        pixel_size=sizes[0],
        largest_pixel=sizes[1],
        acquired=acquired.isoformat() if (acquired := time_in_tags(dataset)) else None,
    )


def _unsupported(kind: str, table: str) -> str:
    return (
        f"is in the {kind} format, which is not supported.\n"
        f"Convert it to GeoTIFF with `gdal_translate`, or add it to exclude under {table}."
    )


def _refuse_damaged(dataset: DatasetReader, bands: Bands, files: SceneFiles, layer: Layer) -> None:
    """For the damage that GDAL passes over in silence."""
    for file in files.sidecars:
        role = sidecar_role(file.name)
        whole = role != ".aux.xml" or _WHOLE_PAM.search(read_sidecar(files, file, layer.s3))
        if not whole or (role == ".msk" and not bands.masked):
            raise Unusable(f"has a {file.name} that is damaged.\nDeliver it again, or remove it.")
    if (
        dataset.driver == "ENVI"
        and (header := dataset.tags(ns="ENVI")).get("file_compression") != "1"
    ):
        size = int(header.get("header_offset", 0)) + dataset.count * dataset.width * dataset.height
        if min(file.size for file in files.rasters) < size:
            raise Unusable("is cut short.\nDeliver it again, or exclude it.")


@cache
def _srid(crs: str) -> int | None:
    return CRS(crs).to_epsg()
