"""List and read objects in buckets and on web servers.

Every function retries, is safe to call from several threads, and raises RemoteError. The HTTP and
S3 libraries are imported on first use, so that a project of local files never loads them.
"""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from geo_assets.core.locations import S3Access, is_s3, shown, split_s3
from geo_assets.storage.remote.failures import RemoteError, Replaced, Unavailable, failed
from geo_assets.storage.remote.retries import Backoff, retrying

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from geo_assets.storage.remote.s3.bucket import Bucket

_CHUNK = 512 << 10
"""The bytes read at a time. Reading a few spare GeoTIFF blocks is cheaper than another request."""


@dataclass(frozen=True, slots=True)
class RemoteObject:
    """An object in a bucket, or a file on a web server."""

    location: str
    version: str
    """The ETag, or else the size and modification time. It shows a change but is not a digest."""
    size: int
    modified_at: datetime


def list_objects(folder: str, access: S3Access, *, starting: str = "") -> Iterator[RemoteObject]:
    """Yield the objects under an `s3://` folder whose paths in it begin with `starting`."""
    bucket, key = split_s3(folder)
    for entry in _bucket(folder, access).objects(f"{key}/{starting}" if key else starting):
        size, modified_at = entry["Size"], entry["LastModified"].astimezone(UTC)
        version = _version(entry.get("ETag"), size, modified_at)
        yield RemoteObject(f"s3://{bucket}/{entry['Key']}", version, size, modified_at)


def describe(location: str, access: S3Access) -> RemoteObject:
    """Return an object's version and size, and check that its server can send ranges."""

    def attempt() -> RemoteObject:
        # A URL that is signed for GET does not allow HEAD.
        with _get(location, {"Range": "bytes=0-0"}, access) as reply:
            remote_object = _described(location, reply)
            if remote_object.size:
                _require_range(location, reply, 0)
                _body(reply)  # Reading the body lets the connection be used again.
            return remote_object

    return retrying(attempt, _max_attempts(location, access))


def read_all(location: str, access: S3Access) -> bytes:
    """Return the whole of an object that fits in memory."""

    def attempt() -> bytes:
        with _get(location, {}, access) as reply:
            return _body(reply)

    return retrying(attempt, _max_attempts(location, access))


def read_pieces(location: str, access: S3Access) -> Iterator[bytes]:
    """Yield an object of any size, piece by piece. A broken transfer resumes where it stopped."""
    backoff, position, version = Backoff(_max_attempts(location, access)), 0, ""
    while True:
        headers = _range_headers(version, f"{position}-") if position else {}
        try:
            with _get(location, headers, access) as reply:
                if position:
                    _require_range(location, reply, position, version)
                version = _described(location, reply).version
                for piece in reply.stream(_CHUNK, decode_content=False):
                    position += len(piece)
                    backoff.reset()
                    yield piece
            return
        except Unavailable as error:
            backoff.wait(error)


def download(location: str, target: Path, access: S3Access) -> None:
    """Copy an object to a file. Raises OSError if the file cannot be written."""
    with target.open("wb") as file:
        file.writelines(read_pieces(location, access))


def read_range(location: str, version: str, start: int, end: int, access: S3Access) -> bytes:
    """Return the bytes from `start` up to `end`. Raise Replaced if the version has changed."""

    def attempt() -> bytes:
        with _get(location, _range_headers(version, f"{start}-{end - 1}"), access) as reply:
            _require_range(location, reply, start, version)
            data = _body(reply)
        if len(data) != min(end, _described(location, reply).size) - start:
            raise Unavailable(failed(location, "the reply is not as long as the range"))
        return data

    return retrying(attempt, _max_attempts(location, access))


class RangeReader(io.RawIOBase):
    """A read-only file over one version of a remote object. It fetches only what is read."""

    def __init__(self, location: str, version: str, size: int, access: S3Access) -> None:
        self._object, self._size, self._position = (location, version, size, access), size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        end = self._size if size < 0 else min(self._position + size, self._size)
        parts = []
        while self._position < end:
            index, offset = divmod(self._position, _CHUNK)
            parts.append(_chunk(*self._object, index)[offset : offset + end - self._position])
            self._position += len(parts[-1])
        return b"".join(parts)


@lru_cache(maxsize=64)
def _chunk(location: str, version: str, size: int, access: S3Access, index: int) -> bytes:
    """Fetch one chunk of an object. Caching it is safe, because a version never changes."""
    start = index * _CHUNK
    return read_range(location, version, start, min(start + _CHUNK, size), access)


def _get(
    location: str, headers: Mapping[str, str], access: S3Access
) -> AbstractContextManager["BaseHTTPResponse"]:
    """Send one GET request. Any status but a success or 416 (range past the end) raises."""
    if is_s3(location):
        return _bucket(location, access).transport.request("GET", split_s3(location)[1], headers)
    from geo_assets.storage.remote import web

    return web.get(location, headers, access)


def _bucket(location: str, access: S3Access) -> "Bucket":
    from geo_assets.storage.remote.s3.bucket import open_bucket

    return open_bucket(split_s3(location)[0], access)


def _max_attempts(location: str, access: S3Access) -> int | None:
    if is_s3(location):
        return _bucket(location, access).transport.max_attempts
    return access.max_attempts


def _body(reply: "BaseHTTPResponse") -> bytes:
    """Read the bytes as they are stored, whatever their Content-Encoding."""
    return reply.read(decode_content=False)


def _range_headers(version: str, span: str) -> dict[str, str]:
    """Return the headers that ask for a range, and for this version if it is a strong ETag."""
    has_strong_etag = version.startswith('"')
    return {"Range": f"bytes={span}", **({"If-Match": version} if has_strong_etag else {})}


def _require_range(
    location: str, reply: "BaseHTTPResponse", start: int, version: str | None = None
) -> None:
    """Raise unless the reply's range begins at `start` and comes from the expected version."""
    if version and (reply.status == 416 or _described(location, reply).version != version):
        raise Replaced(f"{shown(location)} has been replaced.")
    span = reply.headers.get("Content-Range", "")
    if reply.status != 206 or not re.fullmatch(rf"bytes {start}-[0-9]+/[0-9]+", span):
        raise RemoteError(
            f"The server of {shown(location)} does not answer requests for a range.\n"
            "Use a server that supports HTTP range requests, or copy the files to a local folder."
        )


def _described(location: str, reply: "BaseHTTPResponse") -> RemoteObject:
    """Describe the whole object from a reply's headers. Its size is -1 if they do not give it."""
    headers, modified_at = reply.headers, datetime.fromtimestamp(0, UTC)
    length = headers.get("Content-Range", headers.get("Content-Length", "")).rpartition("/")[2]
    size = 0 if reply.status == 416 else int(length) if length.isdecimal() else -1
    with suppress(ValueError):
        modified_at = parsedate_to_datetime(headers.get("Last-Modified", "")).astimezone(UTC)
    return RemoteObject(
        location, _version(headers.get("ETag"), size, modified_at), size, modified_at
    )


def _version(etag: str | None, size: int, modified_at: datetime) -> str:
    return etag or f"{size}:{modified_at.timestamp()}"
