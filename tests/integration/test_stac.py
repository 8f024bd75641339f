"""STAC catalogs and APIs as sources."""

import hashlib
import json
from datetime import UTC, datetime

import pytest

from geo_assets.core.errors import SourceError
from tests.support.scenes import BLUE, GREEN, RED, flat, placed, texture, write_scene
from tests.support.web import forward, web_server

ACQUIRED, UPDATED = datetime(2020, 1, 2, tzinfo=UTC), datetime(2021, 3, 4, tzinfo=UTC)


def item(name, updated=UPDATED, **assets):
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": name,
        "geometry": None,
        "properties": {"datetime": ACQUIRED.isoformat(), "updated": updated.isoformat()},
        "links": [],
        "assets": {k: v if isinstance(v, dict) else {"href": v} for k, v in assets.items()},
    }


def catalog(*links):
    head = {"type": "Catalog", "stac_version": "1.1.0", "id": "all", "description": "All"}
    return {**head, "links": [{"rel": rel, "href": href} for rel, href in links]}


def publish(site, *items):
    """As a static catalog with a child, in the folder `stac` beside `scenes`."""
    documents = {
        "catalog.json": catalog(("child", "./child.json")),
        "child.json": catalog(*(("item", f"./{one['id']}.json") for one in items)),
        **{f"{one['id']}.json": one for one in items},
    }
    (site.folder / "stac").mkdir(exist_ok=True)
    for name, document in documents.items():
        (site.folder / "stac" / name).write_text(json.dumps(document))
    site.configure(source="stac/catalog.json")


def with_checksum(href, path):
    return {"href": href, "file:checksum": f"1220{hashlib.sha256(path.read_bytes()).hexdigest()}"}


@pytest.mark.parametrize("where", [pytest.param("folder", marks=pytest.mark.long), "bucket"])
def test_the_items_of_a_static_catalog_are_scenes_with_their_times(site, server, request, where):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(BLUE), 60, 60)
    publish(
        site,
        item("a", data="../scenes/a.tif", thumbnail="../none.png"),
        item("b", ACQUIRED, data="../scenes/b.tif", notes="../none.xml"),
    )
    if where == "bucket":
        bucket = request.getfixturevalue("bucket")
        bucket.upload(site.folder, "all")
        site.configure(source=bucket.uri("all/stac/catalog.json"))
    assert site.plan().added == ["a", "b"]
    site.build()
    assert site.published() == site.clean_build(server)
    assert site.status().watermark == UPDATED
    rows = site.sql("SELECT item_uri, acquired_at, modified_at FROM source ORDER BY uri")
    assert [(row[0][-12:], *row[1:]) for row in rows] == [
        ("/stac/a.json", ACQUIRED, UPDATED),
        ("/stac/b.json", ACQUIRED, ACQUIRED),
    ]


def test_an_item_that_is_only_updated_moves_the_watermark_and_builds_nothing(site):
    site.deliver("a.tif", flat(RED))
    publish(site, item("a", data="../scenes/a.tif"))
    site.build()
    publish(site, item("a", later := UPDATED.replace(year=2022), data="../scenes/a.tif"))
    assert (site.build().built, site.status().watermark) == (0, later)


def test_one_file_for_each_band_draws_as_one_file_with_all(site, server):
    pixels, colours = texture(1), ("red", "green", "blue")
    site.deliver("a.tif", pixels, 20.5, 20)
    for at, colour in enumerate(colours):
        write_scene(site.folder / f"stac/{colour}.tif", pixels[..., at : at + 1], placed(20.5, 20))
    publish(site, item("a", **{colour: f"./{colour}.tif" for colour in sorted(colours)}))
    with pytest.raises(SourceError, match=r"(?s)Item a has 3 rasters.*Set asset"):
        site.build()
    site.configure(asset=list(colours))
    site.build()
    assert site.published() == site.clean_build(server)

    write_scene(site.folder / "stac/blue.tif", pixels[..., :1], placed(20.5, 20))
    assert site.plan().changed == ["a"]
    write_scene(site.folder / "stac/blue.tif", pixels[..., :1], placed(300, 20))
    with pytest.raises(SourceError, match=r"blue\.tif does not overlap the other assets"):
        site.build()


def test_a_checksum_saves_the_download_until_it_is_in_doubt(site, bucket):
    path = site.deliver("a.tif", texture(1, 2000, 1000), tiled=True)
    bucket.put("a.tif", path.read_bytes())
    publish(site, item("a", data=with_checksum(bucket.uri("a.tif"), path)))
    with web_server(lambda request: forward(request, bucket.endpoint)) as proxy:
        site.configure_project(s3={"endpoint_url": proxy.url})
        site.plan()
        assert sum(request.sent for request in proxy.requests) < path.stat().st_size / 4
        site.build()
        assert site.sql("SELECT sha256 FROM source") == [
            (hashlib.sha256(path.read_bytes()).digest(),)
        ]
        bucket.put("a.tif", site.deliver("a.tif", flat(GREEN)).read_bytes())
        with pytest.raises(SourceError, match="does not match the file:checksum of item a"):
            site.build()


def test_a_broken_link_withdraws_nothing(site):
    for name in "abc":
        site.deliver(f"{name}.tif", flat(RED))
    publish(site, *(item(name, data=f"../scenes/{name}.tif") for name in "abc"))
    (site.folder / "stac/b.json").unlink()
    with pytest.raises(SourceError, match=r"b\.json cannot be read.*Nothing was withdrawn"):
        site.plan()


@pytest.mark.long
def test_an_api_is_searched_page_by_page(site, bucket, server):
    for at, name in enumerate("abc"):
        bucket.put(f"{name}.tif", site.deliver(f"{name}.tif", texture(at), 60 * at).read_bytes())
    items = [item(name, visual=bucket.signed_url(f"{name}.tif"), nir="x.tif") for name in "abc"]
    broken_pages = set()

    def answer(request):
        page = int(request.path.partition("page=")[2] or 0)
        if request.path == "/":
            document = catalog(("search", f"{api.url}/search"))
        else:
            links = [{"rel": "next", "href": f"{api.url}/search?page={page + 1}"}] * (page < 2)
            document = {"type": "FeatureCollection", "features": [items[page]], "links": links}
        return 500 if page in broken_pages else 200, {}, json.dumps(document).encode()

    with web_server(answer) as api:
        site.configure(source=f"{api.url}/", search={"collections": ["ortho"]})
        site.configure_project(s3={"max_attempts": 2})
        site.build_in_dagster()
        assert "collections=ortho" in api.requests[1].path
        assert site.published() == site.clean_build(server)
        assert "Signature" not in site.everything_recorded()

        broken_pages.add(2)
        with pytest.raises(SourceError, match=r"answered 500\. Nothing was withdrawn"):
            site.build()


def test_a_catalog_on_the_web_cannot_name_a_local_file(site):
    path = site.deliver("a.tif", flat(RED))
    document = json.dumps(item("a", data=path.as_uri())).encode()
    with web_server(lambda _: (200, {}, document)) as api:
        site.configure(source=f"{api.url}/a.json")
        with pytest.raises(SourceError, match="may not name this machine's files"):
            site.plan()
