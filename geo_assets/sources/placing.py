"""Where a scene says it lies: in the raster itself, or in a world file, `.tab` or `.prj`."""

import warnings
from uuid import uuid4

from affine import Affine
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile

from geo_assets.errors import ProjectError
from geo_assets.project import Layer
from geo_assets.sources.bands import Unusable
from geo_assets.sources.footprint import Georeference
from geo_assets.sources.opening import read_sidecar
from geo_assets.sources.origins.names import sidecar_role
from geo_assets.sources.scene import SceneFiles

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # We refuse those ourselves.


def check_crs_setting(layer: Layer) -> None:
    try:
        if layer.settings.crs is not None:
            CRS(layer.settings.crs)
    except ProjError:
        raise ProjectError(
            f"layers.{layer.name}.crs cannot be {layer.settings.crs!r}.\n"
            'Give a code such as "EPSG:32633", or WKT.'
        ) from None


def georeference_of(dataset: DatasetReader, files: SceneFiles, layer: Layer) -> Georeference:
    """Raises Unusable."""
    transform, crs, table = dataset.transform, dataset.crs, f"[layers.{layer.name}]"
    if transform.is_identity:
        transform, beside = _from_sidecars(files, layer)
        crs = crs or beside
    if transform.is_identity or transform.is_degenerate:
        if dataset.gcps[0] or dataset.rpcs:
            raise Unusable(
                "is placed by control points or RPCs, which is not supported.\n"
                f"Rectify it with `gdalwarp`, or add it to exclude under {table}."
            )
        raise Unusable(
            "has no georeferencing.\n"
            f"Put its world file beside it, or add it to exclude under {table}."
        )
    text = crs.to_wkt(version="WKT2_2019") if crs else _declared_crs(files, layer, table)
    return Georeference(text, transform, dataset.width, dataset.height)


def _from_sidecars(files: SceneFiles, layer: Layer) -> tuple[Affine, CRS | None]:
    """GDAL cannot read these through rasterio's opener, so it is shown them beside a stand-in."""
    roles = {sidecar_role(file.name): file for file in files.sidecars}
    for role in sorted(roles, key=lambda role: (role != ".tab", role == ".wld")):
        if role in (".tab", ".wld") or role.endswith("w"):
            text = read_sidecar(files, roles[role], layer.s3).removeprefix(b"\xef\xbb\xbf")
            name, folder = "a.tab" if role == ".tab" else "a.wld", uuid4().hex
            with MemoryFile(text, folder, name), MemoryFile(None, folder, "a.tif") as stand_in:
                stand_in.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8").close()
                with stand_in.open() as placed:
                    if not placed.transform.is_identity:
                        return placed.transform, placed.crs
    return Affine.identity(), None


def _declared_crs(files: SceneFiles, layer: Layer, table: str) -> str:
    for sidecar in files.sidecars:
        if sidecar_role(sidecar.name) == ".prj":  # GDAL does not look for one beside an image.
            text = read_sidecar(files, sidecar, layer.s3).decode("utf-8-sig", errors="replace")
            try:
                return CRS(text).to_wkt()
            except ProjError:
                raise Unusable(
                    f"has a {sidecar.name} that holds no coordinate system.\n"
                    f'Save it as WKT in UTF-8, or remove it and set crs = "EPSG:…" under {table}.'
                ) from None
    if layer.recipe.crs is None:
        stem = files.rasters[0].name.rpartition(".")[0]
        raise Unusable(
            "has no coordinate system.\n"
            f'Add {stem}.prj beside it, or set crs = "EPSG:…" under {table}.'
        )
    return CRS(layer.recipe.crs).to_wkt()
