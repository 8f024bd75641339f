"""List, write and delete the objects of one bucket. `remote.objects` reads them."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from geo_assets.core.locations import S3Access
from geo_assets.storage.remote.failures import Missing, RemoteError, Unavailable, failed
from geo_assets.storage.remote.retries import retrying
from geo_assets.storage.remote.s3.configuration import content_md5
from geo_assets.storage.remote.s3.transport import Transport

_SMALLEST_PART = 8 << 20
_MOST_PARTS = 9_000
"""This stays below S3's limit of 10,000 parts for one object."""
_DELETES_IN_A_REQUEST = 1000
_opening = threading.Lock()


class Bucket:
    """A client for one S3 bucket, which uses keys exactly as they are given.

    Every method is thread-safe, retries failed requests, and raises RemoteError.
    """

    def __init__(self, name: str, access: S3Access) -> None:
        self.transport = Transport(name, access)
        self._has_bulk_delete = True

    def objects(self, prefix: str, *, recursive: bool = True) -> Iterator[dict[str, Any]]:
        """Yield S3's entry for each key that starts with `prefix`, except folder markers."""
        for page in self._pages(prefix, {} if recursive else {"Delimiter": "/"}):
            yield from (entry for entry in page.get("Contents", ()) if entry["Key"][-1:] != "/")

    def folders(self, prefix: str) -> list[str]:
        """Return the names of the folders directly under `prefix`, omitting an empty name."""
        return [
            name
            for page in self._pages(prefix, {"Delimiter": "/"})
            for entry in page.get("CommonPrefixes", ())
            if (name := entry["Prefix"][len(prefix) : -1])
        ]

    def head(self, key: str) -> Mapping[str, str] | None:
        """Return an object's headers, or None if there is no such object."""
        with suppress(Missing):
            return self._request("HEAD", key, {})
        return None

    def size(self, key: str) -> int | None:
        """Return an object's size, or None if there is no such object."""
        headers = self.head(key)
        return None if headers is None else int(headers.get("Content-Length", 0))

    def put(
        self,
        key: str,
        data: bytes,
        *,
        media_type: str | None = None,
        cache_control: str | None = None,
        encoding: str | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Write an object in one request."""
        headers = {f"x-amz-meta-{name}": value for name, value in (metadata or {}).items()}
        headers["Content-MD5"] = content_md5(data)
        if media_type:
            headers["Content-Type"] = media_type
        if cache_control:
            headers["Cache-Control"] = cache_control
        if encoding:
            headers["Content-Encoding"] = encoding
        self._request("PUT", key, headers, data)

    def put_file(self, key: str, path: Path, **attributes: Any) -> None:
        """Write a file of any size, with the attributes that `put` takes."""
        size = path.stat().st_size
        if size <= _SMALLEST_PART:
            self.put(key, path.read_bytes(), **attributes)
            return
        names = {
            "media_type": "ContentType",
            "cache_control": "CacheControl",
            "metadata": "Metadata",
        }
        parameters = {names[name]: value for name, value in attributes.items() if value}
        call = self.transport.call
        upload_id = call("create_multipart_upload", key, Key=key, **parameters)["UploadId"]
        upload = {"Key": key, "UploadId": upload_id}
        try:
            parts = self._put_parts(key, upload_id, path, size)
            call("complete_multipart_upload", key, **upload, MultipartUpload={"Parts": parts})
        except BaseException:
            with suppress(RemoteError):  # S3 charges for the parts of an unfinished upload.
                call("abort_multipart_upload", key, **upload)
            raise

    def delete(self, keys: Sequence[str]) -> None:
        """Delete the objects. A missing object is ignored."""
        for start in range(0, len(keys), _DELETES_IN_A_REQUEST):
            batch = keys[start : start + _DELETES_IN_A_REQUEST]
            deleted = self._delete_in_bulk(batch) if self._has_bulk_delete else set()
            with ThreadPoolExecutor(16) as pool:
                list(pool.map(self._delete_one, (key for key in batch if key not in deleted)))

    def _delete_in_bulk(self, keys: Sequence[str]) -> set[str]:
        """Delete objects in one request, and return the keys whose deletion the server confirms.

        The caller deletes the other keys one by one, which also reports the cause of a failure.
        """
        # The request is XML, which cannot contain control characters.
        objects = [{"Key": key} for key in keys if key.isprintable()]
        if not objects:
            return set()
        try:
            reply = self.transport.call("delete_objects", keys[0], Delete={"Objects": objects})
        except Unavailable:
            raise
        except RemoteError:  # Servers that lack DeleteObjects refuse it with various codes.
            self._has_bulk_delete = False
            return set()
        return {entry["Key"] for entry in reply.get("Deleted", ())}

    def _delete_one(self, key: str) -> None:
        with suppress(Missing):
            self._request("DELETE", key, {})

    def _put_parts(self, key: str, upload_id: str, path: Path, size: int) -> list[dict[str, Any]]:
        """Upload a file's parts in parallel, and return the list that completes the upload."""
        part_size = max(_SMALLEST_PART, size // _MOST_PARTS)

        def put_part(start: int) -> dict[str, Any]:
            number, data = start // part_size + 1, os.pread(file.fileno(), part_size, start)
            query = {"partNumber": number, "uploadId": upload_id}
            reply = self._request("PUT", key, {"Content-MD5": content_md5(data)}, data, query)
            return {"PartNumber": number, "ETag": reply["ETag"]}

        with path.open("rb") as file, ThreadPoolExecutor(4) as pool:
            return list(pool.map(put_part, range(0, size, part_size)))

    def _pages(self, prefix: str, parameters: dict[str, str]) -> Iterator[dict[str, Any]]:
        """Yield each page of a listing, and raise RemoteError if the listing is incomplete."""
        while True:
            page = self.transport.call("list_objects_v2", prefix, Prefix=prefix, **parameters)
            token = page.get("NextContinuationToken")
            # If we accepted an incomplete listing, scenes or stored objects would seem to be gone.
            is_listing = page.keys() & {"IsTruncated", "Contents", "Name"}
            is_last = token in (None, "", parameters.get("ContinuationToken"))
            if not is_listing or (page.get("IsTruncated") and is_last):
                cause = "the reply is not a complete S3 listing"
                raise RemoteError(failed(self.transport.location(prefix), cause))
            yield page
            if is_last:
                return
            parameters = {**parameters, "ContinuationToken": token}

    def _request(
        self,
        method: str,
        key: str,
        headers: Mapping[str, str],
        body: bytes = b"",
        query: Mapping[str, object] | None = None,
    ) -> Mapping[str, str]:
        """Send a request for one object, with retries, and return the reply's headers."""

        def attempt() -> Mapping[str, str]:
            with self.transport.request(method, key, headers, body, query) as reply:
                return reply.headers

        return retrying(attempt, self.transport.max_attempts)


def open_bucket(name: str, access: S3Access) -> Bucket:
    """Return the Bucket for this name and these settings, which the whole process shares."""
    with _opening:  # Otherwise each thread of a pool would create a client of its own.
        return _cached_bucket(name, access)


_cached_bucket = cache(Bucket)
