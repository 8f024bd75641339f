"""The store, in a local folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from geo_assets.errors import StoreError
from geo_assets.files import clone, flush_file_system, replacing
from geo_assets.store import StoreObject


@dataclass(frozen=True, slots=True)
class FolderStore:
    """See `geo_assets.store.Store`."""

    root: Path
    concurrency: int = 3

    def put(self, objects: Iterable[StoreObject]) -> None:
        for one in objects:
            with self._writing(), replacing(self.root / one.name) as draft:
                draft.write_bytes(one.data)

    def put_file(self, name: str, path: Path) -> None:
        with self._writing(), replacing(self.root / name) as draft:
            clone(path, draft)

    def flush(self) -> None:
        with self._writing():
            flush_file_system(self.root)

    def get(self, name: str) -> bytes:
        with self._reading(name):
            return (self.root / name).read_bytes()

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        return [found and found.st_size for found in (_stat(self.root / name) for name in names)]

    def copy_to(self, name: str, path: Path) -> None:
        with self._reading(name):
            clone(self.root / name, path)

    def listing(self, prefix: str) -> dict[str, datetime]:
        walked = os.walk(self.root / prefix)
        paths = sorted(Path(folder, name) for folder, _, names in walked for name in names)
        return {
            path.relative_to(self.root).as_posix(): datetime.fromtimestamp(found.st_mtime, UTC)
            for path in paths
            if (found := _stat(path))
        }

    def delete(self, names: Sequence[str]) -> None:
        with self._writing():
            for name in names:
                (self.root / name).unlink(missing_ok=True)
        above = {folder for name in names for folder in Path(name).parents[:-2]}
        for folder in sorted(above, reverse=True):
            with suppress(OSError):  # It still holds something.
                (self.root / folder).rmdir()

    def expire(self, prefix: str, days: int) -> None:
        """A folder has no rules, so those that are old enough are deleted now."""
        limit = datetime.now(UTC) - timedelta(days=days)
        self.delete([name for name, written in self.listing(prefix).items() if written < limit])

    def uri(self, name: str = "") -> str:
        return (self.root / name).as_uri()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"The store at {self.root} cannot be written: {error.strerror}.\n"
                "Free some space or correct the folder's rights, and build again."
            ) from error

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            if (self.root / name).exists():
                raise
            raise StoreError(
                f"The store at {self.root} has lost {name}.\n"
                "Restore it, or change the layer's version to build every tile again."
            ) from error


def _stat(path: Path) -> os.stat_result | None:
    try:
        return path.stat()
    except FileNotFoundError:
        return None
