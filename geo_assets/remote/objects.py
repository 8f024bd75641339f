"""Listing and reading remote objects."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from geo_assets.locations import S3Access, split_s3
from geo_assets.remote.clients import bucket_client, client_for
from geo_assets.remote.failures import Replaced, reaching

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

_CHUNK = 512 << 10
"""A few of a GeoTIFF's blocks: a request costs far more than the bytes that are not needed."""


@dataclass(frozen=True, slots=True)
class RemoteObject:
    location: str
    version: str
    """The ETag, where there is one. It signals a change, and is no digest."""
    size: int
    modified_at: datetime


def list_objects(prefix: str, access: S3Access) -> Iterator[RemoteObject]:
    """Everything under an `s3://` prefix, fetched page by page."""
    bucket, key = split_s3(prefix)
    with reaching(prefix):
        for page in bucket_client(bucket, access).list(key or None, chunk_size=1000):
            yield from (_described(f"s3://{bucket}/{meta['path']}", meta) for meta in page)


def describe(location: str, access: S3Access) -> RemoteObject:
    with reaching(location):
        client, path = client_for(location, access)
        # Not HEAD, which a URL that is signed for GET does not allow.
        return _described(location, client.get(path, options={"range": (0, 1)}).meta)


def read_all(location: str, access: S3Access) -> bytes:
    with reaching(location):
        client, path = client_for(location, access)
        return bytes(client.get(path).bytes())


def download(location: str, target: Path, access: S3Access) -> None:
    with reaching(location), target.open("wb") as file:
        client, path = client_for(location, access)
        file.writelines(client.get(path).stream())


def read_range(location: str, version: str, start: int, end: int, access: S3Access) -> bytes:
    """Raises Replaced unless the bytes are of that version."""
    options: GetOptions = {"range": (start, end)}
    if version.startswith('"'):
        options["if_match"] = version
    with reaching(location):
        client, path = client_for(location, access)
        reply = client.get(path, options=options)
        if _described(location, reply.meta).version != version:
            raise Replaced(location)
        return bytes(reply.bytes())


class RangeReader(io.RawIOBase):
    """One version of an object, as a file that fetches only what is read."""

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
    start = index * _CHUNK
    return read_range(location, version, start, min(start + _CHUNK, size), access)


def _described(location: str, meta: "ObjectMeta") -> RemoteObject:
    version = meta["e_tag"] or f"{meta['size']}:{meta['last_modified'].timestamp()}"
    return RemoteObject(location, version, meta["size"], meta["last_modified"])
