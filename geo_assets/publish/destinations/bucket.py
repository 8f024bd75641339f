"""A prefix in an S3 bucket as a shelf."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geo_assets.core.errors import StoreError
from geo_assets.core.files import scratch_file
from geo_assets.core.locations import S3Access, split_s3
from geo_assets.publish.destinations import Label
from geo_assets.storage.remote.failures import Missing, RemoteError
from geo_assets.storage.remote.objects import download, read_all, read_pieces
from geo_assets.storage.remote.s3.bucket import Bucket, open_bucket
from geo_assets.storage.store import Store, check_digest


@dataclass(frozen=True, slots=True)
class BucketDestination:
    """See `Destination`. A label becomes the object's headers and metadata."""

    root: str
    access: S3Access
    scratch: Path
    concurrency: int = 16

    def location(self, name: str = "") -> str:
        return f"{self.root}/{name}".removesuffix("/")

    def is_empty(self) -> bool:
        with self._bucket() as bucket:
            return not any(bucket.objects(self._prefix("")))

    def size(self, name: str) -> int | None:
        with self._bucket() as bucket:
            return bucket.size(self._key(name))

    def read(self, name: str) -> bytes | None:
        with self._bucket(), suppress(Missing):
            return read_all(self.location(name), self.access)
        return None

    def digest(self, name: str, *, trusting: bool = False) -> bytes | None:
        with self._bucket() as bucket, suppress(Missing):
            if trusting:
                if (headers := bucket.head(self._key(name))) is None:
                    return None
                with suppress(KeyError, ValueError):
                    return bytes.fromhex(headers["x-amz-meta-sha256"])
            found = hashlib.sha256()
            for piece in read_pieces(self.location(name), self.access):
                found.update(piece)
            return found.digest()
        return None

    def folders(self) -> list[str]:
        with self._bucket() as bucket:
            return [
                f"{first}/{second}"
                for first in bucket.folders(self._prefix(""))
                for second in bucket.folders(self._prefix(first))
            ]

    def files(self, folder: str) -> dict[str, int]:
        with self._bucket() as bucket:
            entries = bucket.objects(self._prefix(folder), recursive=False)
            return {entry["Key"].rpartition("/")[2]: entry["Size"] for entry in entries}

    def write(self, name: str, data: bytes, label: Label) -> None:
        with self._bucket() as bucket:
            bucket.put(self._key(name), data, **_attributes(label))

    def copy_in(self, store: Store, stored: str, name: str, label: Label) -> None:
        self.write(name, check_digest(store, stored, store.get(stored), label.sha256), label)

    def draft(self, name: str) -> AbstractContextManager[Path]:
        return scratch_file(self.scratch, self.location(name))

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        with self._bucket() as bucket:
            bucket.put_file(self._key(name), draft, **_attributes(label))

    def copy_out(self, name: str, path: Path) -> None:
        with self._bucket():
            download(self.location(name), path, self.access)

    def delete(self, names: Sequence[str]) -> None:
        with self._bucket() as bucket:
            bucket.delete([self._key(name) for name in names])

    def remove_drafts(self) -> None:
        """An upload that is cut short leaves no object."""

    def flush(self) -> None:
        """An object is durable once it has been accepted."""

    def _key(self, name: str) -> str:
        return split_s3(self.location(name))[1]

    def _prefix(self, folder: str) -> str:
        return f"{key}/" if (key := self._key(folder)) else ""

    @contextmanager
    def _bucket(self) -> Iterator[Bucket]:
        """Yield the bucket, and restate a failed request as a StoreError."""
        try:
            yield open_bucket(split_s3(self.root)[0], self.access)
        except RemoteError as error:
            raise StoreError(str(error)) from None


def _attributes(label: Label) -> dict[str, Any]:
    return {
        "media_type": label.media_type,
        "cache_control": label.cache_control,
        "metadata": {"sha256": label.sha256.hex()},
    }
