"""A layer through time, as HTTP clients, GDAL's WMTS client and the map see it."""

import pytest
import rasterio
import requests
from playwright.sync_api import expect

from tests.support.browser import chromium, maplibre, new_page
from tests.support.pictures import decode
from tests.support.scenes import BLUE, GREEN, RED, flat, placed, tile_at
from tests.support.services import eventually
from tests.support.serving import serving

MIDDLE = (770, 380)
"""A place on the page that is near the middle of the map."""


@pytest.fixture
def served(site):
    site.configure(period="month", acquired="%Y%m%d", zoom=[8, 10])
    site.deliver("20260510.tif", flat(RED, 200, 200), 20, 20)
    site.deliver("20260610.tif", flat(GREEN, 200, 200), 20, 20)
    site.build()
    with serving(site.folder) as site.base:
        yield site


def colour(url):
    reply = requests.get(url)
    return tuple(decode(reply.content)[50, 50, :3]) if reply.ok else reply.status_code


def test_each_period_has_its_routes_and_its_time_in_wmts(served):
    may, july, newest = (
        f"{served.base}/map/{period}{tile_at()}.png" for period in ("2026-05/", "2026-07/", "")
    )
    assert [colour(url) for url in (may, july, newest)] == [RED, 404, GREEN]
    template = requests.get(f"{served.base}/map/2026-05.json").json()["tiles"][0]
    assert colour(template.format(**tile_at()._asdict())) == RED

    capabilities = f"{served.base}/WMTSCapabilities.xml"
    for query, expected in (("", GREEN), ("?period=2026-05", RED)):
        with (
            rasterio.Env(GDAL_ENABLE_WMS_CACHE=False),
            rasterio.open(f"WMTS:{capabilities}{query}") as service,
        ):
            assert tuple(next(service.sample([placed() @ (50, 50)]))[:3]) == expected
    assert requests.get(f"{capabilities}?period=2026-07").status_code == 404

    (served.scenes / "20260510.tif").rename(served.scenes / "20260710.tif")
    served.build()
    assert eventually(lambda: [colour(url) for url in (may, july, newest)] == [404, RED, RED])


@pytest.mark.long
def test_the_slider_changes_the_period_and_keeps_the_view(served):
    def drawn(page, period):
        page.wait_for_selector(f'body[data-drawn*="{period}"]')
        return tuple(decode(page.screenshot())[MIDDLE[1] - 60, MIDDLE[0], :3])

    served.deliver("20260410.tif", flat(BLUE, 900, 900), -300, -300)
    served.build()
    with chromium() as browser, new_page(browser, maplibre()) as page:
        page.goto(served.base)
        assert drawn(page, "2026-06") == GREEN
        page.mouse.click(*MIDDLE)
        expect(page.locator("#pixel li.used strong")).to_have_text("20260610.tif", timeout=60_000)
        scale = page.locator(".maplibregl-ctrl-scale").inner_text()
        page.locator("#period").press("Home")
        assert drawn(page, "2026-04") == BLUE
        expect(page.locator("#pixel li.used strong")).to_have_text("20260410.tif", timeout=60_000)
        assert page.locator(".maplibregl-ctrl-scale").inner_text() == scale
