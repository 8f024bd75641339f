"""What an asset downstream of a dataset receives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import UUID

import rasterio

from geo_assets.core.errors import SceneChanged, StoreError
from geo_assets.core.files import file_sha256
from geo_assets.core.grid import Bounds
from geo_assets.core.locations import S3Access, is_remote, location_of
from geo_assets.core.temporary import temporary_folder
from geo_assets.lineage.files import digest_at, files_at, reading
from geo_assets.lineage.records import file_name
from geo_assets.storage.remote.objects import download
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class StoredDataset:
    """One partition of an asset. Its bytes are fetched, and checked, only when asked for."""

    id: UUID
    """Of its record in the lineage."""
    label: str
    uri: str
    sha256: str
    media_type: str
    bounds: Bounds | None
    acquired_at: datetime | None
    _object: str | None = field(repr=False)
    _store: Store = field(repr=False)
    _access: S3Access = field(repr=False)

    def read(self) -> bytes:
        with self.local() as path:
            return path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[rasterio.DatasetReader]:
        """As a raster."""
        with self.local() as path, rasterio.open(path) as raster:
            yield raster

    @contextmanager
    def local(self) -> Iterator[Path]:
        """A file to read, which may be gone after the block."""
        location = location_of(self.uri)
        if self._object or is_remote(location):
            with temporary_folder() as folder:
                yield self._fetch(folder / f"copy{Path(file_name(self.uri)).suffix}")
            return
        before = self._signature(location)
        self._expect(digest_at(location, self._access).hex() == self.sha256)
        yield Path(location)
        self._expect(self._signature(location) == before)

    def _fetch(self, path: Path) -> Path:
        if self._object:
            self._store.copy_to(self._object, path)
        else:
            with reading(self.uri):
                download(self.uri, path, self._access)
        self._expect(file_sha256(path).hex() == self.sha256)
        return path

    def _signature(self, location: str) -> str:
        with reading(location):
            return files_at(location, self._access).signature

    def _expect(self, unchanged: bool) -> None:
        if not unchanged and self._object:
            raise StoreError(
                f"{self._store.uri(self._object)} does not match its digest.\n"
                f"Delete it, and materialize {self.label} again."
            )
        if not unchanged:
            raise SceneChanged(
                f"{location_of(self.uri)} has changed since it was recorded.\n"
                f"Materialize {self.label} again."
            )
