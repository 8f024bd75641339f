"""A running server, while its project is built again from nothing or restored."""

import shutil
import subprocess

import pytest
import requests

from tests.support.browser import chromium, maplibre, new_page
from tests.support.pictures import decode
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.services import eventually
from tests.support.serving import serving
from tests.support.site import LAYER, Site, command


def served_tile(base):
    return requests.get(f"{base}/{LAYER}/{tile_at()}.png", timeout=60)


def assert_serves_what_is_published(site, base):
    expected = site.files()[f"{tile_at()}.png"]
    eventually(lambda: served_tile(base).content == expected)
    document = requests.get(f"{base}/{LAYER}.json", timeout=60).json()
    assert (document["release"], document["minzoom"]) == (1, site.settings["zoom"][0])


def start(site, colour, min_zoom):
    site.configure(zoom=[min_zoom, 10], block_zoom=10)
    site.deliver("a.tif", flat(colour, 200, 200), 20, 20)
    command(site.folder, "build", "--workers", 1)


@pytest.mark.long
def test_the_server_follows_a_new_embedded_database_and_a_restored_one(tmp_path):
    site = Site(tmp_path / "site")
    state, backup, discarded = site.folder / ".geo-assets", tmp_path / "backup", tmp_path / "new"
    start(site, RED, 9)
    command(site.folder, "db", "stop")
    shutil.move(state, backup)
    start(site, GREEN, 10)
    try:
        with serving(site.folder) as base:
            assert_serves_what_is_published(site, base)
            state.rename(discarded)  # Its database server goes on running.
            eventually(lambda: served_tile(base).status_code == 503)
            assert not state.exists()
            backup.rename(state)
            start(site, RED, 9)
            assert_serves_what_is_published(site, base)

            subprocess.run(["rm", "-rf", state], check=True)  # Its server deletes files too.
            start(site, BLUE, 8)
            assert_serves_what_is_published(site, base)
    finally:
        command(site.folder, "db", "stop")
        shutil.rmtree(discarded, ignore_errors=True)  # Which stops its server.


@pytest.mark.long
def test_the_map_follows_a_new_release_that_has_the_old_number(site, server):
    def colour_in_the_middle():
        picture = decode(page.screenshot())
        return tuple(picture[len(picture) // 2, picture.shape[1] // 2, :3])

    start(site, RED, 9)
    with (
        serving(site.folder) as base,
        chromium() as browser,
        new_page(browser, maplibre()) as page,
        server.database() as new_url,
    ):
        page.goto(base)
        eventually(lambda: colour_in_the_middle() == RED)
        page.route("**/-/layers/", lambda route: route.abort())  # It must not see the gap.
        shutil.rmtree(site.folder / ".geo-assets")
        site.url = new_url
        start(site, BLUE, 8)
        assert_serves_what_is_published(site, base)
        page.unroute("**/-/layers/")
        eventually(lambda: colour_in_the_middle() == BLUE)
