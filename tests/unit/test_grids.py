"""Tile matrix sets other than Web Mercator, against morecantile, pyproj and GDAL."""

import json

import morecantile
import numpy as np
import pytest
import shapely
from affine import Affine
from pyproj import CRS, Transformer

from geo_assets.core.geometry.tile_extents import extent_of, lonlat_outline
from geo_assets.core.grid import Tile
from geo_assets.core.keys import Recipe
from tests.support.pictures import gdal_warp, inner, refusal, render, stitch
from tests.support.scenes import RED, flat, texture, write_scene

NOT_QUADTREES = {"CDB1GlobalGrid", "GNOSISGlobalGrid", "CanadianNAD83_LCC"}
CORNERS = {
    "WebMercatorQuad": (10, 55),
    "WorldMercatorWGS84Quad": (10, 55),
    "WorldCRS84Quad": (-2, 55),
    "WGS1984Quad": (100, -20),
    "EuropeanETRS89_LAEAQuad": (10, 55),
    "NZTM2000Quad": (178, -36),
    "UTM31WGS84Quad": (1, 50),
    "UPSArcticWGS84Quad": (178, 80),
    "UPSAntarcticWGS84Quad": (-40, -70),
    "LINZAntarticaMapTilegrid": (165, -75),
}


def british():
    extent, crs = [0, 0, 1_400_000, 1_400_000], CRS(27700)
    return morecantile.TileMatrixSet.custom(extent, crs, id="British", maxzoom=14)


def check_against_gdal(scene, matrices, **settings):
    tiles = render(scene.parent, **settings)
    ours, transform = stitch(tiles, max(tiles).z, matrices)
    expected = gdal_warp(scene, transform, ours.shape, crs=matrices.rasterio_crs)
    assert inner(expected).sum() > 5000
    assert (ours[..., 3] != expected[..., 3]).mean() < 0.002
    assert np.abs(ours.astype(int) - expected)[inner(expected)].mean() < 1


def test_every_set_that_morecantile_knows_is_tried_or_is_no_quadtree():
    assert set(morecantile.tms.list()) == CORNERS.keys() | NOT_QUADTREES


@pytest.mark.parametrize("name", sorted(NOT_QUADTREES))
def test_a_set_that_is_no_quadtree_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match=r"not a quadtree|numbered from 0"):
        render(tmp_path, grid=name)


@pytest.mark.parametrize("name", CORNERS)
def test_tiles_lie_where_morecantile_and_gdal_put_them(tmp_path, name):
    west, north = CORNERS[name]
    centred = f"+proj=aeqd +lon_0={west} +lat_0={north} +datum=WGS84"
    transform = Affine(2000, 0, 0, 0, -2000, 0)
    scene = write_scene(tmp_path / "a/a.tif", texture(1, 200, 200), transform, centred)
    check_against_gdal(scene, morecantile.tms.get(name), grid=name)


def test_a_national_grid_comes_from_its_ogc_file(tmp_path):
    (tmp_path / "british.json").write_text(british().model_dump_json(), encoding="utf-8-sig")
    transform = Affine(0.01, 0, -3, 0, -0.01, 54)
    scene = write_scene(tmp_path / "a/a.tif", texture(1, 200, 200), transform, "EPSG:4326")
    check_against_gdal(scene, british(), grid="british.json")


def test_a_grid_whose_datum_shift_differs_by_region_loses_no_part_of_a_scene(tmp_path):
    spanish = morecantile.TileMatrixSet.custom([-1e5, 38e5, 12e5, 51e5], CRS(23030), maxzoom=9)
    (tmp_path / "spanish.json").write_text(spanish.model_dump_json())
    write_scene(tmp_path / "a/a.tif", flat(RED, 360, 180), Affine(1, 0, -180, 0, -1, 90), 4326)
    pictures = render(tmp_path / "a", grid="spanish.json", zoom=[2, 2])
    assert len(pictures) == 16
    assert all((picture == (*RED, 255)).all() for picture in pictures.values())


@pytest.mark.parametrize(
    ("name", "zoom", "tiles"),
    [
        ("WorldCRS84Quad", 0, 2),
        ("UPSAntarcticWGS84Quad", 1, 4),
        ("NZTM2000Quad", 1, 4),
        ("EuropeanETRS89_LAEAQuad", 1, 4),
    ],
)
def test_a_scene_of_the_whole_world_fills_any_grid(tmp_path, name, zoom, tiles):
    world = Affine(1, 0, -180, 0, -1, 90)
    write_scene(tmp_path / "a.tif", flat(RED, 360, 180), world, "EPSG:4326")
    pictures = render(tmp_path, grid=name, zoom=[zoom, zoom])
    assert len(pictures) == tiles
    assert all((picture == (*RED, 255)).all() for picture in pictures.values())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cellSize": 3000.0}, "not a quadtree"),
        ({"cornerOfOrigin": "bottomLeft"}, "rows count from the bottom"),
        ({"pointOfOrigin": "here"}, "not an OGC tile matrix set"),
    ],
)
def test_a_grid_file_that_cannot_be_used_is_refused(tmp_path, change, cause):
    document = json.loads(british().model_dump_json())
    document["tileMatrices"][1] |= change
    (tmp_path / "british.json").write_text(json.dumps(document))
    write_scene(tmp_path / "a/a.tif", flat(RED))
    assert cause in refusal(tmp_path / "a", grid="british.json")


def test_a_scene_off_the_grid_and_a_zoom_that_it_lacks_are_refused(tmp_path):
    write_scene(tmp_path / "a.tif", flat(RED))
    assert "a.tif lies wholly outside NZTM2000Quad" in refusal(tmp_path, grid="NZTM2000Quad")
    assert "has no zoom 0" in refusal(tmp_path, grid="UTM31WGS84Quad", zoom=[0, 5])


@pytest.mark.parametrize(
    ("name", "lonlat", "zoom"),
    [
        ("NZTM2000Quad", (180, -38), 4),
        ("UPSArcticWGS84Quad", (45, 89.9), 6),
        ("UPSAntarcticWGS84Quad", (179, -89.9), 3),
        ("UPSArcticWGS84Quad", (0, 89), 0),
        ("EuropeanETRS89_LAEAQuad", (-20, 64), 13),
    ],
)
def test_a_tiles_outline_holds_what_the_tile_does_and_no_more(name, lonlat, zoom):
    matrices, grid = morecantile.tms.get(name), Recipe(grid=name).load_grid()
    theirs = matrices.tile(*lonlat, zoom, geographic_crs=CRS(4326))
    west, south, east, north = matrices.xy_bounds(theirs)
    across, up = np.random.default_rng(0).uniform(-0.3, 1.3, (2, 4000))
    from_centre = np.maximum(abs(across - 0.5), abs(up - 0.5))
    points = Transformer.from_crs(grid.crs, 4326, always_xy=True).transform(
        west + across * (east - west), south + up * (north - south)
    )
    tile = Tile(zoom, theirs.x, theirs.y)
    for outline in (lonlat_outline(tile, grid), extent_of([tile], grid)):
        assert outline.is_valid
        assert shapely.box(-180, -90, 180, 90).covers(outline)
        assert shapely.intersects_xy(outline, *points)[from_centre < 0.498].all()
        assert not shapely.intersects_xy(outline, *points)[from_centre > 0.502].any()


def test_a_tile_of_512_pixels_covers_the_same_ground_in_twice_the_detail(tmp_path):
    write_scene(tmp_path / "a.tif", texture(1, 600, 300))
    large, small = render(tmp_path, tile_size=512), render(tmp_path)
    assert (max(large).z, max(small).z) == (9, 10)
    assert {picture.shape for picture in large.values()} == {(512, 512, 4)}
    assert np.array_equal(stitch(large, 9)[0][:, :768], stitch(small, 10)[0])
