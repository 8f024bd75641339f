"""Fetch one STAC document from a folder, a bucket or the web."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from geo_assets.core.locations import S3Access, is_s3, is_web, redacted, shown
from geo_assets.sources.stac.links import CatalogError, Json, links_of, resolve
from geo_assets.storage.remote.objects import describe, read_all
from geo_assets.storage.remote.retries import DEFAULT_ATTEMPTS
from geo_assets.storage.remote.web import trusted_authorities

MAX_DOCUMENT_BYTES = 512 << 20
_MAX_REDIRECTS = 20
_TIMEOUT_SECONDS = 30
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
_ACCEPT = "application/geo+json, application/json, */*;q=0.1"


@dataclass(frozen=True, slots=True)
class Request:
    """A request for one STAC document. For a file or an S3 object, only `location` is used."""

    location: str = field(repr=False)
    method: str = "GET"
    body: Json | None = field(default=None, repr=False)
    """The JSON body, which is sent only with POST.

    A search by GET also keeps its parameters here, because a `next` link by POST may need them.
    """
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def key(self) -> str:
        """A string that is equal for two requests if they ask for the same document."""
        body = self.body if self.method == "POST" else None
        return json.dumps([self.location, self.method, body, self.headers], sort_keys=True)


@dataclass(frozen=True, slots=True)
class Document:
    """A parsed STAC document."""

    content: Json = field(repr=False)
    base: str = field(repr=False)
    """The document's location after any redirects. Its relative links are resolved against this."""


class Client:
    """Fetches STAC documents, and retries the HTTP requests that fail for a transient reason."""

    def __init__(self, access: S3Access) -> None:
        self.access = access
        retries = Retry(
            total=(access.max_attempts or DEFAULT_ATTEMPTS) - 1,
            backoff_factor=0.25,
            status_forcelist=_TRANSIENT_STATUSES,
            allowed_methods=None,  # Retry POST too, because a search changes nothing.
            respect_retry_after_header=False,
            raise_on_status=False,
        )
        self._session = requests.Session()
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, HTTPAdapter(max_retries=retries))

    def close(self) -> None:
        self._session.close()

    def request_for(self, link: Json, base: str, original: Request | None = None) -> Request:
        """Return the request that a link describes with `method`, `headers`, `body` and `merge`.

        Args:
            link: A link object of a STAC document.
            base: The location of that document.
            original: For a `next` link, the request for the first page.
        """
        location = resolve(link.get("href"), base, self.access)
        method = str(link.get("method") or "GET").upper()
        body, link_headers = link.get("body"), link.get("headers") or {}
        has_objects = isinstance(body, dict | None) and isinstance(link_headers, dict)
        if method not in ("GET", "POST") or not has_objects:
            raise CatalogError(f"{shown(base)} has a link with a wrong method, body or headers")
        headers = {
            name: ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in link_headers.items()
        }
        if original and (link.get("merge") or body is None):
            body = (original.body or {}) | (body or {})
        if original and link.get("merge"):
            headers = original.headers | headers
        return Request(location, method, body, headers)

    def fetch(self, request: Request) -> Document:
        """Fetch and parse one document.

        Raises:
            CatalogError: If an HTTP request fails, or the document is too large or is not JSON.
            OSError: If a local file cannot be read.
            RemoteError: If an S3 object cannot be read.
        """
        location = request.location
        if is_web(location):
            return self._fetch_from_web(request)
        if is_s3(location):
            _check_size(describe(location, self.access).size, location)
            data = read_all(location, self.access)
        else:
            _check_size(Path(location).stat().st_size, location)
            data = Path(location).read_bytes()
        return Document(_parse(data, location), location)

    def _fetch_from_web(self, request: Request) -> Document:
        try:
            # Redirects are followed here, because requests would turn a POST into a bare GET.
            for _ in range(_MAX_REDIRECTS + 1):
                with self._send(request) as response:
                    if not (target := self._session.get_redirect_target(response)):
                        return _document(response, request.location)
                    request = _redirected(request, target, response.status_code)
            cause = f"it redirects more than {_MAX_REDIRECTS} times"
        except requests.exceptions.SSLError:
            cause = "its TLS certificate could not be verified"
        except (requests.ConnectionError, requests.Timeout):
            cause = "the server cannot be reached, or stopped answering"
        except (requests.RequestException, ValueError) as error:
            cause = type(error).__name__
        # This is raised outside the except blocks so that the original error is not chained to it.
        # That error may quote a signed URL.
        raise CatalogError(f"the request for {shown(request.location)} failed: {cause}")

    def _send(self, request: Request) -> requests.Response:
        return self._session.request(
            request.method,
            request.location,
            json=(request.body or {}) if request.method == "POST" else None,
            headers={"Accept": _ACCEPT, **request.headers},
            timeout=_TIMEOUT_SECONDS,
            allow_redirects=False,
            verify=trusted_authorities(self.access),
            stream=True,
        )


def _redirected(request: Request, target: str, status: int) -> Request:
    """Return the request that follows a redirect. Its headers are not sent to another host."""
    location = urljoin(request.location, target)
    same_host = urlsplit(location).hostname == urlsplit(request.location).hostname
    return replace(
        request,
        location=location,
        method="GET" if status == 303 else request.method,
        headers=request.headers if same_host else {},
    )


def _document(response: requests.Response, location: str) -> Document:
    """Read and parse an HTTP response. Raise CatalogError unless its status is 200."""
    data = bytearray()
    for chunk in response.iter_content(1 << 20):
        data += chunk
        _check_size(len(data), location)
    if response.status_code != 200:
        # Quote the body only for an invalid search. Other errors may repeat the URL's signature.
        reason = _explanation(data) if response.status_code in (400, 422) else ""
        raise CatalogError(f"{shown(location)} answered {response.status_code}{reason}")
    content = _parse(data, location)
    # Some servers give the next page only in the HTTP Link header.
    if "next" in response.links and not links_of(content, "next"):
        link = {"rel": "next", "href": response.links["next"]["url"]}
        content["links"] = [*(content.get("links") or ()), link]
    return Document(content, location)


def _explanation(data: bytearray) -> str:
    """Return `reported_error` of a response's body, or "" if the body is not a JSON object."""
    try:
        return reported_error(_parse(data, ""))
    except CatalogError:
        return ""


def reported_error(content: Json) -> str:
    """Return the description in an error document, formatted to be appended to a message.

    The result looks like ` ('try again')`. It is empty if the document has no description.
    """
    keys = ("description", "detail", "message", "error", "errors")
    text = next((content[key] for key in keys if content.get(key)), None)
    return f" ({redacted(str(text)[:1000])[:200]!r})" if text else ""


def _check_size(size: int, location: str) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise CatalogError(
            f"{shown(location)} is larger than {MAX_DOCUMENT_BYTES >> 20} MiB",
            "Split it into pages, or lower search.limit.",
        )


def _parse(data: bytes | bytearray, location: str) -> Json:
    try:
        content = json.loads(data)
    except ValueError as error:
        raise CatalogError(f"{shown(location)} is not JSON ({error})") from None
    except RecursionError:
        raise CatalogError(f"{shown(location)} is nested too deeply") from None
    if not isinstance(content, dict):
        raise CatalogError(f"{shown(location)} holds no JSON object")
    return content
