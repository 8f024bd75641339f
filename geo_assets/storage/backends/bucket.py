"""Read, write, list and delete the objects under a prefix of an S3 bucket."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geo_assets.core.errors import StoreError
from geo_assets.core.files import scratch_file
from geo_assets.core.formats import FORMATS
from geo_assets.core.locations import S3Access, split_s3
from geo_assets.storage.backends import Label, Listed
from geo_assets.storage.remote.failures import Missing, RemoteError
from geo_assets.storage.remote.objects import download, list_objects, read_all, read_pieces
from geo_assets.storage.remote.s3.bucket import Bucket, open_bucket


@dataclass(frozen=True, slots=True)
class BucketBackend:
    """A `Backend` for an `s3://` prefix. A label becomes the object's headers and metadata."""

    root: str
    access: S3Access
    concurrency: int = 16

    def location(self, name: str = "") -> str:
        return f"{self.root}/{name}".removesuffix("/")

    def is_empty(self) -> bool:
        with self.bucket() as bucket:
            return not any(bucket.objects(self.prefix("")))

    def size(self, name: str) -> int | None:
        with self.bucket() as bucket:
            return bucket.size(self.key(name))

    def read(self, name: str) -> bytes | None:
        with self.bucket(), suppress(Missing):
            return read_all(self.location(name), self.access)
        return None

    def digest(self, name: str, *, trust_label: bool = False) -> bytes | None:
        with self.bucket() as bucket, suppress(Missing):
            if trust_label:
                if (headers := bucket.head(self.key(name))) is None:
                    return None
                with suppress(KeyError, ValueError):  # Another program may have written it.
                    return bytes.fromhex(headers["x-amz-meta-sha256"])
            digest = hashlib.sha256()
            for piece in read_pieces(self.location(name), self.access):
                digest.update(piece)
            return digest.digest()
        return None

    def listing(self, folder: str) -> dict[str, Listed]:
        with self.bucket():
            objects = list(list_objects(self.location(folder), self.access))
        root_length = len(f"{self.root}/")
        files = {
            entry.location[root_length:]: Listed(entry.size, entry.modified_at) for entry in objects
        }
        return dict(sorted(files.items()))

    def folders(self, folder: str = "") -> list[str]:
        with self.bucket() as bucket:
            return bucket.folders(self.prefix(folder))

    def files(self, folder: str) -> dict[str, int]:
        with self.bucket() as bucket:
            entries = bucket.objects(self.prefix(folder), recursive=False)
            return {entry["Key"].rpartition("/")[2]: entry["Size"] for entry in entries}

    def write(self, name: str, data: bytes, label: Label) -> None:
        # No plain vector tile starts with the signature of gzip.
        is_gzipped = label.media_type == FORMATS["mvt"].media_type and data.startswith(b"\x1f\x8b")
        with self.bucket() as bucket:
            bucket.put(
                self.key(name), data, encoding="gzip" if is_gzipped else None, **_attributes(label)
            )

    def draft(self, name: str, scratch_folder: Path) -> AbstractContextManager[Path]:
        return scratch_file(scratch_folder, self.location(name))

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        with self.bucket() as bucket:
            bucket.put_file(self.key(name), draft, **_attributes(label))

    def download(self, name: str, path: Path) -> bool:
        """Copy an object to a local file. Return False if the object does not exist."""
        with self.bucket(), suppress(Missing):
            download(self.location(name), path, self.access)
            return True
        return False

    def back_up(self, name: str, path: Path) -> None:
        if not self.download(name, path):
            path.unlink(missing_ok=True)  # The object has gone, so there is nothing to save.

    def delete(self, names: Sequence[str]) -> None:
        with self.bucket() as bucket:
            bucket.delete([self.key(name) for name in names])

    def remove_drafts(self) -> None:
        """Do nothing, because an interrupted upload leaves no object."""

    def flush(self) -> None:
        """Do nothing, because an object is durable as soon as S3 has accepted it."""

    def key(self, name: str) -> str:
        """Return the S3 key of a file."""
        return split_s3(self.location(name))[1]

    def prefix(self, folder: str) -> str:
        """Return the text with which the key of every file in a folder starts."""
        return f"{key}/" if (key := self.key(folder)) else ""

    @contextmanager
    def bucket(self) -> Iterator[Bucket]:
        """Yield the bucket, and turn any request that fails inside the block into a StoreError."""
        try:
            yield open_bucket(split_s3(self.root)[0], self.access)
        except RemoteError as error:
            raise StoreError(str(error)) from None


def _attributes(label: Label) -> dict[str, Any]:
    """Convert a label to the keyword arguments of `Bucket.put`."""
    digest = {"sha256": label.sha256.hex()} if label.sha256 else {}
    return {
        "media_type": label.media_type,
        "cache_control": label.cache_control,
        "metadata": {**(label.metadata or {}), **digest},
    }
