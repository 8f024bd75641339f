"""The store, in an S3 bucket."""

import mimetypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

from botocore.exceptions import ClientError
from obstore.store import S3Store

from geo_assets.errors import StoreError
from geo_assets.locations import S3Access, split_s3
from geo_assets.remote.clients import bucket_client
from geo_assets.remote.failures import Missing, RemoteError, reaching
from geo_assets.remote.objects import list_objects
from geo_assets.store import HAS_LOST, Listed, StoreObject

A = TypeVar("A")
B = TypeVar("B")


@dataclass(frozen=True, slots=True)
class BucketStore:
    """See `geo_assets.store.Store`."""

    root: str
    access: S3Access
    concurrency: int = 16
    is_remote: bool = True

    def put(self, objects: Iterable[StoreObject]) -> None:
        def upload(one: StoreObject) -> None:
            kind, packed = mimetypes.guess_type(one.name)
            described = {"Content-Type": kind} if kind and not packed else {}
            attributes = {**described, **(one.metadata or {})}
            with self._client(one.name) as client:
                client.put(
                    self._key(one.name), one.data, attributes=attributes, use_multipart=False
                )

        self._each(upload, objects)  # The first are on their way while the rest are being made.

    def put_file(self, name: str, path: Path) -> None:
        with self._client(name) as client:
            client.put(self._key(name), path)

    def put_durably(self, one: StoreObject) -> None:
        self.put([one])

    def flush(self) -> None:
        """An object is durable once it has been accepted."""

    def get(self, name: str) -> bytes:
        with self._client(name) as client:
            return bytes(client.get(self._key(name)).bytes())

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        def size(name: str) -> int | None:
            with self._client(name) as client, suppress(FileNotFoundError):
                return client.head(self._key(name))["size"]
            return None

        return self._each(size, names)

    def copy_to(self, name: str, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self._pieces(name))

    def listing(self, prefix: str) -> dict[str, Listed]:
        try:
            found = list(list_objects(self.uri(prefix), self.access))
        except RemoteError as error:
            raise StoreError(str(error)) from None
        start = len(f"{self.root}/")
        return dict(sorted((o.location[start:], Listed(o.size, o.modified_at)) for o in found))

    def folders(self, prefix: str) -> list[str]:
        with self._client(prefix) as client:
            found = client.list_with_delimiter(self._key(prefix))["common_prefixes"]
        return sorted(f"{prefix}/{one.rpartition('/')[2]}" for one in found)

    def delete(self, names: Sequence[str]) -> None:
        with self._client("") as client:
            client.delete([self._key(name) for name in names])

    def expire(self, prefix: str, days: int) -> None:
        """By a lifecycle rule. S3 takes only a bucket's whole set, so the others are sent back."""
        from dagster_aws.s3 import S3Resource

        bucket, under = split_s3(self.root)[0], f"{self._key(prefix)}/"
        with self._client(prefix):
            s3 = S3Resource(**asdict(self.access)).get_client()
            try:
                current = s3.get_bucket_lifecycle_configuration(Bucket=bucket)
            except ClientError as error:
                if error.response["Error"]["Code"] != "NoSuchLifecycleConfiguration":
                    raise
                current = {"Rules": []}
            if rules := _with_rule(current["Rules"], under, days):
                kept = {key: current[key] for key in current if key.startswith("Transition")}
                s3.put_bucket_lifecycle_configuration(
                    Bucket=bucket, LifecycleConfiguration={"Rules": rules}, **kept
                )

    def uri(self, name: str = "") -> str:
        return f"{self.root}/{name}".removesuffix("/")

    def _pieces(self, name: str) -> Iterator[Any]:
        with self._client(name) as client:
            yield from client.get(self._key(name))

    def _key(self, name: str) -> str:
        return split_s3(self.uri(name))[1]

    def _each(self, request: Callable[[A], B], arguments: Iterable[A]) -> list[B]:
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(request, arguments))
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _client(self, name: str) -> Iterator[S3Store]:
        try:
            with reaching(self.uri(name)):
                yield bucket_client(split_s3(self.root)[0], self.access)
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
