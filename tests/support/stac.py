"""STAC documents, and listing them without a database."""

import hashlib
import json
from urllib.parse import urlsplit

from geo_assets.project.reading import make_project
from geo_assets.sources.listing import list_scenes
from tests.support.web import web_server


def item(name, href="./a.tif", properties=None, **asset):
    return {
        "type": "Feature",
        "stac_version": "1.1.0",
        "id": name,
        "geometry": None,
        "properties": {"datetime": "2020-01-02T00:00:00Z", **(properties or {})},
        "links": [],
        "assets": {"data": {"href": href, **asset}},
    }


def write(folder, documents):
    for name, document in documents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_bytes = isinstance(document, bytes)
        (folder / name).write_bytes(document if is_bytes else json.dumps(document).encode())


def layer_of(folder, source, **settings):
    document = {"s3": {"max_attempts": 1}, "layers": {"map": {"source": source, **settings}}}
    return make_project(document, folder / "geo-assets.toml").layers["map"]


def listed(folder, source, **settings):
    return list_scenes(layer_of(folder, source, **settings))


def link(relation, href, **fields):
    return {"rel": relation, "href": href, **fields}


def catalog(*links, kind="Catalog"):
    return {"type": kind, "stac_version": "1.1.0", "id": "c", "links": list(links)}


def page(names, following=None, **fields):
    """`following` is the href of the next page, or the whole link."""
    following = link("next", following) if isinstance(following, str) else following
    features = [item(name, f"/{name}.tif") for name in names]
    links = [following] if following else []
    return {"type": "FeatureCollection", "features": features, "links": links, **fields}


def file_reply(request, data):
    start, end = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
    part = data[start : end + 1]
    headers = {
        "Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(data)}",
        "ETag": f'"{hashlib.sha256(data).hexdigest()}"',
        "Last-Modified": "Thu, 02 Jan 2020 00:00:00 GMT",
    }
    return 206, headers, part


def stac_server(routes):
    """Serve any .tif, and by its path a document, a whole reply, or a function of the request."""

    def answer(request):
        path = urlsplit(request.path).path
        if path.endswith(".tif") and path not in routes:
            return file_reply(request, b"pixels")
        found = routes.get(path, (404, {}, b""))
        found = found(request) if callable(found) else found
        return found if isinstance(found, tuple) else (200, {}, json.dumps(found).encode())

    return web_server(answer)
