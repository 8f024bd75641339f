"""A layer through time: each period is built, published and maintained as a pyramid of its own."""

import json
import shutil
from datetime import datetime

import pytest

import geo_assets
from geo_assets import GeoAssetsError
from geo_assets.core.periods import period_of
from tests.support.pictures import decode
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, texture, tile_at
from tests.support.site import LAYER, cut_short

MAY, JUNE, JULY = "2026-05", "2026-06", "2026-07"
TILES = 3
"""In each period, with one at each zoom."""


@pytest.fixture
def monthly(site):
    site.configure(period="month", acquired="%Y%m%d", zoom=[8, 10], block_zoom=9)
    site.deliver("a_20260510.tif", flat(RED), 20, 20)
    site.deliver("b_20260601.tif", flat(GREEN), 20, 20)
    site.build()
    return site


def colour(site, period):
    return tuple(decode((site.target / f"{period}/{tile_at()}.png").read_bytes())[50, 50, :3])


def published_periods(site):
    return sorted(path.name for path in site.target.iterdir() if path.is_dir())


def work(result):
    return {
        name: (p.built, p.removed) for name, p in result.periods.items() if p.built or p.removed
    }


@pytest.mark.parametrize(
    ("unit", "name"),
    {
        "day": "2027-01-01",
        "week": "2026-W53",
        "month": "2027-01",
        "quarter": "2027-Q1",
        "year": "2027",
    }.items(),
)
def test_a_period_is_named_in_utc(unit, name):
    assert period_of(datetime.fromisoformat("2026-12-31T23:30-01:00"), unit) == name


def test_a_late_item_builds_only_its_period_and_an_emptied_period_goes(monthly, server):
    assert (colour(monthly, MAY), colour(monthly, JUNE)) == (RED, GREEN)
    monthly.deliver("c_20260531.tif", flat(BLUE), 20, 20)
    assert {name: p.to_build for name, p in monthly.plan().periods.items()} == {MAY: TILES, JUNE: 0}
    assert monthly.ask_json("status", "--period", JUNE)["layers"][LAYER]["behind"] is None
    monthly.ask("status", "--check", "--period", MAY, status=1)
    assert (work(monthly.build()), colour(monthly, MAY)) == ({MAY: (TILES, 0)}, BLUE)

    (monthly.scenes / "b_20260601.tif").rename(monthly.scenes / "b_20260701.tif")
    assert work(monthly.build()) == {JUNE: (0, TILES), JULY: (TILES, 0)}
    assert published_periods(monthly) == list(monthly.status().periods) == [MAY, JULY]
    assert monthly.published() == monthly.clean_build(server)
    monthly.ask("verify", "--deep")
    assert work(monthly.build()) == {}


def test_the_json_of_each_period_has_the_keys_of_the_layer(monthly):
    for command in ("build", "plan", "status"):
        layer = monthly.ask_json(command)["layers"][LAYER]
        assert list(layer["periods"]) == [MAY, JUNE]
        assert layer["periods"][MAY].keys() | {"periods"} == layer.keys()
    assert layer["tiles"] == 2 * layer["periods"][MAY]["tiles"] == 2 * TILES


def test_a_scene_without_a_time_is_refused_with_the_remedy(site):
    site.configure(period="day")
    site.deliver("a.tif", flat(RED))
    with pytest.raises(GeoAssetsError, match=r"(?s)a.tif has no time.*set acquired"):
        site.build()


def test_one_period_is_built_alone_and_the_watermark_waits_for_the_rest(monthly):
    watermark = monthly.status().watermark
    for name in ("a_20260510.tif", "b_20260601.tif"):
        monthly.deliver(name, flat(BLUE), 20, 20)
    monthly.ask("build", "--period", JUNE, "--workers", 1)
    assert (colour(monthly, MAY), colour(monthly, JUNE)) == (RED, BLUE)
    assert monthly.status().watermark == watermark
    assert work(monthly.build()) == {MAY: (TILES, 0)}
    assert monthly.status().watermark > watermark
    assert MAY in monthly.ask("build", "--period", "2026-13", status=1)


def test_a_damaged_scene_leaves_every_period_whole(monthly, server):
    whole = cut_short(damaged := monthly.deliver("c_20260520.tif", texture(1), 20, 20))
    with pytest.raises(GeoAssetsError, match="cut short"):
        monthly.build()
    assert (colour(monthly, MAY), colour(monthly, JUNE)) == (RED, GREEN)
    damaged.write_bytes(whole)
    monthly.build()
    assert monthly.published() == monthly.clean_build(server)


def test_each_period_has_an_archive_and_the_tilejson_lists_them(monthly):
    monthly.configure(publish=["out", "scenes/map.pmtiles"], url="https://example.org/map")
    assert monthly.build().unused == []
    archives = sorted(monthly.scenes.glob("*.pmtiles"))
    assert [path.name for path in archives] == [f"map-{MAY}.pmtiles", f"map-{JUNE}.pmtiles"]
    root, may = (json.loads((monthly.target / p / "tiles.json").read_text()) for p in ("", MAY))
    assert may["tiles"] == [f"https://example.org/map/{MAY}/{{z}}/{{x}}/{{y}}.png"]
    assert (JUNE in root["tiles"][0], list(root["periods"])) == (True, [MAY, JUNE])

    monthly.ask("export", LAYER, monthly.folder / "may.pmtiles", "--period", MAY)
    assert (monthly.folder / "may.pmtiles").read_bytes() == archives[0].read_bytes()
    monthly.ask("export", LAYER, monthly.folder / "all.mbtiles")
    assert len(list(monthly.folder.glob("all-2026-0[56].mbtiles"))) == 2

    (monthly.scenes / "a_20260510.tif").unlink()
    assert monthly.build().unused == []
    assert [path.exists() for path in archives] == [False, True]


def test_periods_are_published_to_a_bucket(monthly, bucket):
    monthly.configure(publish=[f"s3://{bucket.name}/map"])
    monthly.build()
    (monthly.scenes / "a_20260510.tif").unlink()
    monthly.build()
    assert {key.split("/")[1] for key in bucket.keys("map/") if key.count("/") > 1} == {JUNE}
    monthly.ask("verify")


def test_a_period_has_its_own_history_changes_rollback_and_explanation(monthly):
    monthly.deliver("c_20260531.tif", flat(BLUE), 20, 20)
    monthly.build()
    in_may, point = (LAYER, "--period", MAY), "--point={},{}".format(*lonlat(50, 50))
    assert len(monthly.ask_json("history", *in_may)["releases"]) == 2
    assert len(monthly.ask_json("changes", *in_may, "--since", 1)["changed"]) == TILES
    sources = monthly.ask_json("explain", *in_may, point)["sources"]
    assert {source["name"][0]: source["state"] for source in sources} == {
        "a": "hidden",
        "c": "used",
    }
    assert "--period" in monthly.ask("explain", LAYER, point, status=1)
    assert MAY in monthly.ask("impact", monthly.scenes / "c_20260531.tif")

    monthly.ask("rollback", *in_may, "--to", 1)
    monthly.deliver("b_20260601.tif", flat(BLUE), 20, 20)
    monthly.build()
    assert (colour(monthly, MAY), colour(monthly, JUNE)) == (RED, BLUE)
    assert f"--period {MAY}" in monthly.ask("status", "--check", status=1)
    monthly.ask("rollback", LAYER, "--resume")
    assert colour(monthly, MAY) == BLUE
    monthly.ask("status", "--check")


def test_verify_repairs_a_period_and_gc_frees_one_that_has_gone(monthly):
    stored = monthly.store.root / "layers"
    next((stored / f"{LAYER}.{MAY}").rglob("*.pack")).unlink()
    (monthly.target / f"{JUNE}/{tile_at()}.png").unlink()
    monthly.ask("verify", "--period", JUNE, status=1)
    monthly.ask("verify", "--repair")
    monthly.build()
    monthly.ask("verify", "--deep")

    (monthly.scenes / "a_20260510.tif").unlink()
    monthly.build()
    geo_assets.gc(monthly.project, keep=1)
    with_tiles = [path for path in stored.rglob("*.pack") if b"\x89PNG" in path.read_bytes()]
    assert {path.relative_to(stored).parts[0] for path in with_tiles} == {f"{LAYER}.{JUNE}"}
    monthly.ask("verify", "--deep")


def test_recover_brings_back_every_period(monthly, server):
    monthly.deliver("c_20260701.tif", flat(BLUE), 20, 20)
    (monthly.scenes / "a_20260510.tif").unlink()
    monthly.build()
    before = monthly.ask_json("history", LAYER), monthly.status().watermark
    with server.database() as monthly.url:
        monthly.configure()
        geo_assets.recover(monthly.project)
        assert (monthly.ask_json("history", LAYER), monthly.status().watermark) == before
        assert work(monthly.build()) == {}
        monthly.ask("verify", "--deep")
        monthly.ask("audit")


def test_a_lost_store_is_built_again(monthly, server):
    shutil.rmtree(monthly.store.root)
    monthly.build()
    monthly.ask("verify", "--deep")
    assert monthly.published() == monthly.clean_build(server)


def test_a_damaged_scene_does_not_keep_another_period_from_being_published(monthly):
    cut_short(monthly.deliver("c_20260511.tif", texture(1), 20, 20))
    monthly.deliver("d_20260701.tif", flat(BLUE), 20, 20)
    with pytest.raises(GeoAssetsError, match="cut short"):
        monthly.build()
    assert (colour(monthly, MAY), colour(monthly, JULY)) == (RED, BLUE)


def test_a_second_export_removes_a_period_that_has_gone(monthly):
    monthly.ask("export", LAYER, copy := monthly.folder / "copy")
    (monthly.scenes / "a_20260510.tif").unlink()
    monthly.deliver("c_20260701.tif", flat((0, 0, 0)), 20, 20, nodata=0)
    assert "Every pixel is masked or nodata in 2026-07." in monthly.ask("build")
    monthly.ask("export", LAYER, copy)
    assert not (copy / MAY).exists()


def test_a_period_that_does_not_exist_or_whose_archive_is_taken_is_refused(monthly):
    for name in ("status", "verify", "gc"):
        assert "no period 2019-01" in monthly.ask(
            name, "--layer", LAYER, "--period", "2019-01", status=1
        )
    monthly.configure(publish=["map.pmtiles"])
    assert "overlap" in monthly.ask(
        "export", LAYER, monthly.folder / f"map-{MAY}.pmtiles", status=2
    )
