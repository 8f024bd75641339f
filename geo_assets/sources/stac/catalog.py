"""Find every item of a STAC catalog, collection or API, by searching or by following links."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

from geo_assets.project import Layer
from geo_assets.sources.stac.client import Client, Document, Request
from geo_assets.sources.stac.item import Item, parse_item
from geo_assets.sources.stac.links import (
    CatalogError,
    Json,
    best_link,
    json_links,
    member_links,
    resolve,
)
from geo_assets.sources.stac.local_search import item_filter
from geo_assets.sources.stac.pages import kind_of, read_pages
from geo_assets.sources.stac.search import search_request, with_query

MAX_DEPTH = 32
MAX_DOCUMENTS = 1_000_000
_THREADS = 8
_FEATURES_PARAMETERS = {"collections", "bbox", "datetime", "limit"}
"""The search parameters that an API without a search endpoint (OGC API Features) supports."""


def read_items(layer: Layer, limit: int | None = None) -> list[Item]:
    """Return the items of the layer's source, or only the first few. An item may be repeated.

    Raises:
        CatalogError: If any page or link fails, because an incomplete list would withdraw scenes.
        ProjectError: If the layer's search needs an API, and its source is a static catalog.
    """
    with closing(Client(layer.s3)) as client:
        return list(islice(_Reader(layer, client).items(), limit))


class _Reader:
    """Reads the items of one layer's catalog."""

    def __init__(self, layer: Layer, client: Client) -> None:
        self._layer, self._client = layer, client
        self._parameters = dict(layer.settings.search or {})
        self._check_count = self._parameters.pop("check_count", True)

    def items(self) -> Iterator[Item]:
        """Search the source if it is an API that can be searched, and else follow its links."""
        request = Request(self._layer.source)
        root = self._client.fetch(request)
        is_catalog = kind_of(root) == "catalog" and root.content["type"] == "Catalog"
        if is_catalog and (search := search_request(self._client, root, self._parameters)):
            return self._walk([search])
        if not self._parameters:
            return self._walk([request], root)
        collections = _collections_link(root.content) if is_catalog else None
        if collections and self._parameters.keys() <= _FEATURES_PARAMETERS:
            return self._walk(
                self._search_by_collection(self._client.request_for(collections, root.base))
            )
        matches = item_filter(self._parameters, self._layer.name)
        return filter(matches, self._walk([request], root))

    def _search_by_collection(self, collections: Request) -> list[Request]:
        """Return a request to the `items` link of each collection that the search names."""
        parameters = dict(self._parameters)
        wanted, requests = parameters.pop("collections", None), {}
        for page in self._pages(collections):
            for collection in page.content.get("collections") or ():
                name, link = str(collection.get("id")), best_link(collection, "items")
                if wanted and name not in wanted:
                    continue
                if not link:
                    raise CatalogError(f"collection {name!r} has no items link to search")
                requests[name] = with_query(self._client.request_for(link, page.base), parameters)
        if missing := set(wanted or ()) - requests.keys():
            raise CatalogError(f"it has no collection {min(missing)!r}", "Correct the search.")
        return list(requests.values())

    def _walk(self, level: list[Request], root: Document | None = None) -> Iterator[Item]:
        """Yield the items that can be reached from the requests in `level`.

        The walk is breadth first, and fetches the documents of each level in parallel. `root` is
        the answer to the only request in `level`, if it has been fetched already.
        """
        seen = {request.key for request in level}
        pool = ThreadPoolExecutor(_THREADS)
        try:
            fetched = iter([self._pages(level[0], root)]) if root else pool.map(self._pages, level)
            for _ in range(MAX_DEPTH + 1):
                linked: dict[str, Request] = {}
                for request, pages in zip(level, fetched, strict=True):
                    for page in pages:
                        yield from self._items_in(page, request)
                        linked |= {link.key: link for link in self._links_in(page)}
                if not (level := [linked[key] for key in sorted(linked.keys() - seen)]):
                    return
                seen.update(linked)
                if len(seen) > MAX_DOCUMENTS:
                    raise CatalogError(
                        f"it links to more than {MAX_DOCUMENTS:,} documents",
                        "Choose one of its children as the source.",
                    )
                fetched = pool.map(self._pages, level)
            raise CatalogError(f"its catalogs are nested more than {MAX_DEPTH} deep")
        finally:
            pool.shutdown(cancel_futures=True)

    def _pages(self, request: Request, first: Document | None = None) -> list[Document]:
        """Return every page of the answer to a request. `first` saves fetching the first page."""
        first = first or self._client.fetch(request)
        return read_pages(self._client, request, first, check_count=self._check_count)

    def _items_in(self, page: Document, request: Request) -> Iterator[Item]:
        """Yield the items that a document holds itself, without following any link."""
        if (kind := kind_of(page)) == "item":
            yield parse_item(page.content, request.location, page.base)
        elif kind == "features":
            for feature in page.content["features"]:
                # An item in a list is a copy, so its hrefs are relative to its `self` link.
                if location := self._self_location(feature, page.base):
                    yield parse_item(feature, location, location)
                else:
                    yield parse_item(feature, request.location, page.base)

    def _self_location(self, feature: Json, base: str) -> str | None:
        """Return the location in an item's `self` link, or None if it has no usable one."""
        try:
            links = json_links(feature, "self")
            return resolve(links[0].get("href"), base, self._layer.s3) if links else None
        except CatalogError:
            # A self link that cannot be followed does no harm, since nothing is read from it.
            return None

    def _links_in(self, page: Document) -> list[Request]:
        """Return a request for each link that leads from a document towards more items."""
        if (kind := kind_of(page)) in ("item", "features"):
            return []
        if kind == "catalog":
            links = _links_towards_items(page.content)
        else:
            links = [link for member in page.content[kind] for link in _links_of_member(member)]
        return [self._client.request_for(link, page.base) for link in links]


def _links_towards_items(catalog: Json) -> list[Json]:
    """Return the links that lead from a catalog or a collection towards its items."""
    links = member_links(catalog, "child") + member_links(catalog, "item")
    links += json_links(catalog, "items")[:1] + json_links(catalog, "children")[:1]
    if catalog.get("type") == "Catalog" and (data := _collections_link(catalog)):
        links.append(data)
    # Follow the link even if it does not offer JSON. Reading it then fails with an error, which is
    # better than overlooking the items.
    if not links and (items := best_link(catalog, "items")):
        links.append(items)
    return links


def _links_of_member(member: Json) -> list[Json]:
    """Return the links to follow from one entry in a list of collections or children.

    The entry may be a summary that lacks those links. Its `self` link then leads to them.
    """
    return _links_towards_items(member) or json_links(member, "self")[:1]


def _collections_link(catalog: Json) -> Json | None:
    """Return the link from an API's root to its list of collections, or None."""
    links = json_links(catalog, "data") or json_links(catalog, "collections")
    return links[0] if links else None
