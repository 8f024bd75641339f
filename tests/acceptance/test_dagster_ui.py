"""What a person sees in Dagster's UI, in a real browser and with the real daemon."""

import signal
import subprocess
import threading

import psutil
import pytest
from playwright.sync_api import expect

from geo_assets.sql.database import Database
from tests.support.browser import chromium, new_page
from tests.support.dagster_ui import dagster_ui
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.services import eventually, has_ended, kill_tree
from tests.support.site import COMMAND, LAYER, Site, cut_short
from tests.support.stac import file_reply, stac_server

FAR = 20 * 256 + 20
NEVER = "0 0 29 2 *"
LOCATION = "locations/geo_assets.definitions"
PATIENCE = {"timeout": 120_000}


@pytest.fixture
def page():
    with chromium() as browser, new_page(browser, None) as page:
        page.set_viewport_size({"width": 1900, "height": 1000})
        yield page


def show_assets(page, ui):
    page.goto(f"{ui.url}/{LOCATION}/asset-groups/{LAYER}/lineage")


@pytest.mark.long
def test_the_ui_shows_what_is_built_and_what_is_pending(site, server, page):
    site.configure(schedule=NEVER, poll="2s")
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(GREEN), FAR, 20)
    with dagster_ui(site.folder) as ui:
        eventually(lambda: ui.checks(LAYER)["complete"] == "FAILED")
        show_assets(page, ui)
        expect(page.get_by_text("0% filled", exact=True)).to_have_count(2, **PATIENCE)
        page.goto(f"{ui.url}/assets/{LAYER}/scenes")
        page.get_by_role("button", name="Materialize").first.click()
        eventually(lambda: ui.checks(LAYER)["complete"] == "SUCCEEDED", pause=1)
        show_assets(page, ui)
        expect(page.get_by_text("100% filled")).to_have_count(2, **PATIENCE)

        # With the sensor off, a correction stays pending until a person backfills it.
        ui.stop_sensor_for_good(f"{LAYER}_blocks", ticking=f"{LAYER}_watermark")
        site.deliver("b.tif", flat(BLUE), FAR, 20)
        page.goto(f"{ui.url}/{LOCATION}/jobs/{LAYER}_ingest")
        page.get_by_role("button", name="Materialize").first.click()
        eventually(lambda: ui.runs(f"{LAYER}_ingest", "SUCCESS"), pause=1)
        eventually(lambda: ui.checks(LAYER)["complete"] == "FAILED")
        show_assets(page, ui)
        expect(page.get_by_text("50% filled")).to_be_visible(**PATIENCE)
        page.goto(f"{ui.url}/assets/{LAYER}/tiles")
        page.get_by_role("button", name="Materialize").first.click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_text("Failed and missing", exact=True).click()
        expect(dialog).to_contain_text(str(tile_at(20, 0, 6)), **PATIENCE)
        dialog.get_by_role("button", name="Launch 1 run").click()
        eventually(lambda: ui.checks(LAYER)["complete"] == "SUCCEEDED", pause=1)
        assert site.published() == site.clean_build(server)

        ui.add_partition(f"{LAYER}_blocks", "all")
        cut_short(damaged := site.deliver("a.tif", texture(1, 200, 200), 20, 20))
        page.goto(f"{ui.url}/{LOCATION}/jobs/{LAYER}_build")
        page.get_by_role("button", name="Materialize all").click()
        (failed,) = eventually(lambda: ui.runs(None, "FAILURE"), pause=1)
        page.goto(f"{ui.url}/runs/{failed['runId']}?logs=type%3ARUN_FAILURE")
        expect(page.get_by_text(str(damaged)).first).to_be_visible(**PATIENCE)
        eventually(lambda: ui.checks(LAYER)["complete"] == "FAILED")


@pytest.mark.long
def test_killed_builds_and_a_killed_database_stall_nothing(tmp_path, page):
    site, may_render, rendering = Site(tmp_path / "site"), threading.Event(), threading.Event()
    scene = site.deliver("a.tif", flat(RED), 20, 20)

    def hold_back(request):
        if request.headers["Range"] != "bytes=0-0":
            rendering.set()
            may_render.wait()
        return file_reply(request, scene.read_bytes())

    with stac_server({"/a.tif": hold_back}) as web:
        site.configure(source=f"{web.url}/a.tif", poll="2s", settle="5200w")
        with dagster_ui(site.folder) as ui:
            try:
                for _ in range(2):
                    rendering.clear()
                    with subprocess.Popen([*COMMAND, "build"], cwd=site.folder) as build:
                        assert rendering.wait(120)
                        kill_tree(build.pid)
            finally:
                may_render.set()
            eventually(lambda: len(ui.runs(f"{LAYER}_build", "FAILURE")) == 2, pause=1)
            page.goto(f"{ui.url}/runs")
            expect(page.get_by_text("Failure", exact=True)).to_have_count(2, **PATIENCE)

            cluster = Database.of(site.project).cluster
            server = psutil.Process(int((cluster.folder / "postmaster.pid").read_text().split()[0]))
            server.send_signal(signal.SIGKILL)
            site.configure(settle="0s")
            # No command is used here, because it would start the database itself.
            eventually((site.target / f"{tile_at()}.png").exists, pause=1)
            eventually(lambda: ui.checks(LAYER)["complete"] == "SUCCEEDED", pause=1)
            family = psutil.Process(ui.process.pid).children(recursive=True)
    eventually(lambda: all(map(has_ended, family)), seconds=5)
    assert not cluster.is_running()


@pytest.mark.long
def test_dagster_ends_even_if_ui_is_killed(site):
    with dagster_ui(site.folder, status=-signal.SIGKILL) as ui:
        family = psutil.Process(ui.process.pid).children(recursive=True)
        assert len(family) > 3
        ui.process.kill()
        eventually(lambda: all(map(has_ended, family)), seconds=20)
