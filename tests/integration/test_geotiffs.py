"""Releases as Cloud Optimized GeoTIFFs."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from pyproj import Transformer
from rio_cogeo import cog_validate

import geo_assets
from geo_assets.publish.archives import area
from tests.support.features import square, write_geojson
from tests.support.pictures import gdal_warp, inner, stitch
from tests.support.scenes import lonlat, placed, texture
from tests.support.site import LAYER

PICTURE = texture(1, 900, 600, grain=30)


def read(path):
    assert cog_validate(path, strict=True, quiet=True)[0]
    with rasterio.open(path) as cog:
        return np.dstack([*cog.read([1, 2, 3]), cog.dataset_mask()]), cog.profile, cog.overviews(1)


def test_a_target_holds_the_top_zoom_and_follows_corrections(site):
    scene = site.deliver("a.tif", PICTURE, 50, 70)
    site.configure(publish=["out", "scenes/map.tif"], attribution="The survey")
    site.build()
    pixels, profile, overviews = read(file := site.scenes / "map.tif")
    assert (pixels == stitch({tile: site.picture(tile) for tile in site.tiles()}, 10)[0]).all()
    assert profile["transform"].almost_equals(placed())
    assert overviews == [2]
    assert site.build().built == 0  # The GeoTIFF is not taken for a scene.
    assert [d.media_type[:10] for d in geo_assets.impact(site.project, scene).datasets] == [
        "image/tiff"
    ]

    first = file.read_bytes()
    site.deliver("a.tif", PICTURE[::-1], 50, 70)
    site.build()
    assert (read(file)[0][70:670, 50:950, :3] == PICTURE[::-1]).all()
    geo_assets.rollback(site.project, LAYER, to=1)
    assert file.read_bytes() == first
    file.write_bytes(first[:-1])
    assert not site.verify().intact
    assert site.verify(repair=True).intact


def test_an_export_can_be_of_a_box_and_in_another_crs(site):
    scene = site.deliver("a.tif", PICTURE, 50, 70)
    site.build()
    box = ",".join(map(str, (*lonlat(100, 400), *lonlat(700, 200))))
    site.ask("export", LAYER, site.folder / "box.tif", "--bbox", box)
    assert (read(site.folder / "box.tif")[0][..., :3] == PICTURE[130:330, 50:650]).all()

    x, y = Transformer.from_crs(4326, 32633, always_xy=True).transform(*lonlat(400, 400))
    for options in ((), ("--bbox", box), ("--bbox", f"{x},{y},{x + 9000},{y + 6000}")):
        site.ask("export", LAYER, site.folder / "utm.tif", "--crs", "EPSG:32633", *options)
        pixels, profile, _ = read(site.folder / "utm.tif")
        expected = gdal_warp(scene, profile["transform"], pixels.shape, crs="EPSG:32633")
        assert profile["crs"] == "EPSG:32633"
        assert abs(pixels.astype(int) - expected)[inner(expected)].mean() < 0.5
        assert np.mean((pixels[..., 3] > 0) != (expected[..., 3] > 0)) < 0.01
    assert profile["width"] * profile["transform"].a == pytest.approx(9000, abs=200)
    newest = max(geo_assets.impact(site.project, scene).datasets, key=lambda d: d.recorded_at)
    assert newest.step.parameters["crs"] == "EPSG:32633"


@pytest.mark.parametrize("settings", [{"format": "jpeg"}, {"grid": "WorldCRS84Quad"}])
def test_jpeg_tiles_and_other_grids_are_transparent_outside_the_scene(site, settings):
    scene = site.deliver("a.tif", PICTURE, 50, 70)
    site.configure(publish=["map.tif"], **settings)
    site.build()
    pixels, profile, _ = read(site.folder / "map.tif")
    expected = gdal_warp(scene, profile["transform"], pixels.shape, crs=profile["crs"])
    assert abs(pixels.astype(int) - expected)[inner(expected)].mean() < 2
    assert np.mean((pixels[..., 3] > 0) != (expected[..., 3] > 0)) < 0.01


def test_what_cannot_be_exported_is_refused_and_leaves_no_file(site, monkeypatch):
    site.deliver("a.tif", PICTURE)
    site.build()
    file = site.folder / "map.tif"
    for arguments, cause in [
        ((file, "--bbox", "0,0,1,1"), "No part of map lies in the box"),
        ((file, "--bbox", "400,0,500,1"), "describes no box"),
        ((file, "--crs", "EPSG:0"), "not a known coordinate system"),
        ((site.folder / "a.pmtiles", "--crs", "EPSG:4326"), "only to a GeoTIFF"),
        ((site.scenes / "map.tif",), "would be read as scenes"),
    ]:
        assert cause in site.ask("export", LAYER, *arguments, status=2)
    monkeypatch.setattr(area, "MAX_PIXELS", 1000)
    assert "Write it in parts" in site.ask("export", LAYER, file, status=2)
    assert not list(site.folder.glob("*.tif"))
    assert not list(site.folder.glob(".*.scratch"))


def test_a_vector_layer_has_no_geotiff(site):
    write_geojson(site.scenes / "a.geojson", [(square(0, 0), {})])
    site.build()
    assert "is for rasters" in site.ask("export", LAYER, site.folder / "map.tif", status=1)


def test_a_scene_across_the_antimeridian_stays_small_in_its_own_crs(site):
    site.deliver(
        "a.tif", PICTURE, transform=Affine(400, 0, 600_000, 0, -400, 5_800_000), crs="EPSG:32660"
    )
    site.configure(zoom=[4, 7])
    site.build()
    site.ask("export", LAYER, site.folder / "utm.tif", "--crs", "EPSG:32660")
    profile = read(site.folder / "utm.tif")[1]
    assert profile["width"] * profile["transform"].a < 420_000
