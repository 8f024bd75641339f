"""What a layer's `search` sends to a STAC API."""

import json
import tomllib
from urllib.parse import parse_qsl, urlsplit

import pytest

from geo_assets.core.errors import ProjectError, SourceError
from tests.support.stac import catalog, layer_of, link, listed, page, stac_server

FILTER = 'filter = { op = "<", args = [{ property = "cloud" }, 10] }'
FILTER_JSON = {"op": "<", "args": [{"property": "cloud"}, 10]}


def sent(folder, toml, methods):
    root = catalog(*(link("search", "search?key=k", method=method) for method in methods))
    with stac_server({"/": root, "/search": page("a")}) as server:
        listed(folder, f"{server.url}/", search=tomllib.loads(toml))
    request = server.requests[1]
    query = dict(parse_qsl(urlsplit(request.path).query))
    assert query.pop("key") == "k"
    return request.method, json.loads(request.body) if request.body else query


def test_a_filter_goes_by_the_method_that_suits_its_language(tmp_path):
    both, text = ["GET", "POST"], "name = 'a+b & c'"
    as_json = {"filter": FILTER_JSON, "filter-lang": "cql2-json"}
    as_text = {"filter": text, "filter-lang": "cql2-text"}
    assert sent(tmp_path, FILTER, both) == ("POST", as_json)
    _, query = sent(tmp_path, FILTER, ["GET"])
    assert query | {"filter": json.loads(query["filter"])} == as_json
    assert sent(tmp_path, f'filter = "{text}"', both[::-1]) == ("GET", as_text)
    assert sent(tmp_path, f'filter = "{text}"', ["POST"]) == ("POST", as_text)


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ("datetime = 2026-01-31", "2026-01-31T00:00:00Z/2026-01-31T23:59:59Z"),
        ("datetime = 2026-01-31T12:00:00+02:00", "2026-01-31T10:00:00Z"),
        ('datetime = [2026-01-31T12:00:00, ".."]', "2026-01-31T12:00:00Z/.."),
        ('datetime = "2023/2024-02"', "2023-01-01T00:00:00Z/2024-02-29T23:59:59Z"),
        ("datetime = 2026", "2026-01-01T00:00:00Z/2026-12-31T23:59:59Z"),
        ("query.updated.gt = 2026-01-31T12:00:00Z", {"updated": {"gt": "2026-01-31T12:00:00Z"}}),
        ('query = ["gsd<=10", "gsd>1"]', {"gsd": {"lte": 10, "gt": 1}}),
        ('collections = "a,b"', ["a", "b"]),
        ('bbox = "170,1,-170,2"', [170, 1, -170, 2]),
        (
            "filter.args = [2026-01-31, 2026-01-31T01:00:00Z, { interval = [2026-01-31, '..'] }]",
            {
                "args": [
                    {"date": "2026-01-31"},
                    {"timestamp": "2026-01-31T01:00:00Z"},
                    {"interval": ["2026-01-31", ".."]},
                ]
            },
        ),
    ],
)
def test_values_are_sent_as_the_specification_writes_them(tmp_path, toml, expected):
    (key,) = tomllib.loads(toml)
    assert sent(tmp_path, toml, ["POST"])[1][key] == expected


@pytest.mark.parametrize(
    "toml",
    [
        'datetime = "last week"',
        'datetime = "2026-02-30"',
        'datetime = "2026/2025"',
        "datetime = 12:00:00",
        "bbox = [1, 2, 3]",
        "bbox = [400000, 5300000, 410000, 5310000]",
        "limit = 0",
        "ids = [1]",
        'intersects = "POINT (1 2)"',
        "query = { cloud = 10 }",
        "filter = 10",
        "filter.args = [nan]",
    ],
)
def test_a_wrong_value_is_refused_when_the_project_is_read(tmp_path, toml):
    (key,) = search = tomllib.loads(toml)
    with pytest.raises(ProjectError, match=rf"layers\.map\.search .*: {key} (must|ends|holds)"):
        layer_of(tmp_path, "catalog.json", search=search)


def test_an_api_without_a_search_link_is_searched_by_collection(tmp_path):
    collections = [catalog(link("items", name)) | {"id": name} for name in "ab"]
    routes = {"/": catalog(link("data", "c")), "/c": {"collections": collections}, "/b": page("b")}
    with stac_server(routes) as server:
        source = f"{server.url}/"
        (scene,) = listed(tmp_path, source, search={"collections": "b", "limit": 5})
        assert (scene.name, server.requests[2].path) == ("b", "/b?limit=5")
        with pytest.raises(SourceError, match="has no collection 'z'"):
            listed(tmp_path, source, search={"collections": ["b", "z"]})
        routes["/a"] = page("ac")
        assert [scene.name for scene in listed(tmp_path, source, search={"ids": ["c"]})] == ["c"]
