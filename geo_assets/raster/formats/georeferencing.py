"""Read a scene's position and CRS, from the file itself or from a world file, .tab or .prj."""

from uuid import uuid4

import numpy as np
from affine import Affine
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.io import DatasetReader, MemoryFile

from geo_assets.core.geometry.georeference import ControlPoint, Georeference, polynomial_through
from geo_assets.core.geometry.lonlat import LONLAT, is_on_earth, period_of
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.netcdf import is_in_degrees, is_netcdf
from geo_assets.raster.formats.netcdf_conventions import in_crs_units
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.sources.file_names import is_world_file, sidecar_role
from geo_assets.sources.scene_errors import UnusableScene


def georeference_of(opened: OpenScene, layer: ResolvedLayer) -> Georeference:
    """Return where the scene lies. Raise UnusableScene if it cannot be placed on the Earth."""
    dataset = opened.finest()
    transform, crs, table = dataset.transform, dataset.crs, f"[layers.{layer.name}]"
    if transform.is_identity:
        transform, beside = _from_sidecars(opened)
        crs = crs or beside
    points = []
    if transform.is_identity or transform.is_degenerate:
        transform, (points, crs) = Affine.identity(), dataset.gcps
        if not points:
            raise _unplaced(dataset, table)
    text = crs.to_wkt(version="WKT2_2019") if crs else None
    if not crs and is_netcdf(opened.files.rasters[0].name) and is_in_degrees(dataset):
        text = CRS(LONLAT).to_wkt()
    if text is None or (not is_on_earth(text) and layer.settings.crs):
        text = _declared_crs(opened, layer, table)
    if not is_on_earth(text):
        raise UnusableScene(
            f"is in {CRS(text).name}, which cannot be placed on the Earth.\n"
            f'Set crs = "EPSG:…" under {table} to its true coordinate system, or exclude it.'
        )
    transform = in_crs_units(transform, dataset.tags(), text)
    return Georeference(text, transform, dataset.width, dataset.height, _checked(points, text))


def _unplaced(dataset: DatasetReader, table: str) -> UnusableScene:
    if dataset.driver == "netCDF" and dataset.tags(ns="GEOLOCATION"):
        return UnusableScene(
            "has coordinates that are not evenly spaced.\nPut it on a regular grid, as "
            f"`cdo remapbil` or `gdalwarp` does, or add it to exclude under {table}."
        )
    if dataset.rpcs or dataset.tags(ns="GEOLOCATION"):
        return UnusableScene(
            "is placed by RPCs or by arrays of coordinates, which is not supported.\n"
            f"Rectify it with `gdalwarp`, or add it to exclude under {table}."
        )
    return UnusableScene(
        f"has no georeferencing.\nPut its world file beside it, or add it to exclude under {table}."
    )


def _checked(points: list[GroundControlPoint], crs: str) -> tuple[ControlPoint, ...]:
    """Validate ground control points. If they cross the antimeridian, let x run on past it."""
    if not points:
        return ()
    table = np.array([(point.col, point.row, point.x, point.y) for point in points])
    if period := period_of(crs):
        near = table[:, 2] - period * np.rint((table[:, 2] - table[0, 2]) / period)
        if 0 < np.ptp(near) < period / 4:  # Otherwise the points really span the world.
            table[:, 2] = near
    if not np.isfinite(table).all() or any(
        np.linalg.matrix_rank(pairs - pairs[0]) < 2 for pairs in (table[:, :2], table[:, 2:])
    ):
        raise UnusableScene(
            "has control points that do not span an area.\n"
            "Give it three or more that are not on one line, or exclude it."
        )
    checked = tuple(map(tuple, table.tolist()))
    try:
        polynomial_through(checked).close()
    except (CPLE_BaseError, ValueError):
        raise UnusableScene(
            "has control points to which no curved surface can be fitted.\n"
            "Add points on a third row and column, or rectify it with `gdalwarp -order 1`."
        ) from None
    return checked


def _from_sidecars(opened: OpenScene) -> tuple[Affine, CRS | None]:
    """Read the transform from a world file or a .tab file.

    GDAL cannot read these through rasterio's opener. So the file is copied into memory beside a
    dummy raster, which GDAL then opens.
    """
    roles = {sidecar_role(file.name): file for file in opened.files.sidecars}
    for role in sorted(roles, key=lambda role: (role != ".tab", role == ".wld")):
        if role == ".tab" or is_world_file(roles[role].name):
            text = opened.read(roles[role]).removeprefix(b"\xef\xbb\xbf")
            name, folder = "a.tab" if role == ".tab" else "a.wld", uuid4().hex
            with MemoryFile(text, folder, name), MemoryFile(None, folder, "a.tif") as stand_in:
                stand_in.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8").close()
                with stand_in.open() as placed:
                    if not placed.transform.is_identity:
                        return placed.transform, placed.crs
    return Affine.identity(), None


def _from_arc_info(text: str) -> str | None:
    """Convert an old Arc/Info .prj file to WKT. GDAL reads those only beside an ASCII grid."""
    if not text.lstrip().lower().startswith("projection"):
        return None
    grid, folder = b"ncols 1\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n0\n", uuid4().hex
    with (
        MemoryFile(text.encode(), folder, "a.prj"),
        MemoryFile(grid, folder, "a.asc") as stand_in,
        stand_in.open() as placed,
    ):
        return str(placed.crs.to_wkt()) if placed.crs else None


def _declared_crs(opened: OpenScene, layer: ResolvedLayer, table: str) -> str:
    """Return the CRS from a .prj sidecar, or else from the layer's `crs` setting."""
    for sidecar in opened.files.sidecars:
        if sidecar_role(sidecar.name) == ".prj":  # GDAL does not look for one beside an image.
            text = opened.read(sidecar).decode("utf-8-sig", errors="replace")
            try:
                return CRS(_from_arc_info(text) or text).to_wkt()
            except ProjError:
                raise UnusableScene(
                    f"has a {sidecar.name} that holds no coordinate system.\n"
                    f'Save it as WKT in UTF-8, or remove it and set crs = "EPSG:…" under {table}.'
                ) from None
    if layer.settings.crs is None:
        stem = opened.files.rasters[0].name.rpartition(".")[0]
        raise UnusableScene(
            "has no coordinate system.\n"
            f'Add {stem}.prj beside it, or set crs = "EPSG:…" under {table}.'
        )
    return CRS(layer.settings.crs).to_wkt()
