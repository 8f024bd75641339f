"""Define `StoredDataset`, through which a user's asset reads an upstream dataset."""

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
    """One partition of an upstream asset that uses the dataset IO manager.

    The bytes are fetched only when you call `read`, `open` or `local`. Each of these checks them
    against the recorded digest.

    Attributes:
        id: The id of the dataset's record in the lineage.
        label: The asset's key, followed by the partition's key in square brackets if it has one.
        uri: The location of the file.
        sha256: The hexadecimal SHA-256 digest of the file.
        media_type: The file's media type, such as "text/csv".
        bounds: West, south, east and north in degrees, or None if the extent is unknown.
        acquired_at: The time at which the data was acquired, or None if it is unknown.
    """

    id: UUID
    label: str
    uri: str
    sha256: str
    media_type: str
    bounds: Bounds | None
    acquired_at: datetime | None
    _object: str | None = field(repr=False)
    """The object's name in the store, or None for a `Source`, which is not copied there."""
    _store: Store = field(repr=False)
    _access: S3Access = field(repr=False)

    def read(self) -> bytes:
        """Return the file's bytes.

        Raises:
            GeoAssetsError: If the file is missing, or has changed since it was recorded.
        """
        with self.local() as path:
            return path.read_bytes()

    @contextmanager
    def open(self) -> Iterator[rasterio.DatasetReader]:
        """Open the file with rasterio, for use in a `with` statement.

        Raises:
            GeoAssetsError: If the file is missing, or has changed since it was recorded.
            rasterio.errors.RasterioIOError: If the file is not a raster.
        """
        with self.local() as path, rasterio.open(path) as raster:
            yield raster

    @contextmanager
    def local(self) -> Iterator[Path]:
        """Provide the path of a local file to read, for use in a `with` statement.

        The file may be a temporary copy, which is deleted when the `with` block ends.

        Raises:
            GeoAssetsError: If the file is missing, or has changed since it was recorded.
        """
        location = location_of(self.uri)
        if self._object or is_remote(location):
            with temporary_folder() as folder:
                yield self._download(folder / f"copy{Path(file_name(self.uri)).suffix}")
            return
        before = self._signature(location)
        self._require_unchanged(digest_at(location, self._access).hex() == self.sha256)
        yield Path(location)
        self._require_unchanged(self._signature(location) == before)

    def _download(self, path: Path) -> Path:
        if self._object:
            self._store.copy_to(self._object, path)
        else:
            with reading(self.uri):
                download(self.uri, path, self._access)
        self._require_unchanged(file_sha256(path).hex() == self.sha256)
        return path

    def _signature(self, location: str) -> str:
        """Return a text that changes when the file is modified, without reading the file."""
        with reading(location):
            return files_at(location, self._access).signature

    def _require_unchanged(self, unchanged: bool) -> None:
        if not unchanged and self._object:
            raise StoreError(
                f"{self._store.uri(self._object)} does not match its digest.\n"
                f"Delete that object, and materialize {self.label} again."
            )
        if not unchanged:
            raise SceneChanged(
                f"{location_of(self.uri)} has changed since it was recorded.\n"
                f"Materialize {self.label} again."
            )
