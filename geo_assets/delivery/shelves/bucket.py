"""A prefix in an S3 bucket as a shelf."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from obstore.store import S3Store

from geo_assets.delivery.shelves import Label
from geo_assets.errors import StoreError
from geo_assets.files import scratch_file
from geo_assets.locations import S3Access, split_s3
from geo_assets.remote.clients import bucket_client
from geo_assets.remote.failures import RemoteError, reaching
from geo_assets.store import Store, check_digest

_MOST_PARTS = 9_000
"""S3 takes 10,000 for one object."""


@dataclass(frozen=True, slots=True)
class BucketShelf:
    """See `Shelf`. A label becomes the object's headers and metadata."""

    root: str
    access: S3Access
    scratch: Path
    concurrency: int = 16

    def location(self, name: str = "") -> str:
        return f"{self.root}/{name}".removesuffix("/")

    def is_empty(self) -> bool:
        with self._client("") as (client, prefix):
            return not any(client.list(prefix or None, chunk_size=1))

    def size(self, name: str) -> int | None:
        with self._client(name) as (client, key), suppress(FileNotFoundError):
            return client.head(key)["size"]
        return None

    def read(self, name: str) -> bytes | None:
        with self._client(name) as (client, key), suppress(FileNotFoundError):
            return bytes(client.get(key).bytes())
        return None

    def digest(self, name: str, *, trusting: bool = False) -> bytes | None:
        with self._client(name) as (client, key), suppress(FileNotFoundError):
            if trusting and (
                text := client.get(key, options={"head": True}).attributes.get("sha256")
            ):
                return bytes.fromhex(text)
            found = hashlib.sha256()
            for piece in client.get(key):
                found.update(piece)
            return found.digest()
        return None

    def folders(self) -> list[str]:
        return [f"{first}/{second}" for first in self._below("") for second in self._below(first)]

    def files(self, folder: str) -> dict[str, int]:
        with self._client(folder) as (client, prefix):
            found = client.list_with_delimiter(prefix)["objects"]
        return {one["path"].rpartition("/")[2]: one["size"] for one in found}

    def write(self, name: str, data: bytes, label: Label) -> None:
        with self._client(name) as (client, key):
            client.put(key, data, attributes=_attributes(label), use_multipart=False)

    def copy_in(self, store: Store, stored: str, name: str, label: Label) -> None:
        self.write(name, check_digest(store, stored, store.get(stored), label.sha256), label)

    def draft(self, name: str) -> AbstractContextManager[Path]:
        return scratch_file(self.scratch, self.location(name))

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        part = max(8 << 20, draft.stat().st_size // _MOST_PARTS)
        with self._client(name) as (client, key):
            client.put(
                key, draft, attributes=_attributes(label), chunk_size=part, max_concurrency=4
            )

    def copy_out(self, name: str, path: Path) -> None:
        with path.open("wb") as file, self._client(name) as (client, key):
            file.writelines(client.get(key))

    def delete(self, names: Sequence[str]) -> None:
        if names:
            with self._client("") as (client, _):
                client.delete([split_s3(self.location(name))[1] for name in names])

    def remove_drafts(self) -> None:
        """An upload that is cut short leaves no object."""

    def flush(self) -> None:
        """An object is durable once it has been accepted."""

    def _below(self, folder: str) -> list[str]:
        with self._client(folder) as (client, prefix):
            found = client.list_with_delimiter(prefix or None)["common_prefixes"]
        return [one.rpartition("/")[2] for one in found]

    @contextmanager
    def _client(self, name: str) -> Iterator[tuple[S3Store, str]]:
        """With the name's key."""
        bucket, key = split_s3(self.location(name))
        try:
            with reaching(self.location(name)):
                yield bucket_client(bucket, self.access), key
        except RemoteError as error:
            raise StoreError(str(error)) from None


def _attributes(label: Label) -> dict[str, str]:
    return {
        "Content-Type": label.media_type,
        "Cache-Control": label.cache_control,
        "sha256": label.sha256.hex(),
    }
