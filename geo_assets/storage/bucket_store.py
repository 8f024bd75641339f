"""The store, in an S3 bucket."""

import mimetypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from geo_assets.core.errors import StoreError
from geo_assets.core.locations import S3Access, split_s3
from geo_assets.storage.remote.failures import Missing, RemoteError
from geo_assets.storage.remote.objects import download, list_objects, read_all
from geo_assets.storage.remote.s3.bucket import Bucket, open_bucket
from geo_assets.storage.store import HAS_LOST, Listed, StoreObject

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True, slots=True)
class BucketStore:
    """See `geo_assets.storage.store.Store`."""

    root: str
    access: S3Access
    concurrency: int = 16
    is_remote: bool = True

    def put(self, objects: Iterable[StoreObject]) -> None:
        def upload(stored: StoreObject) -> None:
            media_type, encoding = mimetypes.guess_type(stored.name)
            with self._bucket(stored.name) as bucket:
                bucket.put(
                    self._key(stored.name),
                    stored.data,
                    media_type=None if encoding else media_type,
                    metadata=stored.metadata,
                )

        self._each(upload, objects)  # The first are on their way while the rest are being made.

    def put_file(self, name: str, path: Path) -> None:
        try:
            with self._bucket(name) as bucket:
                bucket.put_file(self._key(name), path)
        except OSError as error:
            raise StoreError(
                f"{path} cannot be read: {error.strerror}.\nRestore it, and run the command again."
            ) from error

    def put_durably(self, one: StoreObject) -> None:
        self.put([one])

    def flush(self) -> None:
        """An object is durable once it has been accepted."""

    def get(self, name: str) -> bytes:
        with self._bucket(name):
            return read_all(self.uri(name), self.access)

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        def size(name: str) -> int | None:
            with self._bucket(name) as bucket:
                return bucket.size(self._key(name))

        return self._each(size, names)

    def copy_to(self, name: str, path: Path) -> None:
        with self._bucket(name):
            download(self.uri(name), path, self.access)

    def listing(self, prefix: str) -> dict[str, Listed]:
        try:
            found = list(list_objects(self.uri(prefix), self.access))
        except RemoteError as error:
            raise StoreError(str(error)) from None
        start = len(f"{self.root}/")
        return dict(sorted((o.location[start:], Listed(o.size, o.modified_at)) for o in found))

    def folders(self, prefix: str) -> list[str]:
        with self._bucket(prefix) as bucket:
            return sorted(f"{prefix}/{name}" for name in bucket.folders(f"{self._key(prefix)}/"))

    def delete(self, names: Sequence[str]) -> None:
        with self._bucket("") as bucket:
            bucket.delete([self._key(name) for name in names])

    def expire(self, prefix: str, days: int) -> None:
        """Add a lifecycle rule. S3 takes only a bucket's whole set, so the others are sent back."""
        key = self._key(prefix)
        with self._bucket(prefix) as bucket:
            try:
                current = bucket.transport.call("get_bucket_lifecycle_configuration", key)
            except Missing:
                current = {}
            if rules := _with_rule(current.get("Rules", []), f"{key}/", days):
                kept = {name: current[name] for name in current if name.startswith("Transition")}
                bucket.transport.call(
                    "put_bucket_lifecycle_configuration",
                    key,
                    LifecycleConfiguration={"Rules": rules},
                    **kept,
                )

    def uri(self, name: str = "") -> str:
        return f"{self.root}/{name}".removesuffix("/")

    def _key(self, name: str) -> str:
        return split_s3(self.uri(name))[1]

    def _each(self, request: Callable[[A], B], arguments: Iterable[A]) -> list[B]:
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(request, arguments))
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _bucket(self, name: str) -> Iterator[Bucket]:
        """Yield the bucket, and restate a failed request for `name` as a StoreError."""
        try:
            yield open_bucket(split_s3(self.root)[0], self.access)
        except Missing:
            raise StoreError(HAS_LOST.format(root=self.root, name=name)) from None
        except RemoteError as error:
            raise StoreError(str(error)) from None


def _with_rule(rules: list[dict[str, Any]], prefix: str, days: int) -> list[dict[str, Any]] | None:
    """None if the rule is there, as we made it or as its owner has changed it since."""
    name = f"geo-assets: expire {prefix}"[:255]
    if any(rule.get("ID") == name for rule in rules):
        return None
    # S3 has an old way to give a prefix and a new one, and refuses a set that has both.
    old_style = any("Prefix" in rule for rule in rules)
    ours = {
        "ID": name,
        "Status": "Enabled",
        "Expiration": {"Days": days},
        "NoncurrentVersionExpiration": {"NoncurrentDays": 1},
        **({"Prefix": prefix} if old_style else {"Filter": {"Prefix": prefix}}),
    }
    return [*rules, ours]
