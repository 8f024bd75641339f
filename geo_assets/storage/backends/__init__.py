"""Give a local folder and an S3 prefix one interface, which the store and publishing both use."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol


class Label(NamedTuple):
    """The HTTP headers and metadata to keep with a file. S3 keeps them, and a folder does not."""

    sha256: bytes | None = None
    media_type: str | None = None
    cache_control: str | None = None
    metadata: Mapping[str, str] | None = None


class Listed(NamedTuple):
    """The size and modification time of a file in a listing."""

    size: int
    written_at: datetime


class Backend(Protocol):
    """A set of files whose names are paths relative to one root, separated by slashes.

    Every write is atomic, so a reader sees either the old file or the new one. A folder reports a
    failure as OSError, and a bucket as StoreError.
    """

    @property
    def concurrency(self) -> int:
        """The number of threads that it is useful to read or write with."""

    def location(self, name: str = "") -> str:
        """Return the path or `s3://` URL of a file, or of the root if no name is given."""

    def is_empty(self) -> bool:
        """Return whether there is nothing under the root."""

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if it does not exist."""

    def read(self, name: str) -> bytes | None:
        """Return a file's bytes, or None if it does not exist."""

    def digest(self, name: str, *, trust_label: bool = False) -> bytes | None:
        """Return a file's SHA-256 digest, or None if it does not exist.

        With `trust_label`, a digest in the file's label is returned without reading the file.
        """

    def listing(self, folder: str) -> dict[str, Listed]:
        """Return every file at any depth under a folder, by its full name and in sorted order."""

    def folders(self, folder: str = "") -> list[str]:
        """Return the names of the folders directly inside a folder, relative to that folder."""

    def files(self, folder: str) -> dict[str, int]:
        """Return the size of each file directly inside a folder, by its name in that folder."""

    def write(self, name: str, data: bytes, label: Label) -> None:
        """Create or replace a file. A power cut may lose it until `flush` is called."""

    def draft(self, name: str, scratch_folder: Path) -> AbstractContextManager[Path]:
        """Provide a temporary local path at which to make a large file for `put_draft`.

        A bucket puts the path under `scratch_folder`. A folder puts it under its own root.
        """

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        """Create or replace a file with the finished draft."""

    def back_up(self, name: str, path: Path) -> None:
        """Save whatever has this name to a local path, before it is replaced or deleted."""

    def delete(self, names: Sequence[str]) -> None:
        """Delete files, and any folders that become empty. A missing file is ignored."""

    def remove_drafts(self) -> None:
        """Delete the temporary files that a killed publish left in a z/x/y tree."""

    def flush(self) -> None:
        """Make everything that has been written durable."""
