"""The items of a STAC catalog, collection or API."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pystac
from pystac_client import ItemSearch
from pystac_client.exceptions import APIError
from pystac_client.stac_api_io import StacApiIO
from urllib3 import Retry

from geo_assets.errors import ProjectError, SourceError
from geo_assets.locations import is_s3, is_web, location_of, redacted, shown
from geo_assets.project import Layer
from geo_assets.remote.objects import read_all

Document = dict[str, Any]

_THREADS = 8
_TIMEOUT = 30
_PASSING_FAULTS = (429, 500, 502, 503, 504)


def read_items(layer: Layer) -> list[pystac.Item]:
    """All of them or, if any page or link fails, a SourceError: a gap would be a withdrawal."""
    try:
        return list(_Reader(layer).items())
    except (APIError, pystac.STACError, pystac.STACTypeError, ValueError, KeyError) as error:
        status = getattr(error, "status_code", None)
        cause = f"the server answered {status}" if status else redacted(repr(error))[:300]
    # Raised out here, so that the error above, which may quote a signed URL, is not its context.
    raise SourceError(
        f"{shown(layer.source)} cannot be read as STAC: {cause}. Nothing was withdrawn.\n"
        f"Correct the catalog, or source under [layers.{layer.name}]; or try later."
    )


class _Reader:
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        retries = Retry(
            total=layer.s3.max_attempts - 1,
            backoff_factor=0.25,
            status_forcelist=_PASSING_FAULTS,
            allowed_methods=None,  # A search by POST changes nothing either.
            respect_retry_after_header=False,
            raise_on_status=False,
        )
        self._web = StacApiIO(timeout=_TIMEOUT, max_retries=retries)

    def items(self) -> Iterator[pystac.Item]:
        source, search = self._layer.source, self._layer.settings.search
        root = self._read(source)
        if root["type"] == "Catalog" and (link := _link(root, "search")):
            url = pystac.utils.make_absolute_href(link["href"], source)
            method, parameters = link.get("method", "GET"), search or {}
            found = ItemSearch(url, method=method, stac_io=self._web, **parameters)
            yield from (_item(item, url) for item in found.items_as_dicts())
        elif search:
            raise ProjectError(
                f"layers.{self._layer.name}.search needs the root of a STAC API, which "
                f"{shown(source)} is not.\nCorrect source, or remove search."
            )
        elif root["type"] == "Collection" and (link := _link(root, "items")):
            yield from self._pages(pystac.utils.make_absolute_href(link["href"], source))
        elif root["type"] == "FeatureCollection" and is_web(source):
            yield from self._pages(source)
        elif root["type"] == "FeatureCollection":
            yield from (_item(item, source) for item in root["features"])
        else:
            yield from self._walk(source, root)

    def _pages(self, url: str) -> Iterator[pystac.Item]:
        for page in self._web.get_pages(url):
            yield from (_item(item, url) for item in page["features"])

    def _walk(self, href: str, root: Document) -> Iterator[pystac.Item]:
        """Level by level, fetching side by side."""
        level, seen = {href: root}, {href}
        with ThreadPoolExecutor(_THREADS) as pool:
            while level:
                linked = set()
                for at, document in level.items():
                    if document["type"] == "Feature":
                        yield _item(document, at, own=True)
                        continue
                    links = (one for one in document["links"] if one["rel"] in ("child", "item"))
                    linked |= {pystac.utils.make_absolute_href(one["href"], at) for one in links}
                new = sorted(linked - seen)
                seen |= linked
                level = dict(zip(new, pool.map(self._read, new), strict=True))

    def _read(self, href: str) -> Document:
        if is_web(href):
            data: str | bytes = self._web.request(href)
        else:
            data = (
                read_all(href, self._layer.s3)
                if is_s3(href)
                else Path(location_of(href)).read_bytes()
            )
        document = json.loads(data)
        if not isinstance(document, dict):
            raise ValueError(f"{shown(href)} holds no JSON object")
        return document


def _link(document: Document, relation: str) -> Document | None:
    return next((link for link in document.get("links", ()) if link["rel"] == relation), None)


def _item(document: Document, found_at: str, *, own: bool = False) -> pystac.Item:
    """Its relative links start from where it was found or, in a list, from its own link."""
    link = None if own else _link(document, "self")
    href = pystac.utils.make_absolute_href(link["href"], found_at) if link else found_at
    return pystac.Item.from_dict(document, href=href, preserve_dict=False)
