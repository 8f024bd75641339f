"""The server's `/healthz` and `/metrics`."""

import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

import geo_assets
from geo_assets.core.errors import SourceError
from tests.support.scenes import RED, flat, texture, tile_at
from tests.support.services import eventually
from tests.support.serving import serving
from tests.support.site import LAYER, cut_short


def metrics(url):
    """Return each sample's value by its short name and its labels, as Prometheus reads them."""
    reply = requests.get(f"{url}/metrics", timeout=60)
    assert reply.headers["content-type"].startswith("text/plain; version=0.0.4")
    return {
        (sample.name.removeprefix("geo_assets_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(reply.text)
        for sample in family.samples
    }


@pytest.mark.long
def test_the_metrics_follow_requests_a_failure_and_its_repair(site):
    site.other_layers["new"] = {"source": "scenes"}
    site.configure()
    site.deliver("a.tif", flat(RED), 20, 20, mtime=time.time() - 3600)
    site.ask("build", LAYER)
    with serving(site.folder) as url:
        for layer in (LAYER, f"{LAYER}@1", f"{LAYER}@7", 'x"y'):
            requests.get(f"{url}/{layer}/{tile_at()}.png", timeout=60)
        found = metrics(url)
        counts = {key[1:]: value for key, value in found.items() if key[0] == "requests_total"}
        assert counts == {(LAYER, "200"): 2, (LAYER, "404"): 1, ("", "404"): 1, ("new", "200"): 0}
        assert 3600 <= found["layer_age_seconds", LAYER] < 4200
        assert found["layer_last_failure_timestamp_seconds", LAYER] == 0
        assert (found["layer_release", "new"], found["layer_fresh", "new"]) == (0, 0)

        whole, before = (
            cut_short(scene := site.deliver("b.tif", texture(1, 200, 200), 20, 20)),
            time.time(),
        )
        with pytest.raises(SourceError):
            geo_assets.build(site.project, LAYER)
        failed = metrics(url)
        assert (failed["layer_failing", LAYER], failed["layer_pending", LAYER]) == (1, 3)
        scene.write_bytes(whole)
        site.ask("build", LAYER)
        repaired = metrics(url)
        assert (repaired["layer_failing", LAYER], repaired["layer_pending", LAYER]) == (0, 0)
        assert before < repaired["layer_last_failure_timestamp_seconds", LAYER] < time.time()


def test_the_health_check_fails_with_the_database(site):
    with serving(site.folder) as url:
        assert requests.get(f"{url}/healthz", timeout=60).text == "ok\n"
        site.sql("ALTER TABLE layer RENAME TO gone")
        eventually(
            lambda: requests.get(f"{url}/healthz", timeout=60).status_code == 503, seconds=20
        )
