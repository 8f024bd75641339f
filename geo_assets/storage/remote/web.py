"""Send GET requests to web servers."""

import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from geo_assets.core.locations import S3Access
from geo_assets.storage.remote import retries
from geo_assets.storage.remote.failures import (
    RemoteError,
    as_remote_errors,
    error_code,
    failed,
    network_failure,
    refusal,
)


@contextmanager
def get(url: str, headers: Mapping[str, str], access: S3Access) -> Iterator[BaseHTTPResponse]:
    """Make one attempt, following redirects, and yield the reply with its body unread.

    Raises:
        RemoteError: If the request fails, or reading the body inside the block does.
    """
    with (
        as_remote_errors((OSError, HTTPError, ValueError), _restate, url),
        _session().get(
            url,
            headers={"Accept-Encoding": "identity", **headers},
            stream=True,
            timeout=retries.STALL_SECONDS,
            verify=trusted_authorities(access),
        ) as reply,
    ):
        if reply.status_code >= 300 and reply.status_code != 416:
            raise refusal(url, reply.status_code, error_code(reply.raw), reply.headers)
        yield reply.raw


@cache
def _session() -> requests.Session:
    """Return the session that this process shares, so that connections are reused."""
    session = requests.Session()
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=32))
    return session


def trusted_authorities(access: S3Access) -> str | bool:
    """Return the `verify` argument for requests, which says which certificates to trust.

    It is the path in REQUESTS_CA_BUNDLE or SSL_CERT_FILE, or else the system's certificates. True
    selects certifi's certificates, and False turns the check off.
    """
    if access.verify is False:
        return False
    system = ssl.get_default_verify_paths()
    return os.environ.get("REQUESTS_CA_BUNDLE") or system.cafile or system.capath or True


def _restate(error: Exception, url: str) -> RemoteError:
    """Convert an error of the requests library to a RemoteError."""
    if isinstance(error, requests.TooManyRedirects):
        return RemoteError(failed(url, "it is redirected without end"))
    if isinstance(error, ValueError):
        return RemoteError(failed(url, "it is not a valid web address"))
    if type(error) is OSError:  # requests raises it for a CA bundle that does not exist.
        return RemoteError(failed(url, str(error)))
    return network_failure(error, url)
