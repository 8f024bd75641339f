"""Places that files are published to: a folder, or a prefix in a bucket."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from geo_assets.core.locations import S3Access, is_s3
from geo_assets.storage.store import Store


class Label(NamedTuple):
    """What is known of a file, for a place that can keep it beside the bytes."""

    sha256: bytes
    media_type: str
    cache_control: str


class Destination(Protocol):
    """Files under slash-separated names, each of which is replaced in one step.

    A method raises OSError or StoreError.
    """

    @property
    def concurrency(self) -> int:
        """How many requests are worth making at once."""

    def location(self, name: str = "") -> str: ...

    def is_empty(self) -> bool: ...

    def size(self, name: str) -> int | None:
        """None if there is nothing of that name."""

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""

    def digest(self, name: str, *, trusting: bool = False) -> bytes | None:
        """Of a file of any size. If `trusting`, its label may answer for it."""

    def folders(self) -> Iterable[str]:
        """The names that are two parts long, and have more under them."""

    def files(self, folder: str) -> dict[str, int]:
        """The size of each that lies right in it, by the last part of its name."""

    def write(self, name: str, data: bytes, label: Label) -> None: ...

    def copy_in(self, store: Store, stored: str, name: str, label: Label) -> None:
        """From the store, by the quickest way, which may leave the digest unchecked."""

    def draft(self, name: str) -> AbstractContextManager[Path]:
        """A local path at which to make a large file, and which is gone afterwards."""

    def put_draft(self, draft: Path, name: str, label: Label) -> None: ...

    def copy_out(self, name: str, path: Path) -> None: ...

    def delete(self, names: Sequence[str]) -> None:
        """With the folders that this leaves empty. Those already gone are no error."""

    def remove_drafts(self) -> None:
        """Of tiles, which a publish that was killed has left."""

    def flush(self) -> None:
        """Make what has been written durable."""


def destination_at(location: str, access: S3Access, scratch: Path) -> Destination:
    """`scratch` is for a large file on its way to a bucket."""
    if is_s3(location):
        from geo_assets.publish.destinations.bucket import BucketDestination  # Slow to import.

        return BucketDestination(location, access, scratch)
    from geo_assets.publish.destinations.folder import FolderDestination

    return FolderDestination(Path(location))
