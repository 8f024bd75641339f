"""The store, in a local folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from geo_assets.core.errors import StoreError
from geo_assets.core.files import clone, flush_file_system, remove_if_empty, replacing, write_whole
from geo_assets.storage.store import HAS_LOST, JOURNAL, Listed, StoreObject, old_checkpoints


@dataclass(frozen=True, slots=True)
class FolderStore:
    """See `geo_assets.storage.store.Store`."""

    root: Path
    concurrency: int = 3
    is_remote: bool = False
    is_default: bool = False
    """Whether it is the folder `store` in the project's state folder, and not a link."""

    def require_mounted(self) -> None:
        """Only the default store can be told from an unmounted one, since it lies in the project.

        Even that may be a mount point, so an empty folder is not taken for a lost store.
        """
        names = {entry.name for entry in _entries(self.root)}
        exists = _stat(self.root) is not None
        if JOURNAL in names or (self.is_default and (not exists or names - {"lost+found"})):
            return
        raise StoreError(
            f"The store at {self.root} {'has no journal' if exists else 'does not exist'}, so it "
            "may not be mounted.\nMount it, or correct store in the project file. If it really is "
            "lost, run `geo-assets build --store-lost`."
        )

    def declare_lost(self) -> None:
        with self._writing():
            (self.root / JOURNAL).mkdir(parents=True, exist_ok=True)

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
        try:
            clone(self.root / name, path)
        except OSError:  # It is the destination's fault, unless the object cannot be opened.
            with self._reading(name):
                (self.root / name).open("rb").close()
            raise

    def listing(self, prefix: str) -> dict[str, Listed]:
        found, start = {}, len(f"{self.root}/")  # Text, since pathlib would take most of the time.
        for folder, _, names in os.walk(self.root / prefix, onerror=_unless_gone):
            for path in (f"{folder}/{name}" for name in names):
                if one := _stat(path):
                    written_at = datetime.fromtimestamp(one.st_mtime, UTC)
                    found[path[start:]] = Listed(one.st_size, written_at)
        return dict(sorted(found.items()))

    def folders(self, prefix: str) -> list[str]:
        entries = _entries(self.root / prefix)
        return sorted(f"{prefix}/{entry.name}" for entry in entries if entry.is_dir())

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
            self.require_mounted()
            raise StoreError(HAS_LOST.format(root=self.root, name=name)) from error
        except OSError as error:
            raise _unreadable(error, self.root / name) from error


def _stat(path: str | Path) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError as error:
        _unless_gone(error)
        return None


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError as error:
        _unless_gone(error)
        return []


def _unless_gone(error: OSError) -> None:
    """A folder that cannot be read must not pass for one that has lost its objects."""
    if not isinstance(error, FileNotFoundError):
        raise _unreadable(error, error.filename) from error


def _unreadable(error: OSError, path: object) -> StoreError:
    return StoreError(
        f"The store cannot be read at {path}: {error.strerror}.\n"
        "Mount it or correct its rights, and run the command again."
    )
