"""The map as a reviewer's tool, in Chromium."""

import re

import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from tests.support.browser import PHONE, chromium, maplibre, new_page
from tests.support.features import in_degrees, write_geojson
from tests.support.pictures import decode
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.serving import serving
from tests.support.site import LAYER

expect.set_options(timeout=30_000)
pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")]


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def at(page, across, down=0.4):
    """Return a position on the map, given as shares of its sides."""
    box = page.locator("main").bounding_box()
    return box["x"] + across * box["width"], box["y"] + down * box["height"]


def colour(page, across):
    x, y = at(page, across)
    return tuple(decode(page.screenshot())[int(y), int(x), :3])


def drawn(page, release):
    page.wait_for_selector(f'body[data-drawn="{release}"]')


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_a_delivery_is_compared_with_the_served_release_and_approved(site, browser, device):
    site.configure(approval=True)
    site.deliver("town.tif", flat(RED, 512, 512))
    site.deliver("island.tif", flat(GREEN), 1300, 20)
    site.deliver("far.tif", flat(GREEN), 20, 1300)
    site.build()
    site.ask("approve", LAYER)
    site.deliver("town.tif", flat(BLUE, 512, 512))
    (site.scenes / "island.tif").unlink()
    site.build()
    with serving(site.folder) as base, new_page(browser, maplibre(), **device) as page:
        page.goto(base)
        expect(page.locator(".figures p")).to_have_text(["0added", "1corrected", "1withdrawn"])
        expect(page.locator("#summary .lost")).to_contain_text("lost its coverage")
        expect(page.locator("#areas button")).to_have_count(2)
        page.locator("#areas button").first.tap() if device else page.keyboard.press("n")
        expect(page.locator("#areas button").first).to_have_attribute("aria-current", "true")
        page.wait_for_selector('body[data-compared="map@1"]')
        page.wait_for_timeout(1500)
        assert (colour(page, 0.3), colour(page, 0.7)) == (RED, BLUE)
        page.locator("#handle").press("Home")
        assert colour(page, 0.3) == BLUE

        (page.touchscreen.tap if device else page.mouse.click)(*at(page, 0.7))
        expect(page.locator("#pixel li.used strong")).to_have_text("town.tif")
        expect(page.locator("#pixel li.used strong")).to_be_in_viewport()

        site.deliver("late.tif", flat(GREEN), 20, 20)
        site.build()
        expect(page.locator("#review-text")).to_contain_text("Release 3 has arrived since.")
        site.ask(*page.locator("#approve").inner_text().split()[1:])
        expect(page.locator("#release option:checked")).to_have_text("Release 2 (served)")
        assert page.faults == []


def test_the_address_holds_the_view_and_a_dead_link_says_so(site, browser):
    site.other_layers["other"] = {"source": "scenes", "bands": [2, 1, 3]}
    site.other_layers["degrees"] = {"source": "scenes", "grid": "WorldCRS84Quad"}
    site.configure()
    for paint in (BLUE, GREEN, RED):
        site.deliver("a.tif", flat(paint, 400, 400), 20, 20)
        site.build()
    site.ask("gc", "--keep", 2)
    with serving(site.folder) as base, new_page(browser, maplibre()) as page:
        page.goto(f"{base}/#map@1")
        expect(page.locator("#notice")).to_contain_text("Release 1 of map has expired")
        page.goto(f"{base}/#none")
        expect(page.locator("#notice")).to_contain_text("There is no layer “none”")
        drawn(page, "map@3")
        page.locator("#map canvas").press("Enter")
        expect(page.locator("#pixel li.used strong")).to_have_text("a.tif")
        place = page.locator("#pixel > p").first.inner_text()[:6]
        page.click("#earlier")
        expect(page.locator("#tilejson")).to_have_attribute("href", "map@2.json")
        page.go_back()
        expect(page.locator("#tilejson")).to_have_attribute("href", "map.json")

        page.get_by_label("Show other").check()
        expect(page).to_have_url(re.compile("view=.*point=.*layers=other:70"))
        page.reload()
        drawn(page, "map@3")
        assert colour(page, 0.3) == pytest.approx((60, 140, 0), abs=3)
        view = re.search("view=[^&]*", page.url)[0]
        page.select_option("#layer", "other")
        drawn(page, "other@3")
        assert view in page.url
        page.select_option("#layer", "degrees")
        drawn(page, "degrees@3")
        expect(page.locator("#pixel > p").first).to_contain_text(place)
        assert colour(page, 0.4) == RED

        page.route("**/explain*", lambda route: route.fulfill(status=503, body="Down."))
        page.mouse.click(*at(page, 0.6))
        expect(page.locator("#pixel")).to_have_text("This point could not be explained. Down.")


def test_legends_readings_and_tiles_that_fail(site, browser):
    site.deliver("a.tif", np.full((200, 200, 1), 11, np.uint8), 20, 20)
    site.configure(style={"kind": "classes", "table": {"11": "#466b9f", "41": "#68ab5f"}})
    site.other_layers["height"] = {"source": "scenes", "style": "terrain", "scale": 1.5}
    site.other_layers["ramp"] = {"source": "scenes", "style": {"kind": "ramp", "range": [0, 40]}}
    site.configure()
    site.build()
    with serving(site.folder) as base, new_page(browser, maplibre()) as page:
        page.goto(base)
        drawn(page, "map@1")
        expect(page.locator("#legend li")).to_have_text(["11", "41"])
        page.mouse.click(*at(page, 0.5))
        expect(page.locator(".reading")).to_have_text("Class 11")
        page.select_option("#layer", "height")
        expect(page.locator(".reading")).to_have_text("Height 16.5 m")
        drawn(page, "height@1")
        assert min(colour(page, 0.4)) > 120
        page.select_option("#layer", "ramp")
        expect(page.locator("#legend .ticks span")).to_have_text(["0", "20", "40"])
    site.pack_of(tile_at()).unlink()
    with serving(site.folder) as base, new_page(browser, maplibre()) as page:
        page.goto(base)
        expect(page.locator("#notice")).to_contain_text("could not be loaded (status 503)")


def test_a_tap_beside_a_point_reaches_every_feature_there(site, browser):
    site.configure(key="code")
    points = [(in_degrees(shapely.Point(100, 100)), {"code": code}) for code in range(7)]
    write_geojson(site.scenes / "points.geojson", points)
    site.build()
    with serving(site.folder) as base, new_page(browser, maplibre(), **PHONE) as page:
        page.goto(base)
        drawn(page, "map@1")
        assert "view=10/" in page.url
        x, y = at(page, 0.5, 0.5)
        page.touchscreen.tap(x + 12, y)
        expect(page.locator("#pixel li")).to_have_count(7)
        page.locator("#pixel summary").last.tap()
        expect(page.locator("#pixel li").last.locator(".version b")).to_have_text(
            "Revision 1: added"
        )


def test_a_base_map_is_drawn_under_the_layers(site, browser):
    site.other_layers["base"] = {"source": "wide", "zoom": [8, 12]}
    site.configure()
    site.deliver("../wide/a.tif", flat(GREEN, 600, 400), -200, -100)
    site.deliver("a.tif", flat(RED, 100, 200))
    site.build()
    with serving(site.folder) as first:
        options = ("--basemap", f"{first}/base/{{z}}/{{x}}/{{y}}.png", "--basemap-credit", "<b>Us")
        with serving(site.folder, *options) as base, new_page(browser, maplibre()) as page:
            page.goto(base)
            drawn(page, "map@1")
            assert (colour(page, 0.1), colour(page, 0.5)) == (GREEN, RED)
            expect(page.locator("#credit")).to_have_text("<b>Us")
