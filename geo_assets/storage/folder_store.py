"""Keep the store in a local folder."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from geo_assets.core.errors import StoreError
from geo_assets.core.files import clone, replacing
from geo_assets.storage.backends import Label, Listed
from geo_assets.storage.backends.folder import FolderBackend
from geo_assets.storage.store import JOURNAL, StoreObject, lost_object_error

_NO_LABEL = Label()


@dataclass(frozen=True, slots=True)
class FolderStore:
    """A `Store` in a local folder. It is also `Mountable`."""

    root: Path
    concurrency: int = 3
    is_remote: bool = False
    is_default: bool = False
    """Whether the root is the folder `store` in the project's state folder, and is not a link."""

    def require_mounted(self) -> None:
        """Raise StoreError if the store has no journal and its disk might be unmounted.

        The default store lies inside the project, so it counts as lost if its folder is missing or
        has other contents. An empty folder may be a mount point even there.
        """
        with self._reading():
            names = {entry.name for entry in self._backend.entries()}
            exists = self._backend.size("") is not None
        if JOURNAL in names or (self.is_default and (not exists or names - {"lost+found"})):
            return
        raise StoreError(
            f"The store at {self.root} {'has no journal' if exists else 'does not exist'}, so it "
            "may not be mounted.\nMount it, or correct the setting store in the project file. If "
            "the store really is lost, run `geo-assets build --store-lost`."
        )

    def declare_lost(self) -> None:
        with self._writing():
            (self.root / JOURNAL).mkdir(parents=True, exist_ok=True)

    def put(self, objects: Iterable[StoreObject]) -> None:
        backend = self._backend
        for stored in objects:
            with self._writing():
                backend.write(stored.name, stored.data, _NO_LABEL)

    def put_file(self, name: str, path: Path) -> None:
        with self._writing(), replacing(self.root / name) as draft:
            clone(path, draft)

    def put_durably(self, stored: StoreObject) -> None:
        with self._writing(), replacing(self.root / stored.name) as draft:
            draft.write_bytes(stored.data)
            self._backend.flush()  # The bytes must be on disk before the object gets its name.
        self.flush()

    def flush(self) -> None:
        with self._writing():
            self._backend.flush()

    def get(self, name: str) -> bytes:
        with self._reading():
            data = self._backend.read(name)
        if data is None:
            self.require_mounted()
            raise lost_object_error(self.root, name)
        return data

    def get_range(self, name: str, start: int, size: int) -> bytes:
        with self._reading(), suppress(FileNotFoundError):
            handle = os.open(f"{self.root}/{name}", os.O_RDONLY)
            try:
                return os.pread(handle, size, start)
            finally:
                os.close(handle)
        self.require_mounted()
        raise lost_object_error(self.root, name)

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        with self._reading():
            return list(map(self._backend.size, names))

    def copy_to(self, name: str, path: Path) -> None:
        try:
            clone(self.root / name, path)
        except OSError:
            # If the object can be opened, the failure lies with `path` and is not a StoreError.
            with self._reading():
                try:
                    (self.root / name).open("rb").close()
                except FileNotFoundError as error:
                    self.require_mounted()
                    raise lost_object_error(self.root, name) from error
            raise

    def listing(self, prefix: str) -> dict[str, Listed]:
        with self._reading():
            return self._backend.listing(prefix)

    def folders(self, prefix: str) -> list[str]:
        with self._reading():
            return sorted(f"{prefix}/{name}" for name in self._backend.folders(prefix))

    def delete(self, names: Sequence[str]) -> None:
        with self._writing():
            # The journal's folder must remain, because it shows that the store is mounted.
            self._backend.delete(names, keep_top_folders=True)

    def uri(self, name: str = "") -> str:
        return (self.root / name).as_uri()

    @property
    def _backend(self) -> FolderBackend:
        return FolderBackend(self.root, is_shared=False)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Turn an OSError inside the block into a StoreError about writing."""
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"The store at {self.root} cannot be written: {error.strerror}.\n"
                "Free some space or correct the folder's permissions, and run the command again."
            ) from error

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Turn an OSError inside the block into a StoreError about reading."""
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"The store cannot be read at {error.filename or self.root}: {error.strerror}.\n"
                "Mount it or correct its permissions, and run the command again."
            ) from error
