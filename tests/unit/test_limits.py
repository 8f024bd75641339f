"""Work that is too large is refused before it starts, by the name of the setting at fault."""

import pytest
import rasterio
from affine import Affine

from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.engine.layout import choose_layout
from geo_assets.raster.survey import inspect_scenes
from geo_assets.sources.listing import list_scenes
from tests.support.scenes import RED, flat, placed, write_scene
from tests.support.site import LAYER, Site


def layout_of(site, **settings):
    site.configure(**settings)
    layer = site.project.layers[LAYER].resolve()
    return choose_layout(layer, inspect_scenes(layer, list_scenes(layer)))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"zoom": [0, 30]}, "zoom cannot be 30"),
        ({"zoom": [0, 15]}, "(?s)1,073,74.,... tiles at zoom 15.*Lower zoom"),
        ({"zoom": [0, 13], "block_zoom": 10}, "(?s)1,048,57. blocks.*Lower block_zoom"),
    ],
)
def test_a_world_raster_at_too_deep_a_zoom(tmp_path, settings, message):
    site, world = Site(tmp_path), Affine(1, 0, -180, 0, -1, 90)
    write_scene(site.scenes / "world.tif", flat(RED, 360, 180), world, "EPSG:4326")
    with pytest.raises(ProjectError, match=message):
        layout_of(site, **settings)


def test_a_huge_scene_at_too_coarse_a_zoom(tmp_path):
    site, shape = Site(tmp_path), {"width": 400_000, "height": 400_000, "count": 1}
    sparse = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True}
    place = {"crs": "EPSG:3857", "transform": placed(scale=1 / 1024)}
    rasterio.open(site.scenes / "huge.tif", "w", dtype="uint8", **shape, **sparse, **place).close()
    with pytest.raises(ProjectError, match=r"(?s)160,000,000,000 pixels.*Raise the top zoom"):
        layout_of(site, zoom=[4, 10])
    assert layout_of(site, zoom=[4, 14]).top_zoom == 14


def test_a_vrt_that_names_itself(tmp_path):
    site = Site(tmp_path)
    (site.scenes / "loop.vrt").write_text(
        '<VRTDataset rasterXSize="9" rasterYSize="9"><SRS>EPSG:3857</SRS>'
        "<GeoTransform>0, 9, 0, 0, 0, -9</GeoTransform>"
        '<VRTRasterBand dataType="Byte" band="1"><SimpleSource>'
        '<SourceFilename relativeToVRT="1">loop.vrt</SourceFilename>'
        "</SimpleSource></VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(SourceError, match=r"loop\.vrt"):
        layout_of(site)
