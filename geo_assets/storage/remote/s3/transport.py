"""Send requests to one bucket.

A build makes a request for every tile. botocore's client is slow for that, because on each request
it evaluates its endpoint rules, validates the parameters and parses the reply. So the client
resolves the bucket's URL once, and requests for single objects go straight to that URL. They still
use the client's signer and connection pool.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode
from uuid import uuid4

from botocore import exceptions
from botocore.awsrequest import AWSRequest
from botocore.parsers import ResponseParserError
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from geo_assets.core.locations import S3Access, redacted, shown
from geo_assets.storage.remote.failures import (
    RemoteError,
    Unavailable,
    as_remote_errors,
    error_code,
    failed,
    network_failure,
    refusal,
)
from geo_assets.storage.remote.retries import retrying
from geo_assets.storage.remote.s3.configuration import create_client

_PLACEHOLDER_KEY = uuid4().hex
_WRONG_REGION_CODES = (None, "AuthorizationHeaderMalformed", "IllegalLocationConstraintException")
"""With status 400, these codes may mean a wrong region. A reply to HEAD never has a code."""
_LIBRARY_ERRORS = (
    exceptions.BotoCoreError,
    exceptions.ClientError,
    ResponseParserError,
    HTTPError,
    ValueError,
)


@dataclass(frozen=True, slots=True)
class Route:
    """The URL, headers and signer with which botocore would request an object of the bucket."""

    url: str
    """The part of the URL that comes before the object's key."""
    headers: dict[str, str]
    context: dict[str, Any]
    signer: Any


class _Resolved(Exception):
    """Carries a Route out of the client, before the client sends anything."""


class Transport:
    """Sends signed requests to one bucket. It is thread-safe, and a failure raises RemoteError."""

    def __init__(self, bucket: str, access: S3Access) -> None:
        self.bucket = bucket
        with self._restating(""):
            self._client, self.max_attempts = create_client(access)
            self._client.meta.events.register_last("before-call", _capture_route)
            self.route = self._resolve()

    def call(self, operation: str, key: str, /, **parameters: Any) -> Any:
        """Call a method of botocore's client, with retries. `key` is only used in errors."""

        def attempt() -> Any:
            with self._restating(key):
                return getattr(self._client, operation)(Bucket=self.bucket, **parameters)

        return retrying(attempt, self.max_attempts)

    @contextmanager
    def request(
        self,
        method: str,
        key: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        query: Mapping[str, object] | None = None,
    ) -> Iterator[BaseHTTPResponse]:
        """Make one attempt at a request for an object, and yield the reply with its body unread."""
        target = quote(key) + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        with self._restating(key):
            for may_redirect in (True, False):
                route = self.route
                with self._send(route, method, target, headers, body) as reply:
                    if reply.status < 300 or reply.status == 416:
                        yield reply
                        return
                    code = error_code(reply)
                wrong_region = reply.status in (301, 302, 307) or (
                    reply.status == 400 and code in _WRONG_REGION_CODES
                )
                if not (wrong_region and may_redirect):
                    break
                self._find_region(key)
            raise refusal(self.location(key), reply.status, code, reply.headers)

    def location(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}".removesuffix("/")

    @contextmanager
    def _send(
        self, route: Route, method: str, target: str, headers: Mapping[str, str], body: bytes
    ) -> Iterator[BaseHTTPResponse]:
        """Sign and send one request, yield the reply, and release the connection afterwards."""
        # A large body is sent as a stream, so that the timeout applies to each block separately.
        data = io.BytesIO(body) if len(body) > 256 << 10 else body
        request = AWSRequest(
            method, route.url + target, {**route.headers, **headers}, data, stream_output=True
        )
        request.context = dict(route.context)
        route.signer.sign("HeadObject", request)
        reply = self._client._endpoint.http_session.send(request.prepare()).raw
        reply.enforce_content_length = True
        try:
            yield reply
        finally:
            if reply.length_remaining == 0:
                reply.drain_conn()  # This returns the connection to the pool.
            reply.close()
            reply.release_conn()

    def _find_region(self, key: str) -> None:
        """Send a request through botocore, which follows the redirect and learns the region."""
        with suppress(exceptions.ClientError):
            self._client.get_object(Bucket=self.bucket, Key=key, Range="bytes=0-0")["Body"].close()
        self.route = self._resolve()

    def _resolve(self) -> Route:
        """Start a request for a made-up key, which `_capture_route` stops before it is sent."""
        try:
            self._client.head_object(Bucket=self.bucket, Key=_PLACEHOLDER_KEY)
        except _Resolved as resolved:
            route: Route = resolved.args[0]
        return route

    def _restating(self, key: str) -> AbstractContextManager[None]:
        """Turn the errors of botocore and urllib3 into a RemoteError that names this key."""
        return as_remote_errors(_LIBRARY_ERRORS, _restate, self.location(key))


def _capture_route(
    params: dict[str, Any], context: dict[str, Any], request_signer: Any, **_: Any
) -> None:
    """Stop the request that `_resolve` started, and raise its Route. botocore calls this hook."""
    if params["url"].endswith(_PLACEHOLDER_KEY):
        url = params["url"].removesuffix(_PLACEHOLDER_KEY)
        raise _Resolved(Route(url, params["headers"], context, request_signer))


def _restate(error: Exception, location: str) -> RemoteError:
    """Convert an error of botocore or urllib3 to a RemoteError."""
    if isinstance(error, exceptions.ClientError):
        metadata, code = error.response["ResponseMetadata"], error.response["Error"].get("Code", "")
        known_code = code if code.isidentifier() else None
        return refusal(location, metadata["HTTPStatusCode"], known_code, metadata["HTTPHeaders"])
    if isinstance(error, exceptions.NoCredentialsError):
        return RemoteError(
            f"There are no AWS credentials for {shown(location)}.\nSet AWS_PROFILE, or "
            "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. For a public bucket, set "
            "use_unsigned_session = true under [s3]."
        )
    if "Invalid header" in str(error):  # The message quotes the header, which may be secret.
        return RemoteError(failed(location, "a credential or a header has a line break in it"))
    if isinstance(error, exceptions.SSLError) and isinstance(
        error.kwargs["error"].__cause__, FileNotFoundError
    ):
        return RemoteError(
            f"The CA bundle for {shown(location)} does not exist.\n"
            "Correct AWS_CA_BUNDLE, or ca_bundle in the AWS profile."
        )
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError | HTTPError):
        return network_failure(error, location)
    if isinstance(error, ResponseParserError):
        return Unavailable(failed(location, "the reply is not S3's XML"))
    return RemoteError(failed(location, redacted(str(error).partition("\n")[0]).rstrip(".")))
