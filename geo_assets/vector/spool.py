"""Keep a delivery's new features in a temporary file, so that memory does not grow with them."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, TypeVar, cast

from geo_assets.core.temporary import unwritable

T = TypeVar("T")


class Spool(Generic[T]):
    """A list of chunks. Its file has no name, and goes when the spool does."""

    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []
        self._handle: int | None = None

    def append(self, chunk: T) -> None:
        """Add a chunk. Raises TemporaryFolderError if there is no room for it."""
        data, start = pickle.dumps(chunk), sum(self._spans[-1]) if self._spans else 0
        try:
            if self._handle is None:
                with tempfile.TemporaryFile() as file:
                    self._handle = os.dup(file.fileno())
                weakref.finalize(self, os.close, self._handle)
            with open(self._handle, "ab", closefd=False) as file:
                file.write(data)
        except OSError as error:
            raise unwritable(tempfile.gettempdir(), error, movable=True) from None
        self._spans.append((start, len(data)))

    def __getitem__(self, number: int) -> T:
        start, length = self._spans[number]
        assert self._handle is not None
        return cast("T", pickle.loads(os.pread(self._handle, length, start)))

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))

    def __len__(self) -> int:
        return len(self._spans)
