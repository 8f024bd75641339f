"""Follow the `next` links of a STAC document to the end, and check that nothing is missing."""

import re
from typing import Literal

from geo_assets.core.locations import shown
from geo_assets.sources.stac.client import Client, Document, Request, reported_error
from geo_assets.sources.stac.links import CatalogError, Json, best_link, links_of

MAX_PAGES = 100_000
MAX_PAGES_WITHOUT_NEW_MEMBERS = 200
"""The limit on consecutive pages that are empty or only repeat earlier members."""
_PAGES_PAST_THE_COUNT = 3
"""How many pages with nothing new end a list that already has its stated number of members.

Some servers give every page a `next` link, even past the last item.
"""
_LISTS = ("features", "collections", "children")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,19})(\.0*)?")


def list_key(content: Json) -> str | None:
    """Return the key under which a page lists its members, or None for another document."""
    if content.get("type") in ("Feature", "Catalog", "Collection"):
        return None
    return next((key for key in _LISTS if isinstance(content.get(key), list)), None)


def kind_of(document: Document) -> str:
    """Return "item", "catalog", or for a page the key of its list, such as "features".

    Raises:
        CatalogError: If the document is anything else, such as an error sent with status 200.
    """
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
    """Return the first page and all the pages that follow it.

    Args:
        client: The client that fetches the following pages.
        request: The request that `first` answers.
        first: The first page.
        check_count: Whether to refuse a list that is shorter than the server says it is.

    Raises:
        CatalogError: If the list may be incomplete, or if it does not end.
    """
    pages, requested, members = [first], {request.key}, set[str]()
    kind, location = kind_of(first), shown(request.location)
    # Only the first page's count is used. A later page may count only the remaining items, or
    # include items that were added in the meantime.
    expected = _count(first.content, "Matched") if kind in _LISTS else None
    pages_without_new, is_repeat = 0, False
    while True:
        page, count_before = pages[-1], len(members)
        if kind != "catalog" and kind_of(page) != kind:
            raise CatalogError(f"{shown(page.base)} does not continue the {kind} of {location}")
        if kind_of(page) in _LISTS and check_count:
            _check_page_length(page)
        members.update(_member_keys(page))
        pages_without_new = 0 if len(members) > count_before else pages_without_new + 1
        if kind_of(page) == "item" or not (link := best_link(page.content, "next")):
            break
        # A server that keeps a cursor answers the same request with new items, so a repeated
        # request is a loop only if it brought nothing new.
        is_loop = is_repeat and pages_without_new > 0
        if len(members) == expected and (is_loop or pages_without_new >= _PAGES_PAST_THE_COUNT):
            break
        if is_loop:
            raise CatalogError(f"the next links of {location} form a loop")
        if pages_without_new >= MAX_PAGES_WITHOUT_NEW_MEMBERS:
            raise CatalogError(
                f"{location} gave {pages_without_new} pages in a row with nothing new"
            )
        if len(pages) >= MAX_PAGES:
            raise CatalogError(
                f"{location} has more than {MAX_PAGES:,} pages",
                "Narrow the search, or raise search.limit.",
            )
        next_request = client.request_for(link, page.base, request)
        is_repeat = next_request.key in requested
        requested.add(next_request.key)
        pages.append(client.fetch(next_request))
    if check_count and expected is not None and len(members) < expected:
        raise _too_few(location, expected, len(members))
    return pages


def _member_keys(page: Document) -> list[str]:
    """Return a key for each member of a page, so that repeated members are counted once."""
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
    """Raise CatalogError if a page holds fewer members than it says it does."""
    stated = _count(page.content, "Returned")
    if stated is not None and (found := len(page.content[kind_of(page)])) < stated:
        raise _too_few(shown(page.base), stated, found)


def _too_few(location: str, stated: int, found: int) -> CatalogError:
    return CatalogError(
        f"{location} counts {stated:,} results but gave only {found:,}",
        "Try later. If the server only estimates its counts, set search.check_count = false.",
    )
