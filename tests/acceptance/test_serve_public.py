"""What `serve` offers with `--public`, and without."""

import requests

from tests.support.features import square, write_geojson
from tests.support.scenes import tile_at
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
        for path in (f"map/{tile}", "map.json"):
            reply = requests.get(f"{base}/{path}")
            assert reply.headers["cache-control"] == "public, max-age=60"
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
