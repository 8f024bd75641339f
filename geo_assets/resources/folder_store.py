"""The store, in a local folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from geo_assets.errors import StoreError
from geo_assets.files import clone, flush_file_system, replacing


@dataclass(frozen=True, slots=True)
class FolderStore:
    """See `geo_assets.store.Store`."""

    root: Path

    def put(self, name: str, data: bytes) -> None:
        with self._writing(), replacing(self.root / name) as draft:
            draft.write_bytes(data)

    def flush(self) -> None:
        with self._writing():
            flush_file_system(self.root)

    def get(self, name: str) -> bytes:
        with self._reading(name):
            return (self.root / name).read_bytes()

    def size(self, name: str) -> int | None:
        try:
            return (self.root / name).stat().st_size
        except FileNotFoundError:
            return None

    def copy_to(self, name: str, path: Path) -> None:
        with self._reading(name):
            clone(self.root / name, path)

    def names(self, prefix: str) -> list[str]:
        return sorted(f"{prefix}/{path.name}" for path in (self.root / prefix).glob("[!.]*"))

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
