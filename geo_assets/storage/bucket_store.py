"""Keep the store in an S3 bucket."""

import mimetypes
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from geo_assets.core.errors import StoreError
from geo_assets.core.locations import S3Access
from geo_assets.storage.backends import Label, Listed
from geo_assets.storage.backends.bucket import BucketBackend
from geo_assets.storage.remote.failures import Missing
from geo_assets.storage.remote.objects import read_range
from geo_assets.storage.store import StoreObject, lost_object_error

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@dataclass(frozen=True, slots=True)
class BucketStore:
    """A `Store` under an `s3://` prefix."""

    root: str
    access: S3Access
    concurrency: int = 16
    is_remote: bool = True

    def put(self, objects: Iterable[StoreObject]) -> None:
        def upload(stored: StoreObject) -> None:
            media_type, encoding = mimetypes.guess_type(stored.name)
            label = Label(media_type=None if encoding else media_type, metadata=stored.metadata)
            self._backend.write(stored.name, stored.data, label)

        # The first objects are uploaded while the caller is still producing the rest.
        self._map_in_threads(upload, objects)

    def put_file(self, name: str, path: Path) -> None:
        try:
            self._backend.put_draft(path, name, Label())
        except OSError as error:
            raise StoreError(
                f"{path} cannot be read: {error.strerror}.\n"
                "Restore the file, and run the command again."
            ) from error

    def put_durably(self, stored: StoreObject) -> None:
        self.put([stored])

    def flush(self) -> None:
        self._backend.flush()

    def get(self, name: str) -> bytes:
        if (data := self._backend.read(name)) is None:
            raise lost_object_error(self.root, name)
        return data

    def get_range(self, name: str, start: int, size: int) -> bytes:
        with self._backend.bucket(), suppress(Missing):
            return read_range(self.uri(name), "", start, start + size, self.access)
        raise lost_object_error(self.root, name)

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        return self._map_in_threads(self._backend.size, names)

    def copy_to(self, name: str, path: Path) -> None:
        if not self._backend.download(name, path):
            raise lost_object_error(self.root, name)

    def listing(self, prefix: str) -> dict[str, Listed]:
        return self._backend.listing(prefix)

    def folders(self, prefix: str) -> list[str]:
        return sorted(f"{prefix}/{name}" for name in self._backend.folders(prefix))

    def delete(self, names: Sequence[str]) -> None:
        self._backend.delete(names)

    def uri(self, name: str = "") -> str:
        return self._backend.location(name)

    @property
    def _backend(self) -> BucketBackend:
        return BucketBackend(self.root, self.access)

    def _map_in_threads(
        self, request: Callable[[Argument], Result], arguments: Iterable[Argument]
    ) -> list[Result]:
        """Make one request for each argument. If one fails, cancel those that have not started."""
        pool = ThreadPoolExecutor(self.concurrency)
        try:
            return list(pool.map(request, arguments))
        finally:
            pool.shutdown(cancel_futures=True)
