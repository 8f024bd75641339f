"""Many scenes as one: their order, their fit, their resolutions, and the cutline."""

import json
import tracemalloc
from datetime import UTC, datetime

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

from tests.support.pictures import colours, refusal, render, stitch
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, placed, tile_at, write_scene

TOP = {"zoom": [7, 10]}


@pytest.mark.parametrize(("order", "top"), [("name", BLUE), ("newest", GREEN), ("finest", RED)])
def test_the_order_decides_which_scene_is_on_top(tmp_path, order, top):
    write_scene(tmp_path / "a_20250601.tif", flat(RED), placed(scale=0.5))
    write_scene(tmp_path / "b_20260101.tif", flat(GREEN))
    write_scene(tmp_path / "c_20240101.tif", flat(BLUE))
    picture = render(tmp_path, order=order, acquired="%Y%m%d", **TOP)[tile_at()]
    assert colours(picture[2:40, 2:40]) == {top}


def test_scenes_of_one_resolution_go_by_name_though_their_projections_differ(tmp_path):
    for name, colour, crs, west in (("a", RED, 32632, 800_000), ("b", BLUE, 32633, 390_000)):
        corner = rasterio.Affine(300, 0, west - 50_000, 0, -300, 5_850_000)
        write_scene(tmp_path / f"{name}.tif", flat(colour, 300, 300), corner, f"EPSG:{crs}")
    by_name, finest = (render(tmp_path, order=order, zoom=[7, 7]) for order in ("name", "finest"))
    assert np.array_equal(stitch(by_name, 7)[0], stitch(finest, 7)[0])


def test_newest_refuses_a_scene_with_no_date(tmp_path):
    write_scene(tmp_path / "undated.tif", flat(RED))
    with rasterio.open(write_scene(tmp_path / "dated.tif", flat(RED)), "r+") as scene:
        scene.update_tags(TIFFTAG_DATETIME=f"{datetime(2026, 1, 1, tzinfo=UTC):%Y:%m:%d %T}")
    message = refusal(tmp_path, order="newest")
    assert message.startswith(f"{tmp_path}/undated.tif has no time of acquisition")


@pytest.mark.parametrize(
    ("odd", "cause"),
    [
        (flat(RED).astype(np.uint16), "integer values"),
        (flat(RED).astype(np.float32), "real values"),
    ],
)
def test_a_scene_whose_bands_do_not_fit_is_refused_by_name(tmp_path, odd, cause):
    for name in "bc":
        write_scene(tmp_path / f"{name}.tif", flat(RED))
    write_scene(tmp_path / "a.tif", odd)
    message = refusal(tmp_path)
    assert message.startswith(f"{tmp_path}/a.tif")
    assert cause in message
    assert "c.tif" not in message


def test_an_8_bit_scene_among_16_bit_ones_is_refused_rather_than_drawn_black(tmp_path):
    for name in "ab":
        write_scene(tmp_path / f"{name}.tif", flat(RED).astype(np.uint16) * 40)
    write_scene(tmp_path / "c.tif", flat(RED))
    assert "c.tif has 8-bit values" in refusal(tmp_path, style={"stretch": [0, 9000]})


def test_heights_of_any_type_fit_together_but_a_photograph_does_not(tmp_path):
    write_scene(tmp_path / "a.tif", flat((9,)).astype(np.int16))
    write_scene(tmp_path / "b.tif", flat((9,)).astype(np.float64), placed(100))
    assert len(colours(render(tmp_path, style="terrain", **TOP)[tile_at()])) == 1
    write_scene(tmp_path / "c.tif", flat(RED))
    assert "c.tif has 3 bands, and a terrain style takes one" in refusal(tmp_path, style="terrain")


def test_colour_scenes_fit_with_or_without_alpha_or_a_fourth_band(tmp_path):
    noise = np.random.default_rng(0).integers(30, 220, (100, 100, 1), np.uint8)
    half_clear = np.dstack([flat(BLUE), 255 * np.tri(100, dtype=np.uint8)])
    write_scene(tmp_path / "a.tif", flat(RED))
    write_scene(tmp_path / "b.tif", half_clear, alpha="yes", photometric="rgb")
    write_scene(tmp_path / "c.tif", np.dstack([flat(GREEN), noise]), placed(100))
    picture = render(tmp_path, bands=[1, 2, 3], **TOP)[tile_at()]
    assert picture[50, [10, 90, 150]].tolist() == [[*BLUE, 255], [*RED, 255], [*GREEN, 255]]


@pytest.mark.parametrize("resampling", ["bilinear", "cubic"])
@pytest.mark.parametrize("reduction", [2.2, 3.3, 7.7])
def test_a_fine_scene_over_a_coarse_one_does_not_alias(tmp_path, reduction, resampling):
    squares = (200 * (np.indices((600, 600)).sum(axis=0) % 2)).astype(np.uint8)[..., None]
    write_scene(tmp_path / "a.tif", flat((100,)), placed(scale=3))
    write_scene(tmp_path / "b.tif", squares, placed(10.4, 10.4, 1 / reduction))
    picture = render(tmp_path, zoom=[10, 10], resampling=resampling)[tile_at()]
    assert np.abs(picture[14:80, 14:80, 0].astype(int) - 100).max() <= 2


@pytest.mark.parametrize("resampling", ["nearest", "bilinear"])
def test_scenes_that_are_reduced_a_long_way_still_join_without_a_line(tmp_path, resampling):
    for number in range(4):
        corner = placed(number * 1501 / 37, 0, 1 / 37)
        write_scene(tmp_path / f"{number}.tif", flat((90,), 1501, 300), corner, compress="lzw")
    picture = render(tmp_path, zoom=[10, 10], resampling=resampling)[tile_at()]
    assert (picture[:8, :162] == (90, 90, 90, 255)).all()


@pytest.mark.long
@pytest.mark.parametrize("layout", [{"tiled": True}, {"blockysize": 8}])
def test_a_coarse_zoom_over_a_huge_scene_reads_it_a_piece_at_a_time(tmp_path, layout):
    side, place = 12_000, {"crs": "EPSG:3857", "transform": placed(scale=1 / 3000)}
    shape = {"width": side, "height": side, "count": 1, "dtype": "uint8", "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", **shape, **place, **layout).close()
    tracemalloc.start()
    try:
        picture = render(tmp_path, zoom=[10, 10])[tile_at()]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert np.count_nonzero(picture[..., 3]) == 16
    assert peak < side * side / 3


def ring(*corners):
    return [lonlat(*corner) for corner in (*corners, corners[0])]


FRAME = shapely.Polygon(
    ring((20, 20), (300, 20), (300, 90), (20, 90)), [ring((40, 40), (60, 40), (60, 60), (40, 60))]
)


@pytest.mark.parametrize("name", ["a.geojson", "a.gpkg", "a.shp"])
def test_a_cutline_keeps_the_pixels_whose_centres_it_holds(tmp_path, name):
    write_scene(tmp_path / "scenes/a.tif", flat(RED, 900, 600))
    write_scene(tmp_path / "scenes/outside.tif", flat(BLUE), placed(3000, 3000))
    shape, crs = FRAME, "EPSG:4326"
    if name == "a.shp":
        project = rasterio.warp.transform_geom(crs, "EPSG:32633", FRAME.segmentize(0.01))
        shape, crs = shapely.geometry.shape(project), "EPSG:32633"
    options = {"crs": crs, "geometry_type": "Polygon"}
    pyogrio.raw.write(str(tmp_path / name), np.array([shape.wkb], object), [], [], **options)

    tiles = render(tmp_path / "scenes", cutline=name, **TOP)
    expected = np.zeros((256, 512), bool)
    expected[20:90, 20:300], expected[40:60, 40:60] = True, False
    assert np.array_equal(stitch(tiles, 10)[0][..., 3], 255 * expected)
    assert tiles[tile_at(zoom=9)][..., 3].sum() == 255 * expected.sum() / 4


@pytest.mark.parametrize(
    ("geometry", "cause"),
    [
        (shapely.Point(10, 50), "holds no polygons"),
        (shapely.box(400_000, 5_800_000, 410_000, 5_810_000), "off the Earth"),
        (shapely.box(-60, -10, -50, 0), "No scene of test lies inside its cutline"),
        (None, "damaged"),
    ],
)
def test_a_cutline_that_cannot_be_meant_is_refused(tmp_path, geometry, cause):
    write_scene(tmp_path / "scenes/a.tif", flat(RED))
    text = json.dumps(geometry.__geo_interface__) if geometry else '{"type": "Feat'
    (tmp_path / "a.geojson").write_text(text)
    assert cause in refusal(tmp_path / "scenes", cutline="a.geojson")
