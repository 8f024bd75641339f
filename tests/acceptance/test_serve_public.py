"""What `serve` offers with `--public`, and without."""

import time

import requests

from tests.support.features import square, write_geojson
from tests.support.scenes import RED, flat, tile_at
from tests.support.serving import serving
from tests.support.site import LAYER


def test_a_public_server_offers_only_the_served_release(site):
    site.configure(approval=True, cache_control="public, max-age=60")
    for number in (1, 2, 3):
        write_geojson(site.scenes / "a.geojson", [(square(20, 20), {"edition": number})])
        site.build()
        if number < 3:
            site.ask("approve", LAYER)
    tile = f"{tile_at()}.mvt"
    with serving(site.folder, "--public") as base:
        for path in (
            f"map/{tile}",
            f"map@2/{tile}",
            "map.json",
            "map/tiles.json",
            "map/style.json",
        ):
            reply = requests.get(f"{base}/{path}")
            assert reply.headers["cache-control"] == (
                "public, max-age=60" if path == f"map/{tile}" else "no-cache"
            )
            assert reply.headers["content-encoding"] == "gzip"
            plain = requests.get(f"{base}/{path}", headers={"accept-encoding": "gzip;q=0"})
            assert "content-encoding" not in plain.headers
            assert plain.content == reply.content
            again = requests.get(f"{base}/{path}", headers={"if-none-match": reply.headers["etag"]})
            assert again.status_code == 304
        assert requests.get(f"{base}/map/{tile}").content == site.files()[tile]
        hidden = [
            f"map@1/{tile}",
            f"map/{tile}?release=3",
            "map@3.json",
            "-/layers/",
            "",
            "metrics",
        ]
        assert {requests.get(f"{base}/{path}").status_code for path in hidden} == {404}
        requests.get(f"{base}/%1b[2J")
    log = (site.folder / "serve.log").read_text()
    assert f"404 GET /map@1/{tile}" in log
    assert "\x1b" not in log

    with serving(site.folder) as base:
        assert "immutable" in requests.get(f"{base}/map@3/{tile}").headers["cache-control"]
        assert 'geo_assets_layer_staged{layer="map"} 3' in requests.get(f"{base}/metrics").text
        changes = requests.get(f"{base}/-/layers/map@3/compare?since=1").json()
        assert changes["added"]["count"] + changes["corrected"]["count"] == 1


def test_a_staged_period_does_not_show_in_the_public_bounds(site):
    site.configure(approval=True, period="month", acquired="%Y%m%d", zoom=[10, 10])
    site.deliver("20260110.tif", flat(RED))
    site.build()
    site.ask("approve", LAYER)
    with serving(site.folder, "--public") as base:
        before = requests.get(f"{base}/wmts").text
        site.deliver("20260210.tif", flat(RED), 2000, 2000)
        site.build()
        time.sleep(0.1)  # The server looks for new releases every 0.05 s.
        assert requests.get(f"{base}/wmts").text == before
