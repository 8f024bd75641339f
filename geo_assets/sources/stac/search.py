"""Turn a layer's `search` into a request to a STAC API."""

import json
from dataclasses import replace
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from geo_assets.sources.stac.client import Client, Document, Request
from geo_assets.sources.stac.links import Json, json_links

_MAX_URL_LENGTH = 2000
"""Some servers and proxies refuse a longer URL."""


def search_request(client: Client, root: Document, parameters: Json) -> Request | None:
    """Return the request for the first page of a search, or None if `root` has no `search` link.

    If the API offers both methods, GET is preferred. POST is used if GET would put JSON in the URL
    or make the URL too long, unless the filter is CQL2 text.
    """
    if expression := parameters.get("filter"):
        language = "cql2-text" if isinstance(expression, str) else "cql2-json"
        parameters = parameters | {"filter-lang": language}
    offered: dict[str, Request] = {}
    for link in json_links(root.content, "search"):
        request = client.request_for(link, root.base)
        offered.setdefault(request.method, request)
    get = with_query(offered["GET"], parameters) if "GET" in offered else None
    if not (post := offered.get("POST")):
        return get
    has_json = any(isinstance(value, dict) for value in parameters.values())
    # Servers take CQL2 text by GET, and often only CQL2 JSON by POST.
    has_text_filter = isinstance(parameters.get("filter"), str)
    if get and (has_text_filter or not (has_json or len(get.location) > _MAX_URL_LENGTH)):
        return get
    return replace(post, body=(post.body or {}) | parameters)


def with_query(request: Request, parameters: Json) -> Request:
    """Return the request with the parameters in its URL, replacing any of the same names."""
    if not parameters:
        return request
    url = urlsplit(request.location)
    kept = [
        pair
        for pair in url.query.split("&")
        if pair and not any(name in parameters for name, _ in parse_qsl(pair))
    ]
    added = urlencode({key: _as_text(value) for key, value in parameters.items()}, quote_via=quote)
    location = url._replace(query="&".join([*kept, added])).geturl()
    return replace(request, location=location, body=parameters)


def _as_text(value: object) -> str:
    """Format a parameter for a URL: an object as JSON, and a list with commas."""
    if isinstance(value, dict):
        return json.dumps(value, separators=(",", ":"))
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
