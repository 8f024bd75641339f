"""Generate a static STAC catalog whose items are laid out like those of Sentinel-2."""

import json
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import rasterio
from affine import Affine
from pyproj import Transformer

_EPSG, _WEST, _NORTH = 32630, 400_000, 5_700_000
_CLEAR, _CLOUD = 4, 9
_COLOURS = ("red", "green", "blue")


def write_item(folder: Path, day: date, side: int, cloud_share: float = 0.3) -> None:
    """Write three bands of `side` pixels at 10 m and a mask at 20 m, as a catalog's item."""
    name, random = day.isoformat(), np.random.default_rng(day.toordinal())
    weather = _noise(random, side // 2, [300, 80, 20])
    is_cloud = weather > np.quantile(weather, 1 - cloud_share)
    planes = {"scl": np.where(is_cloud, _CLOUD, _CLEAR).astype(np.uint8)}
    for seed, colour in enumerate(_COLOURS):
        land = 1800 + 200 * _noise(np.random.default_rng(seed), side, [200, 40, 8, 2])
        seen = land + 40 * random.standard_normal(land.shape, np.float32)
        planes[colour] = (seen + 5000 * is_cloud.repeat(2, 0).repeat(2, 1)).astype(np.uint16)
    assets = {key: _write_asset(folder, f"{name}_{key}.tif", planes[key], side) for key in planes}
    west, south, east, north = box = Transformer.from_crs(
        _EPSG, 4326, always_xy=True
    ).transform_bounds(_WEST, _NORTH - 10 * side, _WEST + 10 * side, _NORTH)
    ring = [[west, south], [east, south], [east, north], [west, north], [west, south]]
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "stac_extensions": [
            f"https://stac-extensions.github.io/{extension}/v1.1.0/schema.json"
            for extension in ("projection", "raster")
        ],
        "id": name,
        "bbox": box,
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"datetime": f"{name}T11:00:00Z", "proj:epsg": _EPSG},
        "assets": assets,
        "links": [],
    }
    (folder / f"{name}.json").write_text(json.dumps(item))
    links = [{"rel": "item", "href": f"./{path.name}"} for path in sorted(folder.glob("2*.json"))]
    catalog = {"type": "Catalog", "stac_version": "1.0.0", "id": "made-up", "description": "Noise."}
    (folder / "catalog.json").unlink(missing_ok=True)
    (folder / "catalog.json").write_text(json.dumps({**catalog, "links": links}))


def _noise(random: np.random.Generator, side: int, grains: list[int]) -> np.ndarray:
    layers = (random.standard_normal((side // grain + 2,) * 2, np.float32) for grain in grains)
    smooth = (cv2.resize(layer, (side, side), interpolation=cv2.INTER_CUBIC) for layer in layers)
    return np.asarray(sum(layer / number for number, layer in enumerate(smooth, 1)))


def _write_asset(folder: Path, name: str, plane: np.ndarray, side: int) -> dict[str, object]:
    size = 10 * side / len(plane)
    transform = Affine(size, 0, _WEST, 0, -size, _NORTH)
    layout = {"tiled": True, "blockxsize": 1024, "blockysize": 1024} if side > 1024 else {}
    profile = {"crs": _EPSG, "transform": transform, "nodata": 0, "dtype": plane.dtype, **layout}
    with rasterio.open(
        folder / name,
        "w",
        "GTiff",
        *plane.shape,
        1,
        compress="deflate",
        predictor=2,
        zlevel=1,
        **profile,
    ) as file:
        file.write(plane, 1)
    return {
        "href": f"./{name}",
        "type": "image/tiff; application=geotiff",
        "roles": ["data"],
        "proj:shape": plane.shape,
        "proj:transform": transform[:6],
        "raster:bands": [{"nodata": 0, "data_type": plane.dtype.name}],
    }
