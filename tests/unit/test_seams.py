"""Cutlines for each scene, and feathering."""

import math

import numpy as np
import pytest
import shapely

from geo_assets.sources.cutline_matching import match_scenes
from tests.support.features import in_degrees, write_geojson
from tests.support.pictures import refusal, render, stitch
from tests.support.scenes import BLUE, GREEN, PIXEL, RED, flat, lonlat, placed, write_scene

METRES = PIXEL * math.cos(math.radians(lonlat(0, 128)[1]))
"""About the length of a pixel on the ground."""
DARK, LIGHT = (40,) * 3, (200,) * 3


def top_zoom(folder, **settings):
    return stitch(render(folder / "scenes", zoom=[7, 10], **settings), 10)[0]


def seams(folder, **areas):
    features = [(in_degrees(area), {"sheet": name}) for name, area in areas.items()]
    write_geojson(folder / "seams.geojson", features)
    return {"file": "seams.geojson", "match": "sheet"}


@pytest.mark.parametrize(
    ("value", "matched"),
    [
        ("2020/a.tif", ["2020/a.tif"]),
        ("a", ["2018/a.tif", "2020/a.tif"]),
        ("2020", ["2020/a.tif", "2020/b[1].tif"]),
        ("2018\\a.tif", ["2018/a.tif"]),
        ("*8/*", ["2018/a.tif"]),
        ("b[1].tif", ["2020/b[1].tif"]),
        ("", []),
    ],
)
def test_a_value_is_a_name_a_folder_or_a_glob(value, matched):
    assert sorted(match_scenes([value], ["2018/a.tif", "2020/a.tif", "2020/b[1].tif"])) == matched


def test_each_scene_is_cut_by_its_own_polygon_and_the_seam_has_no_gap(tmp_path):
    for name, colour in {"a": RED, "b": BLUE}.items():
        write_scene(tmp_path / f"scenes/{name}.tif", flat(colour, 512, 256))
    write_scene(tmp_path / "scenes/c.tif", flat(GREEN, 20, 20))
    west = shapely.Polygon([(-9, -9), (200, -9), (300, 270), (-9, 270)])
    cutline = seams(tmp_path, a=west, b=shapely.box(-9, -9, 520, 270) - west)
    drawn = top_zoom(tmp_path, cutline=cutline)
    assert (drawn[..., 3] == 255).all()
    assert (drawn[:20, :20, :3] == GREEN).all()
    columns, rows = np.meshgrid(np.arange(20, 512) + 0.5, np.arange(256) + 0.5)
    for area, colour in (
        (west.buffer(-2), RED),
        (shapely.box(0, 0, 512, 256) - west.buffer(2), BLUE),
    ):
        assert (drawn[:, 20:, :3][shapely.contains_xy(area, columns, rows)] == colour).all()


def test_a_missing_column_is_refused_with_the_columns_that_exist(tmp_path):
    write_scene(tmp_path / "scenes/a.tif", flat(RED))
    cutline = seams(tmp_path, a=shapely.box(0, 0, 9, 9)) | {"match": "name"}
    assert "one of its columns: sheet" in refusal(tmp_path / "scenes", cutline=cutline)


def two_flights(folder, left=0, top=0):
    write_scene(folder / "scenes/a.tif", flat(DARK, 400, 256), placed(left, top))
    write_scene(folder / "scenes/b.tif", flat(LIGHT, 312, 256), placed(left + 200, top))


def test_a_seam_is_blended_over_the_distance_and_the_outer_edge_stays_opaque(tmp_path):
    two_flights(tmp_path)
    drawn = top_zoom(tmp_path, feather=100 * METRES)
    assert drawn.shape == (256, 512, 4)
    assert (drawn[..., 3] == 255).all()
    row = drawn[128, :, 0].astype(int)
    assert (row[:200] == 40).all()
    assert (row[303:] == 200).all()
    assert abs(row[250] - 120) <= 4
    assert 0 <= np.diff(row).min() <= np.diff(row).max() <= 3
    assert np.ptp(drawn[..., 0], axis=0).max() <= 3  # The outer edges are blended like the middle.


def test_the_blend_is_the_same_wherever_tiles_and_metatiles_meet(tmp_path):
    pictures = []
    for left in (0, 8 * 256 - 250):
        two_flights(folder := tmp_path / str(left), left)
        pictures.append(top_zoom(folder, feather=100 * METRES)[:, left % 256 :][:, :512])
    assert abs(pictures[0].astype(int) - pictures[1]).max() <= 1


def test_a_narrow_overlap_is_blended_across_its_width(tmp_path):
    write_scene(tmp_path / "scenes/a.tif", flat(DARK, 280, 256))
    write_scene(tmp_path / "scenes/b.tif", flat(LIGHT, 272, 256), placed(240))
    row = top_zoom(tmp_path, feather=200 * METRES)[128, :, 0].astype(int)
    assert (row[239], row[281]) == (40, 200)
    assert abs(np.diff(row)).max() < 12


def test_an_old_flight_does_not_show_through_the_joint_between_two_new_sheets(tmp_path):
    write_scene(tmp_path / "scenes/a.tif", flat(DARK, 512, 256))
    for name, left in (("b", 0), ("c", 256)):
        write_scene(tmp_path / f"scenes/{name}.tif", flat(LIGHT, 256, 256), placed(left))
    assert (top_zoom(tmp_path, feather=50 * METRES)[..., 0] == 200).all()


def test_the_blend_is_centred_on_a_seamline(tmp_path):
    two_flights(tmp_path)
    cutline = seams(tmp_path, a=shapely.box(-9, -9, 300, 270), b=shapely.box(300, -9, 520, 270))
    row = top_zoom(tmp_path, cutline=cutline, feather=60 * METRES)[128, :, 0].astype(int)
    assert (row[265], row[335]) == (40, 200)
    assert abs(row[300] - 120) <= 6
    assert abs(np.diff(row)).max() <= 9


def test_the_blend_follows_a_collar_and_the_edge_of_nodata(tmp_path):
    for folder, settings in (("collar", {"collar": True}), ("nodata", {"nodata": 0})):
        write_scene(tmp_path / folder / "scenes/a.tif", flat(DARK, 512, 256))
        upper = flat(LIGHT, 512, 256)
        upper[:, :200] = 0
        write_scene(tmp_path / folder / "scenes/b.tif", upper)
        row = top_zoom(tmp_path / folder, feather=100 * METRES, **settings)[128, :, 0].astype(int)
        assert (row[199], row[305]) == (40, 200)
        assert abs(np.diff(row)).max() <= 3


def test_a_fine_dem_joins_a_coarse_one_with_no_cliff(tmp_path):
    write_scene(tmp_path / "scenes/a.tif", np.full((64, 128, 1), 100, "f4"), placed(scale=4))
    write_scene(tmp_path / "scenes/b.tif", np.full((160, 300, 1), 160, "f4"), placed(100, 48))

    def contrast(**settings):
        return np.ptp(top_zoom(tmp_path, style={"kind": "hillshade"}, **settings)[..., 0])

    assert contrast() > 80
    assert contrast(feather=60 * METRES) < 8


def test_coarse_tiles_that_overlap_by_a_pixel_leave_no_bump_in_the_blend(tmp_path):
    for left in (0, 255):
        write_scene(tmp_path / f"scenes/a{left}.tif", flat(DARK, 257, 256), placed(left))
    write_scene(tmp_path / "scenes/b.tif", flat(LIGHT, 512, 156), placed(0, 100))
    drawn = top_zoom(tmp_path, feather=60 * METRES)[..., 0]
    assert np.ptp(drawn, axis=1).max() <= 3
