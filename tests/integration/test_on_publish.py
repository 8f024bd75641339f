"""The command that runs after each publication."""

import sys

import psutil
import pytest

from geo_assets import GeoAssetsError
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.services import eventually
from tests.support.site import LAYER

URL = "https://tiles.example.org/map"
PURGE = 'test -e down && { echo "CDN is down" >&2; exit 3; }; cat > "purged $1 $GEO_ASSETS_RELEASE"'


@pytest.fixture
def purging(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(RED), 600, 20)
    site.configure(zoom=[10, 10])
    site.build()
    site.configure(url=URL, on_publish=["sh", "-c", PURGE, "purge", "$HOME; x"])
    return site


def purged(site):
    """Return and forget the URLs that the command was given, by release."""
    files = list(site.folder.glob("purged $HOME; x *"))
    found = {int(file.name.split()[-1]): sorted(file.read_text().split()) for file in files}
    for file in files:
        file.unlink()
    return found


def urls(*columns):
    return [f"{URL}/{tile_at(column)}.png" for column in columns]


def test_it_gets_the_changed_urls_once_for_a_release_and_for_a_rollback(purging):
    purging.build()
    assert purged(purging) == {}
    purging.deliver("a.tif", flat(GREEN), 20, 20)
    purging.build()
    assert purged(purging) == {2: urls(0)}
    purging.build()
    purging.ask("rollback", LAYER, "--to", 1)
    assert purged(purging) == {1: urls(0)}


def test_it_runs_again_after_a_failure_even_if_the_database_is_lost(purging, server):
    (purging.folder / "down").touch()
    for name, left, colour in (("a.tif", 20, GREEN), ("b.tif", 600, BLUE), ("a.tif", 20, RED)):
        purging.deliver(name, flat(colour), left, 20)
        with pytest.raises(GeoAssetsError, match=r"(?s)is published, but.*status 3.*CDN is down"):
            purging.build()
    assert "on_publish" in purging.status().behind
    (purging.folder / "down").unlink()
    with server.database() as purging.url:
        purging.configure()
        purging.ask("recover")
        assert purged(purging) == {4: urls(0, 2)}  # A cache may still hold the green tile.
        assert purging.status().behind is None


def test_a_command_that_hangs_is_stopped_with_its_children(purging):
    hang = f"'{sys.executable}' -c 'import time; time.sleep(600)' & echo $! > child; wait"
    purging.configure(on_publish=["sh", "-c", hang], on_publish_timeout="1s")
    purging.deliver("a.tif", flat(GREEN), 20, 20)
    with pytest.raises(GeoAssetsError, match="was stopped after"):
        purging.build()
    child = int((purging.folder / "child").read_text())
    eventually(lambda: not psutil.pid_exists(child) or psutil.Process(child).status() == "zombie")
    purging.configure(on_publish=["./missing.sh"])
    assert "cannot be started: No such file" in purging.ask("build", status=1)


def test_a_period_that_loses_its_last_scene_is_purged(site):
    site.configure(period="month", acquired="%Y%m%d", zoom=[10, 10], url=URL)
    site.configure(on_publish=["sh", "-c", PURGE, "purge", "$HOME; x"])
    for name in ("20260110.tif", "20260210.tif", "20260211.tif"):
        site.deliver(name, flat(RED), 20, 20)
    site.build()
    purged(site)
    (site.scenes / "20260110.tif").unlink()
    site.build()
    names = [f"2026-01/{tile_at(0)}.png", "2026-01/tiles.json", "tiles.json"]
    assert purged(site) == {2: [f"{URL}/{name}" for name in names]}
