"""Rendering with no services, and GDAL's warper as the oracle."""

import io

import cv2
import morecantile
import numpy as np
import pytest
import rasterio
from affine import Affine
from PIL import Image
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from geo_assets.core.errors import GeoAssetsError
from geo_assets.engine.layout import choose_layout
from geo_assets.project import Layer, LayerSettings
from geo_assets.raster.materials import load_materials
from geo_assets.raster.planner import RasterPlanner
from geo_assets.raster.preparation import prepare
from geo_assets.raster.render.encoding import encode
from geo_assets.sources.listing import list_scenes

MERCATOR = morecantile.tms.get("WebMercatorQuad")


def layer_of(source, **settings):
    return Layer("test", LayerSettings(source=str(source), **settings), source.parent).resolve()


def prepared(source, **settings):
    """The planner and the materials."""
    return prepared_layer(layer_of(source, **settings))


def prepared_layer(declared):
    layer, scenes = prepare(declared.resolve(), list_scenes(declared))
    layout = choose_layout(layer, [one.facts for one in scenes])
    return RasterPlanner(scenes, layer.recipe, layout), load_materials(layer, layer.recipe)


def planner_of(source, **settings):
    return prepared(source, **settings)[0]


def render_files(source, **settings):
    """The metatiles' tiles that are not empty."""
    return render_layer(layer_of(source, **settings))


def render_layer(layer):
    planner, materials = prepared_layer(layer)
    return {
        rendered.tile: encode(materials.painter.paint(rendered.pixels), planner.recipe)
        for block in planner.coverage.blocks()
        for metatile in planner.metatiles(planner.block(block), materials).values()
        for rendered in metatile.render()
        if rendered.pixels and rendered.tile.z >= planner.layout.min_zoom
    }


def render(source, **settings):
    """As Pillow decodes them."""
    return {tile: decode(file) for tile, file in render_files(source, **settings).items()}


def refusal(source, **settings):
    with pytest.raises(GeoAssetsError) as caught:
        render(source, **settings)
    return str(caught.value)


def decode(file):
    return np.asarray(Image.open(io.BytesIO(file)).convert("RGBA"))


def colours(picture):
    distinct = np.unique(picture[picture[..., 3] > 0].view(np.uint32))
    return {tuple(pixel[:3]) for pixel in distinct[:, None].view(np.uint8).tolist()}


def stitch(tiles, zoom, grid=MERCATOR):
    """One zoom as one picture, and its transform by morecantile."""
    level = {tile: picture for tile, picture in tiles.items() if tile.z == zoom}
    xs, ys, size = [t.x for t in level], [t.y for t in level], len(next(iter(level.values())))
    shape = (size * (max(ys) - min(ys) + 1), size * (max(xs) - min(xs) + 1), 4)
    whole = np.zeros(shape, np.uint8)
    for tile, picture in level.items():
        top, left = size * (tile.y - min(ys)), size * (tile.x - min(xs))
        whole[top : top + size, left : left + size] = picture
    west, _, east, north = grid.xy_bounds(min(xs), min(ys), zoom)
    return whole, Affine((east - west) / size, 0, west, 0, (west - east) / size, north)


def inner(picture, margin=7):
    """Where it is opaque, and no edge is near."""
    side = 2 * margin + 1
    return cv2.erode(picture[..., 3], np.ones((side, side)), borderValue=0) == 255


def gdal_warp(path, transform, shape, resampling="bilinear", crs="EPSG:3857"):
    """As RGBA, with exact coordinates rather than GDAL's usual approximation."""
    with rasterio.open(path) as scene:
        bands = [1, 2, 3] if scene.count >= 3 else [1, 1, 1]
        with _warped(scene, transform, shape, resampling, crs, add_alpha=scene.count != 4) as vrt:
            return vrt.read([*bands, vrt.count]).transpose(1, 2, 0)


def gdal_values(path, transform, shape, resampling="bilinear", crs="EPSG:3857"):
    """The first band as floats, with NaN for nodata."""
    floats = {"dtype": "float64", "nodata": np.nan, "XSCALE": 1, "YSCALE": 1}
    with (
        rasterio.open(path) as scene,
        _warped(scene, transform, shape, resampling, crs, **floats) as vrt,
    ):
        return vrt.read(1) * scene.scales[0] + scene.offsets[0]


def _warped(scene, transform, shape, resampling, crs, **options):
    size, kernel = {"height": shape[0], "width": shape[1]}, Resampling[resampling]
    return WarpedVRT(
        scene, crs=crs, transform=transform, resampling=kernel, tolerance=1e-6, **size, **options
    )
