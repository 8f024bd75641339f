"""Styles, formats, grids and references, through whole builds."""

import json
import shutil
from pathlib import Path

import morecantile
import numpy as np
import pytest
import rasterio.shutil
import shapely
from affine import Affine

import geo_assets
from geo_assets.core.errors import SourceError
from tests.support.pictures import colours
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, tile_at, write_scene, write_vrt
from tests.support.site import LAYER, LOWEST

EXAMPLE = Path(__file__).parents[2] / "examples/ndvi"


def suffixes(site):
    return {name.partition(".")[2] for name, data in site.published().items() if data}


def write_cutline(site, right):
    box = shapely.box(*lonlat(0, 100), *lonlat(right, 0))
    (site.folder / "border.geojson").write_text(json.dumps(box.__geo_interface__))


@pytest.mark.long
def test_a_new_style_rebuilds_that_layer_alone(site):
    site.other_layers = {"other": {"source": "scenes", "zoom": [9, 10]}}
    site.configure()
    site.deliver("a.tif", flat((51, 0, 0)))
    geo_assets.build(site.project)
    site.configure(style={"gamma": 0.5})
    assert site.plan().settings == ["style"]
    results = geo_assets.build(site.project)
    assert (results[LAYER].built, results["other"].built, results["other"].revision) == (7, 0, 1)
    assert colours(site.picture(tile_at(zoom=LOWEST))) == {(10, 0, 0)}


def test_a_new_format_replaces_our_files_and_a_rollback_brings_them_back(built):
    before = built.published()
    theirs = built.target / f"{tile_at()}.webp"
    theirs.write_bytes(b"not ours")
    built.configure(format="jpeg", keep_releases=1)
    built.build()
    assert suffixes(built) == {"jpg", "webp"}
    assert built.verify(deep=True).intact
    theirs.unlink()

    geo_assets.rollback(built.project, LAYER, to=1)
    assert built.published() == before
    geo_assets.rollback(built.project, LAYER, resume=True)
    geo_assets.gc(built.project)
    assert suffixes(built) == {"jpg"}
    assert built.objects() == {row.work_key for row in built.ledger().values() if row.sha256}


@pytest.mark.long
def test_a_cutline_is_a_reference_whose_change_rebuilds_the_layer(site):
    site.deliver("a.tif", flat(RED, 400))
    write_cutline(site, 300)
    site.configure(cutline="border.geojson")
    site.build()
    sources = site.explain(tile_at()).sources
    assert [(one.name, one.role, one.used) for one in sources] == [
        ("a.tif", "primary", True),
        ("border.geojson", "reference", False),
    ]
    assert not site.explain(point=lonlat(350, 50)).sources[0].used
    steps = "SELECT count(DISTINCT step_id) FROM step_input WHERE role = 'reference'"
    assert site.sql(steps) == site.sql("SELECT count(*) FROM process_step")
    assert site.ask_json("impact", "border.geojson")["layers"] == {}
    reached = site.ask_json("impact", "border.geojson", "--references")["layers"][LAYER]
    assert (reached["tiles"], reached["releases"]) == (len(site.tiles()), [1])

    write_cutline(site, 50)
    assert site.status().behind
    assert site.plan().settings == ["cutline"]
    site.build()
    assert tile_at(1) not in site.tiles()
    assert np.count_nonzero(site.picture(tile_at())[..., 3]) == 50 * 100
    assert site.sql("SELECT supersedes FROM source WHERE supersedes IS NOT NULL") == [
        (sources[1].id,)
    ]

    site.sql("DROP SCHEMA geo_assets CASCADE")
    geo_assets.recover(site.project)
    assert site.explain(tile_at(), release=1).sources == sources
    assert geo_assets.audit(site.project).intact

    (site.folder / "border.geojson").unlink()
    with pytest.raises(SourceError, match=r"(?s)border\.geojson cannot be read.*cutline"):
        site.build()


@pytest.mark.long
def test_the_ndvi_example_builds_and_builds_again_when_its_function_is_edited(site, monkeypatch):
    shutil.copytree(EXAMPLE, site.folder, dirs_exist_ok=True)
    monkeypatch.setenv("GEO_ASSETS_DATABASE_URL", site.url)
    site.target = site.folder / "tiles/ndvi"
    site.deliver("a.tif", flat((20, 0, 0, 180)), photometric="minisblack")
    geo_assets.build(site.project)
    assert colours(site.picture(tile_at())) == {(0x0B, 0x4A, 0x22)}  # 160 / 200, the ramp's top.

    source = site.folder / "indices.py"
    source.write_text(source.read_text().replace("red, near_infrared =", "near_infrared, red ="))
    assert geo_assets.build(site.project)["ndvi"].built == len(site.tiles())
    assert colours(site.picture(tile_at())) == {(0x8A, 0x5A, 0x2B)}


def test_terrain_keeps_its_heights_over_the_blocks_too(site):
    site.deliver("a.tif", flat((0,), 512, 512) + np.float32(1234.56))
    site.configure(style={"kind": "terrain", "encoding": "terrarium"}, format="webp")
    site.build()
    assert colours(site.picture(tile_at(zoom=LOWEST))) == {(132, 210, round(0.56 * 256))}


@pytest.mark.long
def test_what_a_layer_needs_and_lacks_is_measured_as_a_clean_build_would(site, server):
    site.deliver("a.tif", flat((10, 20, 30)).astype(np.uint16) * 100)
    assert 'style = { kind = "rgb", stretch = [1000, 3000] }' in site.ask("build")
    assert site.status().behind is None
    site.deliver("b.tif", flat((10, 20, 50)).astype(np.uint16) * 100, 300)
    assert site.build().measured["style"]["stretch"] == [[1000, 5000]]
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_layer_of_nothing_but_nodata_says_so(site):
    site.deliver("a.tif", flat((0,)), nodata=0)
    assert "no tiles because every pixel is nodata" in site.ask("build")


def test_a_new_order_rebuilds_only_where_scenes_overlap(site):
    site.deliver("a_20260101.tif", flat(RED, 400), 20, 20)
    site.deliver("b_20250101.tif", flat(BLUE), 20, 20)
    site.configure(acquired="%Y%m%d")
    site.build()
    site.configure(order="newest")
    assert {tile for tile in site.rebuild() if tile.z == 10} == {tile_at()}
    assert colours(site.picture(tile_at())) == {RED}
    names = [[one.name[0] for one in site.explain(tile_at(), release=n).sources] for n in (1, 2)]
    assert names == [["a", "b"], ["b", "a"]]


def test_the_ledger_and_the_lineage_are_right_on_another_grid_and_across_180(built):
    for scene in built.scenes.iterdir():
        scene.unlink()
    corner = Affine(0.01, 0, 179.5, 0, -0.01, -37)
    built.deliver("east.tif", flat(RED), transform=corner, crs="EPSG:4326")
    built.configure(grid="NZTM2000Quad", zoom=[3, 7], tile_size=512)
    built.build(allow_withdrawal=True)

    matrices = morecantile.tms.get("NZTM2000Quad")
    assert {tile.z for tile in built.ledger()} == {3, 4, 5, 6, 7}
    for point in ((179.6, -37.1), (-179.6, -37.9)):
        holding = (
            "SELECT z, x, y FROM tile_ledger WHERE ST_Intersects(geom, ST_Point(%s, %s, 4326))"
        )
        expected = [matrices.tile(*point, zoom) for zoom in range(3, 8)]
        assert sorted(built.sql(holding, *point)) == [(t.z, t.x, t.y) for t in expected]
        assert built.explain(point=point).sources[0].used
    extents = built.sql(
        "SELECT ST_Intersects(extent, ST_MakeEnvelope(-150, -90, 150, 90, 4326)) "
        "FROM lineage_record "
        "WHERE extent IS NOT NULL AND (parameters ->> 'revision' = '2' OR uri LIKE '%east.tif')"
    )
    assert set(extents) == {(False,)}
    west, _, east, _ = geo_assets.impact(built.project, "east.tif").layers[LAYER].extent
    assert (west, east) == pytest.approx((179.5, -179.5))


@pytest.mark.long
def test_a_vrt_and_a_netcdf_file_in_a_bucket(site, bucket):
    def upload(*names):
        for name in names:
            bucket.put(f"in/{name}", (site.scenes / name).read_bytes())

    site.deliver("parts/a.tif", flat(RED))
    write_vrt(site.scenes / "a.vrt", ["parts/a.tif"])
    plain = write_scene(site.folder / "b.tif", flat((70,)).astype(np.int16), crs="EPSG:3857")
    rasterio.shutil.copy(plain, site.scenes / "b.nc", driver="netCDF")
    upload("a.vrt", "parts/a.tif", "b.nc")
    site.other_layers = {"nc": {"source": bucket.uri("in/b.nc"), "style": "terrain"}}
    site.configure(source=bucket.uri("in"), exclude="*.nc")
    assert geo_assets.build(site.project)["nc"].tiles == 1

    site.deliver("parts/a.tif", flat(GREEN))
    upload("parts/a.tif")
    assert (site.plan().changed, site.plan().added) == (["a.vrt"], [])
    site.build()
    assert colours(site.picture(tile_at())) == {GREEN}
