"""STAC documents, and listing them without a database."""

import json

from geo_assets.project.reading import make_project
from geo_assets.sources.listing import list_scenes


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
