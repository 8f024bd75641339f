"""Opening a scene to learn what it is and where, or to refuse it."""

import warnings
from functools import cache

import rasterio
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from geo_assets.errors import ProjectError, SourceError
from geo_assets.grid import load_grid
from geo_assets.keys import Recipe
from geo_assets.sources.bands import choose_bands
from geo_assets.sources.footprint import Georeference, on_grid, period_of
from geo_assets.sources.scene import Raster, SceneFiles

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

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # We refuse those ourselves.


def inspect_scene(files: SceneFiles, recipe: Recipe, layer: str) -> Raster:
    """Raises SourceError with the scene's path, the cause and the remedy."""
    try:
        with rasterio.open(files.path) as dataset:
            return _describe(dataset, files, recipe, f"[layers.{layer}]")
    except RasterioError as error:
        cause = "it is empty" if not files.path.stat().st_size else error.__cause__ or error
        raise SourceError(
            f"{files.path} cannot be read as a raster: {str(cause).rstrip('.')}.\n"
            f"Deliver it again, or add it to exclude under [layers.{layer}]."
        ) from error
    except SourceError as error:
        raise SourceError(f"{files.path} {error}") from None


def _describe(dataset: DatasetReader, files: SceneFiles, recipe: Recipe, table: str) -> Raster:
    _refuse_unsupported(dataset, table)
    bands = choose_bands(dataset, recipe, table)
    crs = _crs_of(dataset, files, recipe, table)
    grid = load_grid(recipe.grid, recipe.tile_size)
    place = Georeference(crs, dataset.transform, dataset.width, dataset.height)
    try:
        extent, sizes = place.extent(), place.pixel_sizes(grid)
    except ProjError:
        raise SourceError(
            f"is in {CRS(crs).name}, which cannot be placed on the Earth.\n"
            "Give it its true coordinate system with `gdal_edit -a_srs`, or exclude it."
        ) from None
    if extent.is_empty or not sizes:
        raise SourceError(
            f"has coordinates that lie off the Earth in {CRS(crs).name}.\n"
            f"Correct its coordinate system, in the file or with crs under {table}."
        )
    footprint = on_grid(extent, grid)
    if footprint.is_empty:
        raise SourceError(f"lies wholly outside {grid.name}.\nAdd it to exclude under {table}.")
    return Raster(
        media_type=MEDIA_TYPES[dataset.driver],
        width=dataset.width,
        height=dataset.height,
        crs=crs,
        srid=_srid(crs),
        transform=tuple(dataset.transform[:6]),
        period=period_of(crs),
        bands=bands,
        # Simplified by a small fraction of a pixel, which leaves most with four corners.
        extent=extent.simplify(extent.length / (dataset.width + dataset.height) / 200).wkb_hex,
        footprint=footprint.simplify(sizes[0] / 50).wkb_hex,
        pixel_size=sizes[0],
        largest_pixel=sizes[1],
    )


def _refuse_unsupported(dataset: DatasetReader, table: str) -> None:
    if dataset.driver not in MEDIA_TYPES:
        raise SourceError(
            f"is in the {dataset.driver} format, which is not supported.\n"
            f"Convert it to GeoTIFF with `gdal_translate`, or add it to exclude under {table}."
        )
    if not dataset.transform.is_identity and not dataset.transform.is_degenerate:
        return
    if dataset.gcps[0] or dataset.rpcs:
        raise SourceError(
            "is placed by control points or RPCs, which is not supported.\n"
            f"Rectify it with `gdalwarp`, or add it to exclude under {table}."
        )
    raise SourceError(
        f"has no georeferencing.\nPut its world file beside it, or add it to exclude under {table}."
    )


def _crs_of(dataset: DatasetReader, files: SceneFiles, recipe: Recipe, table: str) -> str:
    if dataset.crs:
        return str(dataset.crs.to_wkt(version="WKT2_2019"))
    for sidecar in files.sidecars:
        if sidecar.suffix.lower() == ".prj":  # GDAL does not look for one beside an image.
            try:
                return CRS(sidecar.read_text(encoding="utf-8-sig", errors="replace")).to_wkt()
            except ProjError:
                raise SourceError(
                    f"has a {sidecar.name} that holds no coordinate system.\n"
                    f'Save it as WKT in UTF-8, or remove it and set crs = "EPSG:…" under {table}.'
                ) from None
    if recipe.crs is None:
        raise SourceError(
            "has no coordinate system.\n"
            f'Add {files.path.stem}.prj beside it, or set crs = "EPSG:…" under {table}.'
        )
    try:
        return CRS(recipe.crs).to_wkt()
    except ProjError:
        raise ProjectError(
            f"crs = {recipe.crs!r} under {table} is not a coordinate system.\n"
            'Give a code such as "EPSG:32633", or WKT.'
        ) from None


@cache
def _srid(crs: str) -> int | None:
    return CRS(crs).to_epsg()
