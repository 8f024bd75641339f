"""Follow the `next` links of a STAC document to the end, and check that nothing is missing."""

import re
from typing import Literal

from geo_assets.core.locations import shown
from geo_assets.sources.stac.client import Client, Document, Request, reported_error
from geo_assets.sources.stac.links import CatalogError, Json, best_link, links_of

MAX_PAGES = 100_000
MAX_PAGES_WITHOUT_NEWS = 200
"""Consecutive pages that are empty or only repeat earlier ones."""
_PAGES_PAST_THE_COUNT = 3
"""Some servers give every page a `next` link, even past the last item."""
_LISTS = ("features", "collections", "children")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(\.0*)?")


def list_key(content: Json) -> str | None:
    """Return the key under which a page lists its members, or None for another document."""
    if content.get("type") in ("Feature", "Catalog", "Collection"):
        return None
    return next((key for key in _LISTS if isinstance(content.get(key), list)), None)


def kind_of(document: Document) -> str:
    """Return "item", "catalog", or the key of a page's list. Refuse anything else."""
    content = document.content
    if content.get("type") == "Feature":
        return "item"
    if content.get("type") in ("Catalog", "Collection") and isinstance(content.get("links"), list):
        return "catalog"
    has_error = content.get("error") or content.get("errors")
    if (key := list_key(content)) and not has_error:
        if not all(isinstance(member, dict) for member in content[key]):
            raise CatalogError(f"the {key} of {shown(document.base)} are not all objects")
        return key
    raise CatalogError(
        f"{shown(document.base)} is not a catalog, an item or a page of items"
        f"{reported_error(content)}"
    )


def read_pages(
    client: Client, request: Request, first: Document, *, check_count: bool
) -> list[Document]:
    """Return the first page and all that follow it, or raise CatalogError."""
    pages, asked, members = [first], {request.key}, set[str]()
    kind, place = kind_of(first), shown(request.location)
    # Later pages may count only what remains, or items that have arrived since the first.
    expected = _count(first.content, "Matched") if kind in _LISTS else None
    pages_without_news, is_repeat = 0, False
    while True:
        page, known = pages[-1], len(members)
        if kind != "catalog" and kind_of(page) != kind:
            raise CatalogError(f"{shown(page.base)} does not continue the {kind} of {place}")
        if kind_of(page) in _LISTS and check_count:
            _check_page_length(page)
        members.update(_member_keys(page))
        pages_without_news = 0 if len(members) > known else pages_without_news + 1
        if kind_of(page) == "item" or not (link := best_link(page.content, "next")):
            break
        # A cursor that the server keeps gives new items for the same request, which is no loop.
        is_loop = is_repeat and pages_without_news > 0
        if len(members) == expected and (is_loop or pages_without_news >= _PAGES_PAST_THE_COUNT):
            break
        if is_loop:
            raise CatalogError(f"the next links of {place} form a loop")
        if pages_without_news >= MAX_PAGES_WITHOUT_NEWS:
            raise CatalogError(f"{place} gave {pages_without_news} pages in a row with nothing new")
        if len(pages) >= MAX_PAGES:
            raise CatalogError(
                f"{place} has more than {MAX_PAGES:,} pages",
                "Narrow the search, or raise search.limit.",
            )
        following = client.request_for(link, page.base, request)
        is_repeat = following.key in asked
        asked.add(following.key)
        pages.append(client.fetch(following))
    if check_count and expected is not None and len(members) < expected:
        raise _too_few(place, expected, len(members))
    return pages


def _member_keys(page: Document) -> list[str]:
    content = page.content
    if key := list_key(content):
        return [repr((member.get("id"), member.get("collection"))) for member in content[key]]
    folder = shown(page.base).rpartition("/")[0]
    links = links_of(content, "child") + links_of(content, "item")
    return [repr((folder, link.get("href"))) for link in links]


def _count(content: Json, name: Literal["Matched", "Returned"]) -> int | None:
    """Return a count that a page states, as a number or as text, or None if it states none.

    For "Matched", the places tried are `numberMatched`, its older spelling `numMatched`, and
    `context.matched` from the context extension.
    """
    values = [content.get(f"number{name}"), content.get(f"num{name}")]
    if isinstance(context := content.get("context"), dict):
        values.append(context.get(name.lower()))
    matches = (_WHOLE_NUMBER.fullmatch(str(value).strip()) for value in values)
    return next((int(match[1]) for match in matches if match), None)


def _check_page_length(page: Document) -> None:
    stated = _count(page.content, "Returned")
    if stated is not None and (found := len(page.content[kind_of(page)])) < stated:
        raise _too_few(shown(page.base), stated, found)


def _too_few(place: str, stated: int, found: int) -> CatalogError:
    return CatalogError(
        f"{place} counts {stated:,} results but gave only {found:,}",
        "Try later. If the server only estimates its counts, set search.check_count = false.",
    )
