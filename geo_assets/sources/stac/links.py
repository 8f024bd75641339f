"""Choose among the links of a STAC document, and resolve their hrefs."""

import os
import posixpath
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urldefrag, urljoin

from geo_assets.core.locations import (
    S3Access,
    is_s3,
    is_web,
    location_of,
    redacted,
    shown,
    split_s3,
)
from geo_assets.storage.remote.failures import Denied, Missing
from geo_assets.storage.remote.objects import describe

Json = dict[str, Any]

_SCHEME = re.compile(r"file(?=:)|[a-z][a-z0-9+.-]*(?=://)", re.IGNORECASE)
_CONTROL_OR_SURROGATE = re.compile(r"[\x00-\x1f\ud800-\udfff]")
_JSON_TYPES = ("application/geo+json", "application/json", "")
"""The media types of JSON, in order of preference. A link without a type may be JSON too."""


class CatalogError(Exception):
    """A catalog cannot be listed completely.

    The message is a clause that gives the cause. `list_items` puts it into a SourceError, followed
    by `remedy` or else by a general remedy.
    """

    def __init__(self, cause: str, remedy: str | None = None) -> None:
        super().__init__(cause)
        self.remedy = remedy


def is_plain_text(value: object) -> bool:
    """Return whether the value is text that can be stored and used in a path or a message."""
    return isinstance(value, str) and not _CONTROL_OR_SURROGATE.search(value)


def links_of(document: Json, relation: str) -> list[Json]:
    """Return the document's links whose `rel` is `relation`."""
    links = document.get("links") or []
    if not isinstance(links, list) or not all(isinstance(link, dict) for link in links):
        raise CatalogError(f"the links of {document.get('id', 'a page')!r} are not objects")
    return [link for link in links if str(link.get("rel")).lower() == relation]


def json_links(document: Json, relation: str) -> list[Json]:
    """Return the links of a relation that may lead to JSON, with the best media type first."""
    links = [link for link in links_of(document, relation) if _rank(link) <= len(_JSON_TYPES)]
    return sorted(links, key=_rank)


def best_link(document: Json, relation: str) -> Json | None:
    """Return the link that is most likely to lead to JSON, even if none declares that type."""
    return min(links_of(document, relation), key=_rank, default=None)


def member_links(document: Json, relation: str) -> list[Json]:
    """Return the `child` or `item` links, without the HTML versions of the same members."""
    links = links_of(document, relation)
    others = [link for link in links if _media_type(link) != "text/html"]
    # If most links are HTML, then some member has only an HTML link. Keep all the links, so that
    # the listing fails on that member instead of overlooking it.
    return others if 2 * len(others) >= len(links) else links


def _media_type(link: Json) -> str:
    return str(link.get("type") or "").partition(";")[0].strip().lower()


def _rank(link: Json) -> int:
    """Rank a link by media type: `_JSON_TYPES` first, then other JSON types, then the rest."""
    media_type = _media_type(link)
    if media_type in _JSON_TYPES:
        return _JSON_TYPES.index(media_type)
    return len(_JSON_TYPES) + (not media_type.endswith("json"))


def resolve(href: Any, base: str, access: S3Access) -> str:
    """Return the path, `s3://` URI or URL that an href names, as RFC 3986 resolves it.

    Args:
        href: The href of a link or an asset.
        base: The location of the document that holds the href, after any redirects.
        access: The S3 settings, which are used to find out which spelling of a key exists.

    Raises:
        CatalogError: If the href is invalid or has an unsupported scheme, or if a catalog on the
            web names a local file.
    """
    if not is_plain_text(href):
        raise CatalogError(f"{shown(base)} has a link or an asset without a valid href")
    scheme = match[0].lower() if (match := _SCHEME.match(href)) else ""
    href = scheme + href[len(scheme) :]
    if is_web(href) or (is_web(base) and not scheme):
        try:
            return urldefrag(href if scheme else urljoin(base, href)).url
        except ValueError:
            raise CatalogError(f"{shown(base)} has an href that is not a valid URL") from None
    if scheme == "file":
        if is_web(base):
            raise CatalogError(
                f"{shown(base)} names {redacted(href)}, and a catalog on the web may not name "
                "this machine's files",
                "Correct the catalog, or use a local copy of it.",
            )
        return _checked(location_of(href), base)
    if scheme not in ("", "s3"):
        raise CatalogError(
            f"{shown(base)} names {redacted(href)}, and {scheme}:// cannot be read",
            "Use a catalog or an asset whose href is a path, or starts with https:// or s3://.",
        )
    # Many tools write paths and keys without encoding them, so "%", "#" and "?" may be literal.
    decoded = _checked(_join(base, unquote(re.split("[?#]", href)[0])), base)
    literal = _join(base, href)
    if decoded != literal and not _exists(decoded, access) and _exists(literal, access):
        return literal
    return decoded


def _checked(location: str, base: str) -> str:
    """Return the location, or raise CatalogError if it holds a NUL character."""
    if "\0" in location:
        raise CatalogError(f"{shown(base)} has an href with a NUL character")
    return location


def _join(base: str, path: str) -> str:
    """Resolve a path against the location of a local file or an S3 object."""
    if is_s3(path) or not path:
        return path or base
    if not is_s3(base):
        return os.path.normpath(Path(base).parent / path)
    if path.startswith("//"):
        return f"s3:{path}"
    bucket, key = split_s3(base)
    return f"s3://{bucket}{posixpath.normpath(posixpath.join('/', posixpath.dirname(key), path))}"


def _exists(location: str, access: S3Access) -> bool:
    if not is_s3(location):
        return Path(location).exists()
    try:
        describe(location, access)
    except (Missing, Denied):  # S3 answers 403 for a missing key if listing is not allowed.
        return False
    return True
