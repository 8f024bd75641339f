"""A STAC listing is complete, or it is refused."""

import codecs
import json
from itertools import count

import pytest

from geo_assets.core.errors import SourceError
from geo_assets.sources.listing import as_listed
from geo_assets.sources.stac import client as stac_client
from geo_assets.sources.stac import pages as stac_pages
from tests.support.stac import catalog, item, layer_of, link, listed, page, stac_server, write

API = {"/": catalog(link("search", "search"))}
HTML = {"type": "text/html"}


@pytest.fixture
def names(tmp_path):
    def list_names(routes, **settings):
        with stac_server(routes) as server:
            return "".join(scene.name for scene in listed(tmp_path, f"{server.url}/", **settings))

    return list_names


def endless(_, numbers=count()):  # noqa: B008
    return page("", f"/2?n={next(numbers)}")


COMPLETE = {
    "empty page": API | {"/search": page("a", "2"), "/2": page("", "3"), "/3": page("bc")},
    "repeats": API | {"/search": page("ab", "2", numberMatched=3), "/2": page("bc")},
    "grows": API | {"/search": page("a", "2", numberMatched=3), "/2": page("bc", numberMatched=4)},
    "next past the end": API | {"/search": page("abc", "2", numberMatched=3), "/2": endless},
    "link header": {
        "/": (200, {"Link": '</2>; rel="next"'}, json.dumps(page("a")).encode()),
        "/2": page("bc"),
    },
    "next and items at any depth": {
        "/": catalog(link("child", "x/1"), link("next", "2")),
        "/2": catalog(link("item", "a")),
        "/a": item("a") | {"links": [link("next", "not-a-member")]},
        "/x/1": catalog(link("child", "/"), link("next", "2")),
        "/x/2": catalog(link("items", "items"), kind="Collection"),
        "/x/items": page("b", "../more"),
        "/more": page("c"),
    },
    "only a data link": {
        "/": catalog(link("data", "collections")),
        "/collections": {
            "collections": [catalog(link("items", "1"))],
            "links": [link("next", "m")],
        },
        "/m": {"collections": [catalog(link("self", "full")) | {"id": "abridged"}]},
        "/full": catalog(link("items", "2"), kind="Collection"),
        "/1": page("a"),
        "/2": page("bc"),
    },
    "by media type": {
        "/": catalog(link("search", "no", **HTML), link("child", "no", **HTML), link("child", "c")),
        "/c": catalog(link("items", "no", **HTML), link("items", "1", type="application/geo+json")),
        "/1": page("a", links=[link("next", "no", **HTML), link("next", "2")]),
        "/2": page("bc"),
    },
    "byte order mark": {"/": (200, {}, codecs.BOM_UTF8 + json.dumps(page("abc")).encode())},
}


@pytest.mark.parametrize("case", COMPLETE)
def test_every_item_is_found(names, case):
    assert names(COMPLETE[case]) == "abc"


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({}, {"code": "Timeout", "description": "try again"}, "not a catalog.*try again"),
        ({}, page("", errors=["shard down"]), "shard down"),
        ({}, page("", features=None), "not a catalog"),
        ({}, {}, "not a catalog"),
        ({}, {"type": "FeatureCollection", "links": []}, "not a catalog"),
        ({"numberMatched": 1}, {"message": "slow down", "links": []}, "not a catalog.*slow down"),
        ({}, catalog(), "does not continue"),
        ({}, (200, {}, b"<html>"), "is not JSON"),
        ({}, (200, {}, b"[" * 100_000), "nested too deeply"),
        ({}, (204, {}, b""), "answered 204"),
        ({}, (302, {"Location": "/2"}, b""), "redirects more than"),
        ({"numberMatched": 3}, page("ab"), "counts 3 results but gave only 2"),
        ({"context": {"matched": 3}}, page("b"), "counts 3 results but gave only 2"),
        ({"numberMatched": "3"}, page("b"), "counts 3 results but gave only 2"),
        ({"numberMatched": 3.0}, page("b"), "counts 3 results but gave only 2"),
        ({"numMatched": 3}, page("b"), "counts 3 results but gave only 2"),
        ({"numberMatched": None, "numMatched": "3"}, page("b"), "counts 3 results but gave only 2"),
        ({"context": {"matched": "3"}}, page("b"), "counts 3 results but gave only 2"),
        ({}, page("b", numberReturned=2), "counts 2 results but gave only 1"),
        ({}, page("b", numReturned="2"), "counts 2 results but gave only 1"),
        ({}, page("b", "/search"), "form a loop"),
        ({}, endless, "5 pages in a row with nothing new"),
        ({}, page("b", {"rel": "next"}), "without a valid href"),
        ({}, page("b", "file:///catalog.json"), "may not name this machine's files"),
        ({}, page("", features=[item("a", "/other.tif")]), "two items with different assets"),
        ({}, page("", features=[item("b", "gs://b/b.tif")]), "gs:// cannot be read"),
        ({}, page("", features=[item("b\0")]), "without a valid id"),
    ],
)
def test_a_listing_that_may_be_short_is_refused(names, monkeypatch, first, second, cause):
    monkeypatch.setattr(stac_pages, "MAX_PAGES_WITHOUT_NEW_MEMBERS", 5)
    with pytest.raises(SourceError, match=f"{cause}.*Nothing was withdrawn"):
        names(API | {"/search": page("a", "2", **first), "/2": second})


def test_an_estimated_count_can_be_disregarded(names):
    assert names({"/": page("ab", numberMatched=9)}, search={"check_count": False}) == "ab"


@pytest.mark.parametrize("stated", ["2", "unknown", "", "9" * 30, True, 2.5, [3]])
def test_a_count_that_is_right_or_unreadable_refuses_nothing(names, stated):
    assert names({"/": page("ab", numberMatched=stated)}) == "ab"


def test_size_pages_and_depth_are_limited(names, monkeypatch, tmp_path):
    write(tmp_path, {f"{n}.json": catalog(link("child", f"{n + 1}.json")) for n in range(40)})
    with pytest.raises(SourceError, match="nested more than 32 deep"):
        listed(tmp_path, "0.json")
    monkeypatch.setattr(stac_pages, "MAX_PAGES", 2)
    with pytest.raises(SourceError, match="more than 2 pages"):
        names(COMPLETE["empty page"])
    monkeypatch.setattr(stac_client, "MAX_DOCUMENT_BYTES", 50)
    with pytest.raises(SourceError, match="is larger than"):
        names({"/": page("a")})
    with pytest.raises(SourceError, match="is larger than"):
        listed(tmp_path, "0.json")


def test_a_next_link_by_post_sends_its_body_and_headers(tmp_path):
    routes = {
        "/": catalog(link("search", "moved", method="POST")),
        "/moved": (301, {"Location": "/1"}, b""),
        "/1": page("a", link("next", "2", method="POST", body={"page": 2}, merge=True)),
        "/2": page("b", link("next", "3", method="POST", body={"token": "t"})),
        "/3": page("c", link("next", "4", method="POST", headers={"Search-After": "c"})),
        "/4": page("d"),
    }
    with stac_server(routes) as server:
        assert len(listed(tmp_path, f"{server.url}/", search={"limit": 1})) == 4
    posts = {request.path: request for request in server.requests if request.method == "POST"}
    bodies = [json.loads(posts[f"/{number}"].body) for number in (1, 2, 3, 4)]
    assert bodies == [{"limit": 1}, {"limit": 1, "page": 2}, {"token": "t"}, {"limit": 1}]
    assert posts["/4"].headers["Search-After"] == "c"


def test_relative_hrefs_start_from_the_redirected_address(tmp_path):
    routes = {
        "/item.json": (302, {"Location": "/v2/x/item.json?sig=secret"}, b""),
        "/v2/x/item.json": item("a", "../my%20scene.tif#band"),
    }
    with stac_server(routes) as server:
        source = f"{server.url}/item.json?sig=secret"
        (scene,) = listed(tmp_path, source)
    assert server.requests[-1].path == "/v2/my%20scene.tif"
    assert scene.item == f"{server.url}/item.json"
    assert as_listed(layer_of(tmp_path, source), [scene]).resolve().recipe.kind == "raster"


@pytest.mark.parametrize("where", ["folder", "bucket"])
def test_paths_and_keys_are_decoded_unless_they_are_literal(tmp_path, request, where):
    documents = {
        "catalog.json": catalog(link("next", "sub%20dir/more.json")),
        "sub dir/more.json": catalog(link("items", "items.json")),
        "sub dir/items.json": page("", "../last.json", features=[item("a", "caf%C3%A9%20a.tif")]),
        "last.json": page("", features=[item("b", "./b%20.tif"), item("c", "c#1.tif")]),
    }
    files = {"sub dir/café a.tif": b"1", "b%20.tif": b"22", "c#1.tif": b"333"}
    write(tmp_path, documents | files)
    source, settings = "catalog.json", {}
    if where == "bucket":
        bucket = request.getfixturevalue("new_bucket")()
        bucket.upload(tmp_path, "all")
        source, settings = bucket.uri("all/catalog.json"), {"s3": {"endpoint_url": bucket.endpoint}}
    assert [scene.rasters[0].size for scene in listed(tmp_path, source, **settings)] == [1, 2, 3]


def test_a_search_that_finds_nothing_suggests_a_wider_one(names):
    with pytest.raises(SourceError, match="widen search"):
        names({**API, "/search": page("")})
