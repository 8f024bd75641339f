"""The map, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect

from geo_assets.core.errors import GeoAssetsError
from tests.support.browser import chromium, maplibre, new_page
from tests.support.features import square, write_geojson
from tests.support.pictures import decode
from tests.support.scenes import BLUE, GREEN, RED, flat, texture
from tests.support.serving import serving

MARKUP = "<img src=x onerror=alert(1)>"
LEFT, RIGHT = (570, 380), (970, 380)
"""Of the page, in the two halves of a layer that is twice as wide as it is high."""

expect.set_options(timeout=60_000)
# Dagster, building in the thread in which Playwright has an event loop.
pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def built(site):
    site.deliver("plain.tif", flat(RED, 200, 200), 20, 20)
    site.deliver(f"{MARKUP}.tif", flat(GREEN, 200, 200), 220, 20)
    site.configure(attribution=MARKUP)
    return site


def colours(page, release):
    page.wait_for_selector(f'body[data-drawn="{release}"]')
    picture = decode(page.screenshot())
    return [tuple(picture[y - 60, x, :3]) for x, y in (LEFT, RIGHT)]


def test_a_click_names_the_scene_and_releases_are_stepped_through(built, browser):
    built.build()
    with serving(built.folder) as base, new_page(browser, maplibre()) as page:
        page.goto(base)
        assert colours(page, "map@1") == [RED, GREEN]
        expect(page.locator("#badges")).to_have_text("Fresh")
        expect(page.locator("#credit")).to_have_text(MARKUP)
        used = page.locator("#pixel li.used strong")
        for point, name in ((LEFT, "plain.tif"), (RIGHT, f"{MARKUP}.tif")):
            page.mouse.click(*point)
            expect(used).to_have_text(name)

        built.deliver("top.tif", flat(BLUE, 200, 200), 220, 20)
        built.build()
        assert colours(page, "map@2") == [RED, BLUE]
        expect(used).to_have_text("top.tif")
        page.click("#earlier")
        assert colours(page, "map@1") == [RED, GREEN]
        expect(used).to_have_text(f"{MARKUP}.tif")

        cut = built.deliver("cut.tif", texture(1), 20, 20)
        cut.write_bytes(cut.read_bytes()[:9000])
        with pytest.raises(GeoAssetsError, match="cut short"):
            built.build()
        page.click("#later")
        changed = len(built.ask_json("changes", "map", "--since", 1)["changed"])
        counts = {"scenes": "3 scenes", "changes": f"{changed} tiles", "pending": "1 block"}
        for overlay, count in counts.items():
            page.check(f"#{overlay}")
            expect(page.locator(f"label.{overlay} output")).to_have_text(count)
        page.mouse.move(RIGHT[0], RIGHT[1] + 50)
        expect(page.locator("#hint")).to_contain_text(f"{MARKUP}.tif")
        assert page.locator("img").count() == 1  # The icon.
        assert page.faults == []


@pytest.mark.long
def test_another_grid_is_drawn_by_a_local_library_and_an_altered_one_is_not_run(
    built, browser, tmp_path
):
    built.other_layers["other"] = {"source": "scenes", "grid": "WorldCRS84Quad"}
    built.configure()
    built.build()
    with serving(built.folder, "--maplibre", maplibre()) as base, new_page(browser, None) as page:
        page.goto(base)
        colours(page, "map@1")
        page.select_option("#layer", "other")
        assert colours(page, "other@1") == [RED, GREEN]
        page.mouse.click(*LEFT)
        expect(page.locator("#pixel li.used strong")).to_have_text("plain.tif")
        assert page.faults == []

    altered = shutil.copytree(maplibre(), tmp_path / "altered")
    with (altered / "maplibre-gl.js").open("a") as script:
        script.write("\n;")
    with serving(built.folder) as base, new_page(browser, altered) as page:
        page.goto(base)
        expect(page.locator("#notice")).to_contain_text("MapLibre GL JS did not load")


@pytest.mark.long
def test_a_click_on_a_feature_shows_its_attributes_and_history(site, browser):
    site.configure(key="code")
    for name in ("plain", MARKUP):
        towns = [
            (square(20 + 200 * at, 20, 200), {"code": f"0{at}", "name": name}) for at in (0, 1)
        ]
        write_geojson(site.scenes / "towns.geojson", towns)
        site.build()
    with serving(site.folder) as base, new_page(browser, maplibre()) as page:
        page.goto(base)
        assert colours(page, "map@2") == [(0x8C, 0xC5, 0xC3)] * 2
        page.mouse.click(*RIGHT)
        expect(page.locator("#pixel li dd")).to_have_text(["01", MARKUP])
        versions = ["Revision 2: changed name", "Revision 1: added"]
        expect(page.locator("#pixel .version b")).to_have_text(versions)
        expect(page.locator("#pixel .version").first).to_contain_text(
            f"on showname: plain → {MARKUP}"
        )
        assert page.faults == []
