"""Find every item of a STAC catalog, collection or API."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import shown, uri_of
from geo_assets.project import Layer
from geo_assets.sources.stac.client import Client, Document, Request
from geo_assets.sources.stac.links import (
    CatalogError,
    Json,
    best_link,
    is_plain_text,
    json_links,
    member_links,
    resolve,
)
from geo_assets.sources.stac.pages import kind_of, read_pages
from geo_assets.sources.stac.search import search_request, with_query

MAX_DEPTH = 32
MAX_DOCUMENTS = 1_000_000
_THREADS = 8
_FEATURES_PARAMETERS = {"collections", "bbox", "datetime", "limit"}
"""The parts of a search that an API without a search endpoint can answer."""


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    collection: str | None
    properties: Json = field(repr=False)
    assets: dict[str, Json] = field(repr=False)
    uri: str
    """For the lineage."""
    base: str = field(repr=False)
    """The location that its relative hrefs start from."""


def read_items(layer: Layer) -> list[Item]:
    """Return all the items, some perhaps more than once.

    Raises:
        CatalogError: If any page or link fails, because a gap would withdraw scenes.
    """
    with closing(Client(layer.s3)) as client:
        return list(_Reader(layer, client).items())


class _Reader:
    def __init__(self, layer: Layer, client: Client) -> None:
        self._layer, self._client = layer, client
        self._parameters = dict(layer.settings.search or {})
        self._check_count = self._parameters.pop("check_count", True)

    def items(self) -> Iterator[Item]:
        request = Request(self._layer.source)
        root = self._client.fetch(request)
        is_catalog = kind_of(root) == "catalog" and root.content["type"] == "Catalog"
        if is_catalog and (search := search_request(self._client, root, self._parameters)):
            return self._walk([search])
        if not self._parameters:
            return self._walk([request], root)
        data = _collections_link(root.content) if is_catalog else None
        if data and self._parameters.keys() <= _FEATURES_PARAMETERS:
            return self._walk(self._search_by_collection(self._client.request_for(data, root.base)))
        raise ProjectError(
            f"layers.{self._layer.name}.search needs the root of a STAC API that has a search "
            f"link, which {shown(self._layer.source)} is not.\nCorrect source, or remove search."
        )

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
        if absent := set(wanted or ()) - requests.keys():
            raise CatalogError(f"it has no collection {min(absent)!r}", "Correct the search.")
        return list(requests.values())

    def _walk(self, level: list[Request], root: Document | None = None) -> Iterator[Item]:
        """Go breadth first, and fetch the documents of a level in parallel."""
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
        first = first or self._client.fetch(request)
        return read_pages(self._client, request, first, check_count=self._check_count)

    def _items_in(self, page: Document, request: Request) -> Iterator[Item]:
        if (kind := kind_of(page)) == "item":
            yield _item(page.content, request.location, page.base)
        elif kind == "features":
            for feature in page.content["features"]:
                # An item in a list was copied from its own address, where its hrefs start.
                if own := self._own_location(feature, page.base):
                    yield _item(feature, own, own)
                else:
                    yield _item(feature, request.location, page.base)

    def _own_location(self, feature: Json, base: str) -> str | None:
        try:
            links = json_links(feature, "self")
            return resolve(links[0].get("href"), base, self._layer.s3) if links else None
        except CatalogError:
            # A self link that cannot be followed does no harm, since nothing is read from it.
            return None

    def _links_in(self, page: Document) -> list[Request]:
        if (kind := kind_of(page)) in ("item", "features"):
            return []
        if kind == "catalog":
            links = _links_down(page.content)
        else:
            links = [link for member in page.content[kind] for link in _links_of_member(member)]
        return [self._client.request_for(link, page.base) for link in links]


def _links_down(catalog: Json) -> list[Json]:
    """Return the links that lead from a catalog or a collection towards its items."""
    links = member_links(catalog, "child") + member_links(catalog, "item")
    links += json_links(catalog, "items")[:1] + json_links(catalog, "children")[:1]
    if catalog.get("type") == "Catalog" and (data := _collections_link(catalog)):
        links.append(data)
    # If the items are offered only in another format, the attempt to read them says so.
    if not links and (items := best_link(catalog, "items")):
        links.append(items)
    return links


def _links_of_member(member: Json) -> list[Json]:
    """A list of collections may abridge them, and then their own documents have the links."""
    return _links_down(member) or json_links(member, "self")[:1]


def _collections_link(catalog: Json) -> Json | None:
    links = json_links(catalog, "data") or json_links(catalog, "collections")
    return links[0] if links else None


def _item(content: Json, location: str, base: str) -> Item:
    name, assets = content.get("id"), content.get("assets")
    name = str(name) if type(name) is int else name
    if assets is None:
        raise CatalogError(
            f"{shown(base)} has a feature without assets, which is not a STAC item",
            'Correct it or, for a vector layer, set format = "mvt".',
        )
    if not name or not is_plain_text(name):
        raise CatalogError(f"{shown(base)} has an item without a valid id")
    properties, collection = content.get("properties") or {}, content.get("collection")
    if not (
        isinstance(properties, dict)
        and isinstance(assets, dict)
        and all(isinstance(asset, dict) for asset in assets.values())
        and (collection is None or is_plain_text(collection))
    ):
        raise CatalogError(f"item {name} has malformed properties, assets or collection")
    return Item(name, collection, properties, assets, uri_of(location), base)
