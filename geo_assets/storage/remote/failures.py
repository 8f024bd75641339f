"""Turn a failed request into an error that gives the cause and a remedy.

A server's reply may quote the access key or the session token, and a library's message may quote
the signed URL. So an error keeps only the reply's error code, or the system's name for the failure.
"""

import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http.client import responses
from ssl import SSLCertVerificationError, SSLError
from typing import TYPE_CHECKING

from geo_assets.core.locations import is_s3, shown

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

_THROTTLING_CODES = {"SlowDown", "Throttling", "ThrottlingException", "RequestLimitExceeded"}
_TRANSIENT_CODES = {"RequestTimeout", "InternalError", "OperationAborted", "BadDigest"}


class RemoteError(Exception):
    """A request failed. The caller converts this to a SourceError or a StoreError."""


class Missing(RemoteError):
    """There is no such object."""


class Replaced(RemoteError):
    """The object is no longer the version that was asked for."""


class Denied(RemoteError):
    """The server refused the credentials or the URL's signature, which may have expired."""


class Unavailable(RemoteError):
    """The server or the network failed, and the same request may succeed later."""


class Throttled(Unavailable):
    """The server asked for fewer requests."""

    retry_after = 0
    """The seconds that the server asked us to wait."""


def error_code(reply: "BaseHTTPResponse") -> str | None:
    """Read the S3 error code from the start of a reply's body, if it has one."""
    found = re.search(rb"<Code>(\w{1,64})</Code>", reply.read(4096, decode_content=False))
    return found[1].decode() if found else None


def refusal(
    location: str, status: int, code: str | None, headers: Mapping[str, str]
) -> RemoteError:
    """Return the error for a reply that is not a success."""
    place = shown(location)
    if status == 412:  # The object's ETag no longer matches the request's If-Match header.
        return Replaced(f"{place} has been replaced.")
    if code == "NoSuchBucket":
        return RemoteError(
            f"The bucket of {place} does not exist.\nCreate it, or correct its name."
        )
    if status == 404:
        return Missing(f"{place} does not exist.\nRestore it, or correct its address.")
    message = failed(location, code or f"{status} {responses.get(status, '')}".strip())
    if status in (401, 403) or code == "ExpiredToken":
        if code == "AccessDenied" and is_s3(location):
            message += " A requester-pays bucket needs requester_pays = true under [s3]."
        return Denied(message)
    if status in (429, 503) or code in _THROTTLING_CODES:
        throttled = Throttled(message)
        if re.fullmatch(r"[0-9]{1,9}", seconds := headers.get("retry-after", "")):
            throttled.retry_after = int(seconds)
        return throttled
    if status == 408 or (status >= 500 and status != 501) or code in _TRANSIENT_CODES:
        return Unavailable(message)
    return RemoteError(message)


def network_failure(error: BaseException | None, location: str) -> RemoteError:
    """Return the error for a connection that could not be made, or that broke or stalled."""
    # The HTTP libraries wrap the socket's error in several of their own.
    while error and not isinstance(
        error, ConnectionError | TimeoutError | SSLError | socket.gaierror
    ):
        error = error.__cause__ or error.__context__
    if isinstance(error, SSLCertVerificationError):
        variable = "AWS_CA_BUNDLE" if is_s3(location) else "SSL_CERT_FILE"
        return RemoteError(
            f"The certificate of the server of {shown(location)} is not trusted: "
            f"{error.verify_message.rstrip('.')}.\n"
            f"Correct the address, or set {variable} to the certificate of its authority."
        )
    if isinstance(error, TimeoutError):
        return Unavailable(failed(location, "the connection stalled and timed out"))
    cause = error.strerror if isinstance(error, OSError) else None
    return Unavailable(failed(location, cause or "the connection failed"))


def failed(location: str, cause: str) -> str:
    """Return the message for a failed request, with general advice as the remedy."""
    s3_settings = "credentials, their permissions, the endpoint and the region"
    return (
        f"The request for {shown(location)} failed: {cause}.\n"
        f"Check the {s3_settings if is_s3(location) else 'address'}, or try later."
    )


@contextmanager
def as_remote_errors(
    kinds: tuple[type[Exception], ...],
    restate: Callable[[Exception, str], RemoteError],
    location: str,
) -> Iterator[None]:
    """Replace a library's errors of these kinds with the RemoteError that `restate` returns.

    The original error's message is erased, because it may contain a secret.
    """
    try:
        yield
    except kinds as error:
        restated = restate(error, location)
        # `from None` is not enough, because Dagster and worker pools still print the original.
        error.args, error.__cause__, error.__context__ = (str(restated),), None, None
        raise restated from None
