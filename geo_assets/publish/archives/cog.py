"""Write the top zoom of a release as a Cloud Optimized GeoTIFF, with GDAL's driver.

The tiles go one by one into a sparse GeoTIFF, from which the driver makes the overviews and the
final file. Memory is bounded by GDAL's block cache.
"""

from collections.abc import Mapping
from itertools import tee
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from geo_assets.core.gdal import gdal_settings
from geo_assets.core.keys import Recipe
from geo_assets.core.styles import Classes, Terrain
from geo_assets.engine.kinds import raster_kind
from geo_assets.ledger.tile_store import TileStore
from geo_assets.publish.archives.area import Area, Extent
from geo_assets.publish.archives.contents import Contents
from geo_assets.publish.archives.writer import ArchiveWriter
from geo_assets.sql import run

_CACHE_BYTES = 128 << 20


def write_cog(path: Path, contents: Contents, metadata: Mapping[str, Any]) -> None:
    """Write red, green and blue with transparency. Raises OSError if GDAL cannot write."""
    release, area = contents.release, contents.area or Area()
    rows = run(
        contents.connection, "ground_of_release", layer=release.layer, release=release.number
    )
    polygons = shapely.get_parts(shapely.from_wkb([row.footprint for row in rows]))
    extent = area.extent(release, [polygon.bounds for polygon in polygons if polygon])
    options = _options(release.recipe)
    if extent.bounds:
        bounds = ",".join(map(repr, extent.bounds))
        options |= {"target_srs": area.crs, "extent": bounds, "res": extent.pixel_size}
    try:
        with gdal_settings(GDAL_CACHEMAX=_CACHE_BYTES, GDAL_PAM_ENABLED=False):
            with _create(path.with_name("tiles.tif"), contents, extent) as mosaic:
                if credit := metadata.get("attribution"):
                    mosaic.update_tags(TIFFTAG_COPYRIGHT=credit)
                _fill(mosaic, contents, extent)
            rasterio.shutil.copy(mosaic.name, path, driver="COG", **options)
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(str(error.__cause__ or error)) from error


WRITER = ArchiveWriter(write_cog, "image/tiff; application=geotiff; profile=cloud-optimized")


def _options(recipe: Recipe) -> dict[str, object]:
    """Return the driver's options. Colours that stand for classes or heights are never mixed."""
    is_coded = isinstance(recipe.style, Classes | Terrain)
    # On imagery, the default level takes twice as long and saves next to nothing.
    lossless: dict[str, object] = {"compress": "DEFLATE", "predictor": "YES", "level": 1}
    return {
        **(
            {"compress": "JPEG", "quality": recipe.quality} if recipe.format == "jpeg" else lossless
        ),
        "overview_resampling": "NEAREST" if is_coded else "AVERAGE",
        "warp_resampling": "NEAREST" if is_coded else "BILINEAR",
        "bigtiff": "IF_SAFER",
        "num_threads": "ALL_CPUS",
    }


def _create(path: Path, contents: Contents, extent: Extent) -> DatasetWriter:
    grid = contents.release.grid
    pixel = grid.pixel_size(contents.release.top_zoom)
    west, north = grid.left + extent.columns.start * pixel, grid.top - extent.rows.start * pixel
    return rasterio.open(
        path,
        "w",
        driver="GTiff",
        width=len(extent.columns),
        height=len(extent.rows),
        count=4,
        dtype="uint8",
        crs=grid.crs,
        transform=Affine(pixel, 0, west, 0, -pixel, north),
        photometric="RGB",
        alpha="YES",
        tiled=True,
        sparse_ok=True,
        compress="ZSTD",
        zstd_level=1,
        bigtiff="YES",
    )


def _fill(mosaic: DatasetWriter, contents: Contents, extent: Extent) -> None:
    """Copy each top-zoom tile that the extent touches to its place."""
    size, kind = contents.release.grid.tile_size, raster_kind()
    columns, rows = (range(span[0] // size, span[-1] // size + 1) for span in extent[:2])
    tiles, whole = (
        TileStore(contents.connection, contents.store, contents.release.layer),
        Window(0, 0, *mosaic.shape[::-1]),
    )
    listed, again = tee(contents.top_tiles(columns, rows))
    count = min(len(columns) * len(rows), contents.release.tiles)
    files = contents.read((ref for ref, _ in again), count)
    for data, (ref, has_gaps) in zip(files, listed, strict=True):
        left, top = ref.tile.x * size - extent.columns.start, ref.tile.y * size - extent.rows.start
        window = Window(left, top, size, size).intersection(whole)
        part = Window(window.col_off - left, window.row_off - top, window.width, window.height)
        rgba = kind.picture(tiles, ref, data, has_gaps=has_gaps)[part.toslices()]
        mosaic.write(rgba.transpose(2, 0, 1), window=window)
