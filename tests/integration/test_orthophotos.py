"""Cutlines, balance and feathering through builds, reports and `explain`."""

import tomllib

import numpy as np
import pytest
import shapely

import geo_assets
from tests.support.features import in_degrees, write_geojson
from tests.support.scenes import BLUE, RED, flat, lonlat, placed, texture, tile_at, with_ancestors
from tests.support.site import LAYER, LOWEST

GROUND = 60 + texture(3, 1400, 200) // 2
WHOLE = shapely.Point(500, 380).buffer(560)


def cut(site, **areas):
    features = [(in_degrees(area), {"sheet": name}) for name, area in areas.items()]
    write_geojson(site.folder / "cut.geojson", features)


def fly(site, name, left, offset):
    site.deliver(name, GROUND[:, left : left + 400] + np.uint8(offset), left, 20)


@pytest.mark.parametrize("cutline", ["cut.geojson", {"file": "cut.geojson", "match": "sheet"}])
def test_a_hole_in_a_cutline_rebuilds_only_its_tile(site, cutline):
    site.deliver("a.tif", texture(1, 1024, 768))
    cut(site, a=WHOLE)
    site.configure(cutline=cutline)
    site.build()
    cut(site, a=WHOLE - shapely.box(300, 300, 310, 310))
    assert site.plan().settings == ["cutline"]
    assert site.rebuild() == with_ancestors([tile_at(1, 1)], LOWEST)
    assert site.picture(tile_at(1, 1))[49, 49, 3] == 0
    assert "new settings (cutline)" in site.ask("history", LAYER)


def test_a_build_names_the_scenes_and_polygons_that_have_no_partner(site):
    site.deliver("a.tif", flat(RED))
    site.deliver("b.tif", flat(BLUE), 100)
    site.deliver("c.tif", flat((0, 0, 0)), 200)
    cut(site, a=WHOLE, c=WHOLE, gone=WHOLE)
    site.configure(cutline={"file": "cut.geojson", "match": "sheet"}, collar=True)
    report = site.build().mosaic
    assert (report.without_polygon, report.without_scene) == (["b.tif"], ["gone"])
    assert report.all_collar == ["c.tif"]
    assert "no polygon of the cutline matches: b.tif." in site.ask("build")


def test_a_new_scene_is_matched_to_its_neighbours_and_only_its_tiles_are_built(site):
    fly(site, "a.tif", 0, 0)
    fly(site, "b.tif", 300, 40)
    first = site.ask_json("balance", LAYER, "--reference", "a*")
    assert (first["solved"], first["added_setting"]) == (["a.tif", "b.tif"], True)
    assert first["before"] == pytest.approx(40)
    assert first["after"] < 0.5
    assert site.build().mosaic is None
    file = site.folder / "map.balance.toml"
    file.write_text(text := f"# Checked on Monday.\n{file.read_text()}")

    fly(site, "c.tif", 600, 25)
    assert site.build().mosaic.without_balance == ["c.tif"]
    assert geo_assets.balance(site.project, LAYER).solved == ["c.tif"]
    assert file.read_text().startswith(text)
    assert site.rebuild() == with_ancestors([tile_at(2), tile_at(3)], LOWEST)
    assert (
        abs(site.picture(tile_at(3))[20:220, :232, :3] - GROUND[:, 768:1000].astype(int)).max() <= 1
    )

    file.write_text(file.read_text().replace('[scenes."c.tif"]', '# Hazy.\n[scenes."c.tif"]'))
    fly(site, "b.tif", 300, 10)
    assert site.build().mosaic.outdated_balance == ["b.tif"]
    assert "balanced 1 scene, and left 2 unchanged" in site.ask("balance", LAYER)
    assert "# Hazy." in file.read_text()
    entries = tomllib.loads(file.read_text())["scenes"]
    assert entries["b.tif"]["offset"] == pytest.approx([-10] * 3, abs=0.5)
    assert "every scene has an entry" in site.ask("balance", LAYER)

    file.write_text("broken [")
    assert "--all" in site.ask("build", status=1)
    assert len(site.ask_json("balance", LAYER, "--all")["solved"]) == 3
    assert "matches no scene" in site.ask("balance", LAYER, "--reference", "z*", status=2)


def test_explain_gives_weights_and_the_balance_at_a_point_in_any_crs(site):
    site.deliver("a.tif", flat((40,) * 3, 400, 256))
    site.deliver("b.tif", flat((100,) * 3, 312, 256), 200)
    site.build()
    (site.folder / "balance.toml").write_text('[scenes."b.tif"]\ngain = 2')
    site.configure(feather=9000, balance="balance.toml")
    site.build()

    x, y = placed() @ (235.5, 100.5)
    lower, upper, _ = site.explain(point=(x, y), crs="EPSG:3857").sources
    assert 0 < upper.weight < lower.weight
    assert lower.weight + upper.weight == pytest.approx(1)
    value = site.picture(tile_at())[100, 235, 0]
    assert value == pytest.approx(40 * lower.weight + 200 * upper.weight, abs=1)
    assert (lower.balance, upper.balance) == (None, {"gain": [2], "offset": [0]})
    assert [source.weight for source in site.explain(point=lonlat(450, 100)).sources[:2]] == [
        None,
        1,
    ]

    text = site.ask("explain", LAYER, "--point", f"{x},{y}", "--crs", "EPSG:3857")
    assert f"(weight {upper.weight:.0%})" in text
    assert "balanced with gain=[2.0]" in text
    assert "--crs" in site.ask("explain", LAYER, "--point", f"{x},{y}", status=2)
    assert "not a known" in site.ask("explain", LAYER, "--point", "1,2", "--crs", "x", status=2)
    releases = geo_assets.history(site.project, LAYER).releases
    assert [release.settings for release in releases] == [[], ["balance", "feather"]]


def test_recover_does_not_hide_an_edit_that_has_not_been_built(site):
    site.deliver("a.tif", flat(RED))
    cut(site, a=shapely.box(0, 0, 50, 50), b=WHOLE)
    site.configure(cutline="cut.geojson")
    site.build()
    assert geo_assets.recover(site.project).layers[LAYER].behind is None
    site.configure(cutline={"file": "cut.geojson", "match": "sheet"})
    assert geo_assets.recover(site.project).layers[LAYER].behind
    assert site.plan().settings == ["cutline"]
