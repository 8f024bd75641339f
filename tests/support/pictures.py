"""Rendering with no services, and GDAL's warper as the oracle."""

import io

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT

from geo_assets.locations import S3Access
from geo_assets.project import Layer, LayerSettings
from geo_assets.render.png import encode_png
from geo_assets.sources.listing import list_scenes
from geo_assets.sources.survey import survey_scenes
from geo_assets.tiling.layout import choose_layout
from geo_assets.tiling.plan import Planner
from tests.support.scenes import HALF_WORLD


def layer_of(source, **settings):
    return Layer("test", LayerSettings(source=str(source), **settings), source.parent)


def planner_of(source, **settings):
    layer = layer_of(source, **settings)
    scenes = survey_scenes(layer, list_scenes(layer))
    return Planner(scenes, layer.recipe, choose_layout(layer, [one.raster for one in scenes]))


def render(source, **settings):
    """The metatiles' tiles that are not empty, encoded and then decoded by Pillow."""
    planner = planner_of(source, **settings)
    return {
        rendered.tile: decode(encode_png(rendered.pixels))
        for block in planner.coverage.blocks()
        for metatile in planner.metatiles(planner.block(block), S3Access()).values()
        for rendered in metatile.render()
        if rendered.pixels
    }


def decode(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGBA"))


def stitch(tiles, zoom):
    """One zoom as one picture, and its transform."""
    level = {tile: picture for tile, picture in tiles.items() if tile.z == zoom}
    xs, ys = [tile.x for tile in level], [tile.y for tile in level]
    shape = (256 * (max(ys) - min(ys) + 1), 256 * (max(xs) - min(xs) + 1), 4)
    whole = np.zeros(shape, np.uint8)
    for tile, picture in level.items():
        top, left = 256 * (tile.y - min(ys)), 256 * (tile.x - min(xs))
        whole[top : top + 256, left : left + 256] = picture
    span = 2 * HALF_WORLD / 2**zoom
    west, north = min(xs) * span - HALF_WORLD, HALF_WORLD - min(ys) * span
    return whole, Affine(span / 256, 0, west, 0, -span / 256, north)


def gdal_warp(path, transform, shape, resampling="bilinear"):
    """As RGBA, with exact coordinates rather than GDAL's usual approximation."""
    with rasterio.open(path) as scene:
        bands = [1, 2, 3] if scene.count >= 3 else [1, 1, 1]
        with WarpedVRT(
            scene,
            crs="EPSG:3857",
            transform=transform,
            height=shape[0],
            width=shape[1],
            resampling=Resampling[resampling],
            tolerance=1e-6,
            add_alpha=scene.count != 4,
        ) as warped:
            return warped.read([*bands, warped.count]).transpose(1, 2, 0)
