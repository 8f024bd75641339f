"""The store, in a local folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from geo_assets.errors import StoreError
from geo_assets.files import clone, flush_file_system, remove_if_empty, replacing, write_whole
from geo_assets.store import HAS_LOST, Listed, StoreObject, old_checkpoints


@dataclass(frozen=True, slots=True)
class FolderStore:
    """See `geo_assets.store.Store`."""

    root: Path
    concurrency: int = 3
    is_remote: bool = False

    def put(self, objects: Iterable[StoreObject]) -> None:
        for one in objects:
            with self._writing():
                write_whole(f"{self.root}/{one.name}", one.data)

    def put_file(self, name: str, path: Path) -> None:
        with self._writing(), replacing(self.root / name) as draft:
            clone(path, draft)

    def put_durably(self, one: StoreObject) -> None:
        with self._writing(), replacing(self.root / one.name) as draft:
            draft.write_bytes(one.data)
            flush_file_system(self.root)
        self.flush()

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

    def listing(self, prefix: str) -> dict[str, Listed]:
        found, start = {}, len(f"{self.root}/")  # Text, since pathlib would take most of the time.
        for folder, _, names in os.walk(self.root / prefix, onerror=_unless_gone):
            for path in (f"{folder}/{name}" for name in names):
                if one := _stat(path):
                    written_at = datetime.fromtimestamp(one.st_mtime, UTC)
                    found[path[start:]] = Listed(one.st_size, written_at)
        return dict(sorted(found.items()))

    def folders(self, prefix: str) -> list[str]:
        return sorted(f"{prefix}/{path.name}" for path in (self.root / prefix).glob("*/"))

    def delete(self, names: Sequence[str]) -> None:
        with self._writing():
            for name in names:
                (self.root / name).unlink(missing_ok=True)
        remove_if_empty({self.root / above for name in names for above in Path(name).parents[:-2]})

    def expire(self, prefix: str, days: int) -> None:
        """A folder has no rules, so the checkpoints that are old enough are deleted now."""
        self.delete(list(old_checkpoints(self.listing(prefix), days)))

    def uri(self, name: str = "") -> str:
        return (self.root / name).as_uri()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"The store at {self.root} cannot be written: {error.strerror}.\n"
                "Free some space or correct the folder's rights, and run the command again."
            ) from error

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError as error:
            if (self.root / name).exists():
                raise
            raise StoreError(HAS_LOST.format(root=self.root, name=name)) from error


def _stat(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except FileNotFoundError:
        return None


def _unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not pass for one that has lost its objects."""
    if not isinstance(error, FileNotFoundError):
        raise StoreError(
            f"{error.filename} cannot be read: {error.strerror}.\n"
            "Correct the store's rights, and run the command again."
        ) from error
