"""The sensors' decisions, tick by tick, with real runs in this process."""

import os
import time

import dagster as dg
import pytest

from geo_assets.core.errors import BuildError
from geo_assets.orchestration.assets import tiles
from geo_assets.orchestration.sensors import runs, source
from geo_assets.sql.locks import build_lock, holding
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.services import eventually
from tests.support.site import LAYER, cut_short
from tests.support.stac import file_reply, item, stac_server

FAR = 20 * 256


def test_a_small_delivery_takes_one_run_and_then_all_sensors_are_quiet(site, daemon, server):
    assert daemon.run_all() == [[], [], []]
    site.deliver("a.tif", flat(RED), 20, 20)
    assert daemon.run_all() == [[True], [], []]
    assert daemon.run_all() == [[], [], []]
    assert (daemon.check("complete"), daemon.check("fresh")) == ("SUCCEEDED", "SUCCEEDED")

    site.configure(version="2", publish=["out", "copy"])
    assert daemon.run_all() == [[True], [], []]
    assert site.status().release == 2
    site.target = site.folder / "copy"
    site.configure(publish=["out"])
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_large_delivery_is_divided_among_runs_and_the_watermark_sensor_releases_it(
    site, daemon, server, monkeypatch
):
    monkeypatch.setattr(tiles, "SMALL_DELIVERY_TILES", 256)
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(BLUE), FAR, 20)
    assert daemon.run("source") == [True]
    assert (site.ledger(), site.status().watermark) == ({}, None)
    assert daemon.run_all() == [[], [True, True], [True]]
    assert site.published() == site.clean_build(server)


def test_a_tick_waits_for_a_file_that_is_about_to_settle(site, daemon):
    site.configure(settle="1s")
    site.deliver("a.tif", flat(RED), 20, 20)
    assert len(daemon.tick("source").run_requests) == 1


@pytest.mark.long
def test_a_source_that_lists_slowly_is_polled_by_runs(site, daemon, monkeypatch):
    monkeypatch.setattr(source, "_MAX_LISTING_SECONDS", 0.2)
    path = site.deliver("a.tif", flat(RED), 20, 20)

    def slow_item(_):
        time.sleep(0.5)
        return item("a", "a.tif")

    def ingestions():
        return len(
            daemon.instance.fetch_materializations(dg.AssetKey([LAYER, "scenes"]), 9).records
        )

    routes = {"/item.json": slow_item, "/a.tif": lambda asked: file_reply(asked, path.read_bytes())}
    with stac_server(routes) as api:
        site.configure(source=f"{api.url}/item.json")
        assert (daemon.run("source"), site.status().release) == ([True], 1)
        assert (eventually(lambda: daemon.run("source")), ingestions()) == ([True], 1)
        site.deliver("a.tif", flat(BLUE), 20, 20)
        assert (eventually(lambda: daemon.run("source")), ingestions()) == ([True], 2)
        path.write_text("This is no raster.")
        assert eventually(lambda: daemon.run("source")) == [False]
        time.sleep(2)  # The source has rested, but the pause after a failure is longer.
        assert "A run will poll it in" in daemon.tick("source").skip_message
    assert tuple(site.picture(tile_at())[50, 50, :3]) == BLUE


@pytest.mark.long
def test_a_file_that_is_still_arriving_is_left_and_holds_up_no_other(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.configure(settle="1h")
    assert "a.tif may still be arriving" in daemon.tick("source").skip_message

    site.configure(settle="4s")
    time.sleep(4)
    arriving = site.deliver("b.tif", flat(BLUE), 300, 20)
    (request,) = daemon.tick("source").run_requests
    arriving.write_bytes(b"II*")
    assert daemon.execute("source", request)
    assert site.sql("SELECT name FROM scene") == [("a.tif",)]


@pytest.mark.long
def test_a_failing_block_is_retried_later_then_given_up_and_the_night_starts_again(
    site, daemon, monkeypatch
):
    site.deliver("a.tif", flat(RED), 20, 20)
    cut_short(site.deliver("b.tif", texture(1, 200, 200), FAR, 20))
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 600)
    assert daemon.run("source") == [False]
    assert daemon.run("blocks") == [False]
    assert "1 to retry" in daemon.tick("blocks").skip_message

    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
    assert [daemon.run("blocks") for _ in range(5)] == [[False]] * 5
    with pytest.raises(
        BuildError, match=rf"gave up on 1 block\(s\), such as {tile_at(20, 0, 6)}"
    ) as error:
        daemon.tick("blocks")
    assert str(error.value).startswith(str(site.scenes / "b.tif"))
    assert (daemon.run("watermark"), daemon.check("complete")) == ([], "FAILED")
    assert daemon.nightly()
    assert daemon.run("blocks") == [False]


@pytest.mark.long
def test_a_feed_that_never_pauses_still_gets_releases(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.ingest()
    site.deliver("b.tif", flat(BLUE), 300, 20)
    assert daemon.run_all() == [[], [True], [True]]
    assert (site.status().release, daemon.run("source")) == (1, [True])


@pytest.mark.long
def test_an_older_run_that_finishes_late_does_not_move_the_watermark_back(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    daemon.ingest()
    (late_blocks,) = daemon.tick("blocks").run_requests
    site.build_in_dagster()
    site.configure(publish=["out", "copy"])
    (late_release,) = daemon.tick("watermark").run_requests
    site.deliver("a.tif", flat(GREEN), 20, 20, mtime=1.1e9)
    site.build_in_dagster()
    before = site.sql("SELECT * FROM source_watermark"), site.published()
    assert daemon.execute("blocks", late_blocks)
    assert daemon.execute("watermark", late_release)
    assert (site.sql("SELECT * FROM source_watermark"), site.published()) == before
    assert site.status().watermark.timestamp() == 1.1e9


@pytest.mark.long
def test_an_identical_redelivery_moves_only_the_watermark(site, daemon):
    path = site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.build_in_dagster()
    os.utime(path, (1.1e9, 1.1e9))
    assert daemon.run_all() == [[True], [], []]
    assert (site.status().revision, site.status().watermark.timestamp()) == (1, 1.1e9)


def test_time_alone_fails_the_freshness_check(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=time.time() - 7200)
    site.build_in_dagster()
    for max_age, outcome in (("3h", "SUCCEEDED"), ("1h", "FAILED")):
        site.configure(max_age=max_age)
        assert (daemon.run("watermark"), daemon.check("fresh")) == ([], outcome)


@pytest.mark.long
def test_the_nightly_run_finds_a_change_that_the_listing_hides(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.build_in_dagster()
    path = site.deliver("a.tif", flat(BLUE), 20, 20)
    found = path.stat()
    version = f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}:{found.st_ino}"
    site.sql(
        "UPDATE scene SET files = jsonb_set(files, '{rasters,0,1}', to_jsonb(%s::text))", version
    )
    assert site.plan().changed == []
    assert daemon.nightly()
    assert daemon.run_all() == [[], [True], [True]]
    assert tuple(site.picture(tile_at())[50, 50, :3]) == BLUE


@pytest.mark.long
def test_the_nightly_run_verifies_and_a_release_does_not(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.run_all()
    assert daemon.check("verified") is None
    assert daemon.nightly()
    assert daemon.check("verified") == "SUCCEEDED"
    (site.target / f"{tile_at()}.png").write_bytes(b"cut short")
    assert daemon.nightly()
    assert daemon.check("verified") == "FAILED"


@pytest.mark.long
def test_the_sensors_leave_a_rollback_in_place(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.run_all()
    first = site.published()
    site.deliver("a.tif", flat(BLUE), 20, 20)
    daemon.run_all()
    site.ask("rollback", LAYER, "--to", 1)
    assert daemon.run_all() == [[], [], []]
    for left in (300, 600):
        site.deliver("b.tif", flat(BLUE), left, 20)
        assert daemon.run_all() == [[True], [], []]
    assert daemon.run_all() == [[], [], []]
    assert (site.status().revision, site.status().release, site.published()) == (4, 1, first)


def test_the_sensors_stand_aside_for_the_command(site, daemon):
    site.deliver("a.tif", flat(RED))
    with site.connect() as connection, holding(connection, build_lock(LAYER)):
        assert daemon.run_all() == [[], [], []]


@pytest.mark.long
def test_expired_links_are_renewed_but_not_for_ever(site, daemon, monkeypatch):
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
    monkeypatch.setattr(runs, "MAX_ATTEMPTS", 2)
    path, token = site.deliver("a.tif", flat(RED), 20, 20), [0]
    can_render = [True]

    def asset(request):
        is_valid = request.path.endswith(f"SECRET{token[0]}")
        is_valid &= bool(can_render) or request.headers["Range"] == "bytes=0-0"
        return file_reply(request, path.read_bytes()) if is_valid else (403, {}, b"")

    def expire():
        token[0] += 1

    routes = {"/item.json": lambda _: item("a", f"a.tif?sig=SECRET{token[0]}"), "/a.tif": asset}
    with stac_server(routes) as api:
        site.configure(source=f"{api.url}/item.json")
        daemon.ingest()
        expire()
        assert daemon.run_all() == [[], [False], []]
        assert daemon.run_all() == [[True], [], []]
        assert tuple(site.picture(tile_at())[50, 50, :3]) == RED
        expire()
        assert (daemon.run_all(), site.status().revision) == ([[], [], []], 1)

        site.deliver("a.tif", flat(BLUE), 20, 20)
        daemon.ingest()
        can_render.clear()
        assert daemon.run("blocks") == [False]
        for _ in range(2):
            assert daemon.run_all() == [[False], [False], []]
        assert daemon.run("source") == []
    assert "SECRET" not in site.everything_recorded()
