import pytest

from geo_assets.core.errors import StoreError
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.web import forward, web_server


@pytest.fixture
def proxy(site, bucket):
    """Before the bucket. It refuses every write after the first `allowed`."""

    def answer(request):
        proxy.allowed -= request.method == "PUT"
        if request.method == "PUT" and proxy.allowed < 0:
            return 403, {}, b"<Error><Code>AccessDenied</Code></Error>"
        return forward(request, bucket.endpoint)

    with web_server(answer) as proxy:
        proxy.allowed = 10**6
        site.configure_project(s3={"endpoint_url": proxy.url})
        site.configure(publish=["out", bucket.uri("maps/a")])
        site.deliver("a.tif", flat(RED, 600), 20, 20)
        site.deliver("b.tif", flat(GREEN), 800, 20)
        yield proxy


def held(bucket, prefix="maps/a/"):
    keys = (key for key in bucket.keys(prefix) if not key.endswith(".json"))
    return {key.removeprefix(prefix): bucket.get(key) for key in keys}


def written(proxy):
    return {one.path.partition("/maps/a/")[2] for one in proxy.requests if one.method == "PUT"}


@pytest.mark.long
def test_a_bucket_gets_the_tiles_with_their_headers_and_then_only_those_that_change(
    site, bucket, proxy
):
    site.configure(format="webp", cache_control="max-age=60")
    site.build()
    before = site.files()
    assert held(bucket) == before
    tile, described = (bucket.head(f"maps/a/{n}") for n in (f"{tile_at()}.webp", "tiles.json"))
    assert (tile["ContentType"], tile["CacheControl"]) == ("image/webp", "max-age=60")
    assert (described["ContentType"], described["CacheControl"]) == ("application/json", "no-cache")

    proxy.requests.clear()
    site.deliver("b.tif", flat(BLUE), 300, 20)
    site.configure(version="2")  # Every tile is rendered again.
    site.build()
    after = site.files()
    changed = {name for name in after if after[name] != before[name]}
    assert held(bucket) == after
    assert written(proxy) == {*changed, "tiles.json", ".geo-assets.json"}
    assert changed < after.keys() < before.keys()


@pytest.mark.long
def test_a_publish_that_was_cut_short_is_finished_whatever_is_released_meanwhile(
    site, bucket, proxy
):
    site.build()
    site.deliver("c.tif", flat(BLUE, 600), 20, 300)
    proxy.allowed = 3
    with pytest.raises(StoreError, match="maps/a"):
        site.build()
    assert "lacks release 2" in site.status().behind

    (site.scenes / "c.tif").unlink()
    proxy.allowed = 10**6
    site.build()
    assert held(bucket) == site.files()
    assert site.verify(deep=True).intact


def test_a_bucket_that_is_added_is_filled_without_rendering_and_can_be_mended(built, bucket):
    built.configure(publish=["out", bucket.uri()])
    assert built.build().built == 0
    assert held(bucket, "") == built.files()

    bucket.put(f"{tile_at()}.png", b"theirs")
    bucket.delete(f"{tile_at(zoom=9)}.png")
    assert built.verify(repair=True).intact
    assert held(bucket, "") == built.files()


def test_an_archive_is_published_to_a_bucket(built, bucket):
    built.configure(publish=["a.pmtiles", bucket.uri("a.pmtiles")])
    built.build()
    assert bucket.get("a.pmtiles") == (built.folder / "a.pmtiles").read_bytes()
    assert bucket.head("a.pmtiles")["ContentType"] == "application/vnd.pmtiles"
    assert built.verify(deep=True).intact
