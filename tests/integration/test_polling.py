"""A poll of a catalog asks for few of its assets, and still notices every change."""

import pytest

from geo_assets.engine.polling import poll_source
from geo_assets.sources import known_files
from tests.support.scenes import BLUE, RED, flat
from tests.support.site import LAYER
from tests.support.stac import file_reply, item, stac_server


@pytest.fixture
def catalog(site):
    """Yield the items of the site's catalog, and a function that polls it and counts requests."""
    items, asked = [], []

    def asset(request):
        asked.append(request.path)
        return file_reply(request, (site.scenes / request.path[1:]).read_bytes())

    def poll():
        asked.clear()
        with site.connect() as connection:
            difference = poll_source(connection, site.project.layers[LAYER]).difference
        return bool(difference), len(asked)

    routes = {f"/{number}.tif": asset for number in range(6)}
    routes["/items.json"] = lambda _: {"type": "FeatureCollection", "features": items}
    with stac_server(routes) as api:
        site.configure(source=f"{api.url}/items.json")
        yield items, poll


def test_polls_take_turns_through_the_assets_and_stay_on_a_change(site, catalog, monkeypatch):
    for module in ("geo_assets.sources.known_files", "geo_assets.engine.polling"):
        monkeypatch.setattr(f"{module}.FILES_PER_POLL", 2)
    items, poll = catalog
    for number in range(6):
        site.deliver(f"{number}.tif", flat(RED), 20 * number, 20)
        items.append(item(str(number), f"/{number}.tif", {"updated": "2021-01-01T00:00:00Z"}))
    site.build()
    site.deliver("5.tif", flat(BLUE), 100, 20)
    assert [poll() for _ in range(4)] == [(False, 2), (False, 2), (True, 2), (True, 2)]
    site.build()
    assert poll() == (False, 2)

    items[3]["properties"]["updated"] = "2022-01-01T00:00:00Z"
    assert poll() == (True, 3)


@pytest.mark.long
def test_a_poll_of_ten_thousand_new_items_asks_for_few_assets(site):
    asked = []
    items = [item(str(number), f"/{number}.tif") for number in range(10_000)]
    routes = {f"/{n}.tif": lambda r: asked.append(r) or file_reply(r, b"x") for n in range(10_000)}
    routes["/items.json"] = {"type": "FeatureCollection", "features": items}
    with stac_server(routes) as api, site.connect() as connection:
        site.configure(source=f"{api.url}/items.json")
        poll = poll_source(connection, site.project.layers[LAYER])
    assert (len(poll.listing), len(asked)) == (10_000, known_files.FILES_PER_POLL)
