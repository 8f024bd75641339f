"""Scenes anywhere on the globe, and however they are placed there."""

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.warp import Resampling, reproject

from tests.support.pictures import (
    gdal_values,
    gdal_warp,
    inner,
    planner_of,
    refusal,
    render,
    stitch,
)
from tests.support.scenes import RED, flat, public_data, texture, write_scene


def grey(low, high):
    return {"kind": "ramp", "ramp": "grey", "range": [low, high]}


def compare(picture, expected, low, high):
    """The share of pixels whose validity differs, and the mean difference in grey levels."""
    levels = (255 * (expected - low) / (high - low)).clip(0, 255)
    both = (picture[..., 3] > 0) & ~np.isnan(expected)
    assert both.sum() > 1000
    differing = ((picture[..., 3] > 0) == np.isnan(expected)).mean()
    return differing, np.abs(picture[..., 0] - levels)[both].mean()


@pytest.mark.long
def test_scenes_in_two_coordinate_systems_both_appear():
    folder = public_data("quebec_overlap")
    ours, grid = stitch(render(folder, bands=[1], style=grey(6000, 14000), zoom=[9, 9]), 9)
    lower, upper = (gdal_values(path, grid, ours.shape) for path in sorted(folder.glob("*.tif")))
    assert (np.isnan(upper) & ~np.isnan(lower)).mean() > 0.1
    differing, error = compare(ours, np.where(np.isnan(upper), lower, upper), 6000, 14000)
    assert differing < 0.001
    assert error < 1


def test_a_real_scene_across_180_has_tiles_and_an_extent_on_both_sides_and_none_between():
    folder = public_data("antimeridian_utm60")
    assert {tile.x for tile in render(folder, zoom=[7, 7])} == {0, 127}
    extent = shapely.from_wkb(planner_of(folder).scenes[0].facts.extent)
    sides = sorted((part.bounds[0], part.bounds[2]) for part in extent.geoms)
    assert sides == [(-180, pytest.approx(-179, abs=2)), (pytest.approx(179, abs=2), 180)]


@pytest.mark.parametrize("zoom", [0, 2])
def test_longitudes_from_0_to_360_fill_both_hemispheres(tmp_path, zoom):
    folder = public_data("oisst_0_360")
    with rasterio.open(f'NETCDF:"{folder}/reduced.nc":sst') as scene:
        values = scene.read(1, masked=True) * scene.scales[0]
    twice = np.tile(values.filled(np.nan), 2)[..., None]
    oracle = write_scene(
        tmp_path / "a.tif", twice, Affine(2, 0, -361, 0, -2, 90), "EPSG:4326", nodata=np.nan
    )
    settings = {"variable": "sst", "style": grey(-2, 30), "resampling": "nearest"}
    ours, grid = stitch(render(folder, zoom=[zoom, zoom], **settings), zoom)
    differing, error = compare(ours, gdal_values(oracle, grid, ours.shape, "nearest"), -2, 30)
    assert differing < 0.0005
    assert error < 0.5


def test_a_world_is_clipped_to_the_grid_and_is_the_same_south_up():
    north_up, south_up = (render(public_data(name)) for name in ("world_rgb", "world_south_up"))
    assert north_up.keys() == south_up.keys()
    assert len(north_up) == 5
    for tile, picture in north_up.items():
        assert (picture[..., 3] == 255).all()
        assert np.abs(picture.astype(int) - south_up[tile]).max() <= 1


def test_a_scene_round_a_pole_lacks_no_wedge():
    folder = public_data("sea_ice_south_polar")
    ours, grid = stitch(render(folder, style=grey(0, 100), resampling="nearest", zoom=[3, 3]), 3)
    assert ours.shape[1] == 8 * 256
    expected = gdal_values(next(folder.glob("*.tif")), grid, ours.shape, "nearest")
    differing, error = compare(ours, expected, 0, 100)
    assert differing < 0.001
    assert error < 0.5


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "pattern"),
    [("umbra_sar_rotated", "*.tiff"), ("sentinel1_gcps", "*.tif"), ("gemini_vrt", "*.vrt")],
)
def test_rotated_scenes_and_those_with_control_points_lie_where_gdal_puts_them(name, pattern):
    folder = public_data(name)
    tiles = render(folder, bands=[1], style=grey(0, 255))
    ours, grid = stitch(tiles, max(tiles).z)
    expected = np.full(ours.shape[:2], np.nan)
    with rasterio.open(next(folder.glob(pattern))) as scene:
        to = {"dst_crs": "EPSG:3857", "dst_transform": grid, "dst_nodata": np.nan}
        reproject(
            rasterio.band(scene, 1),
            expected,
            resampling=Resampling.bilinear,
            XSCALE=1,
            YSCALE=1,
            **to,
        )
    differing, error = compare(ours, expected, 0, 255)
    assert differing < 0.001
    assert error < 1


def with_points(path, corners, pixels=((0, 0), (100, 0), (0, 100), (100, 100)), crs="EPSG:4326"):
    points = [GroundControlPoint(r, c, *at) for (c, r), at in zip(pixels, corners, strict=True)]
    profile = {"width": 100, "height": 100, "count": 3, "dtype": "uint8", "crs": crs}
    with rasterio.open(path, "w", gcps=points, **profile) as scene:
        scene.write(flat(RED).transpose(2, 0, 1))


def test_control_points_may_straddle_180(tmp_path):
    with_points(tmp_path / "a.tif", [(179, 2), (-179, 2), (179, 1), (-179, 1)])
    assert {tile.x for tile in render(tmp_path, zoom=[7, 7])} == {0, 127}


def test_control_points_in_a_line_are_refused(tmp_path):
    with_points(tmp_path / "a.tif", [(1, 1), (2, 2), (3, 3), (4, 4)])
    assert "a.tif has control points that do not span an area" in refusal(tmp_path)


def test_control_points_on_two_rows_only_are_refused(tmp_path):
    pixels = [(column, row) for column in (0, 30, 60, 100) for row in (0, 100)]
    with_points(tmp_path / "a.tif", [(c / 100, 2 - r / 100) for c, r in pixels], pixels)
    assert "a.tif has control points to which no curved surface" in refusal(tmp_path)


def test_control_points_in_a_local_system_are_placed_once_crs_is_set(tmp_path):
    local = rasterio.CRS.from_wkt('LOCAL_CS["site",UNIT["metre",1]]')
    with_points(tmp_path / "a.tif", [(1, 2), (2, 2), (1, 1), (2, 1)], crs=local)
    assert "a.tif is in site, which cannot be placed on the Earth" in refusal(tmp_path)
    assert {*render(tmp_path, crs="EPSG:4326", zoom=[7, 7])} == {(7, 64, 63)}


def test_a_crs_of_heights_or_in_the_wrong_unit_is_refused(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED), Affine(1, 0, 300, 0, -1, 150), None)
    assert "Give a geographic or projected system" in refusal(tmp_path, crs="EPSG:5703")
    assert "lie off the Earth in WGS 84" in refusal(tmp_path, crs="EPSG:4326")


@pytest.mark.long
def test_a_map_of_the_world_whose_outline_has_no_inverse_is_drawn(tmp_path):
    corner = Affine(1e5, 0, -165e5, 0, -1e5, 101e5)
    write_scene(tmp_path / "a.tif", flat(RED, 330, 202), corner, "ESRI:54042")
    assert (render(tmp_path, zoom=[0, 0])[0, 0, 0][20:-20, 5:-5] == (*RED, 255)).all()


@pytest.mark.parametrize(
    ("name", "crs"), [("dem_ascii_no_crs", "EPSG:32613"), ("modis_jpeg_world_file", "EPSG:4326")]
)
def test_a_scene_with_no_coordinate_system_is_built_once_one_is_set(name, crs):
    assert 'set crs = "EPSG:…"' in refusal(public_data(name))
    assert render(public_data(name), crs=crs)


def test_a_scene_of_nothing_but_nodata_has_no_tiles():
    assert render(public_data("south_up_all_nodata")) == {}


@pytest.mark.long
def test_a_scene_in_a_projection_with_corners_off_the_earth(tmp_path):
    disc = "+proj=ortho +lat_0=30 +lon_0=170 +R=6371000"
    scene = write_scene(
        tmp_path / "a.tif", texture(1, 260, 260), Affine(5e4, 0, -65e5, 0, -5e4, 65e5), disc
    )
    ours, grid = stitch(render(tmp_path, zoom=[2, 2]), 2)
    expected = gdal_warp(scene, grid, ours.shape, "nearest")
    assert (ours[inner(expected, 2)][:, 3] == 255).all()
    assert np.abs(ours.astype(int) - expected)[inner(expected)].mean() < 4
