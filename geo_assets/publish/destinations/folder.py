"""A local folder as a shelf."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

from geo_assets.core.files import (
    DRAFT,
    descriptor,
    file_sha256,
    flush_file_system,
    remove_if_empty,
    replacing,
    scratch_file,
    write_whole,
)
from geo_assets.publish.destinations import Label
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class FolderDestination:
    """See `Destination`. It keeps no labels: those are for its web server to give."""

    root: Path
    concurrency: int = 3

    def location(self, name: str = "") -> str:
        return str(self.root / name)

    def is_empty(self) -> bool:
        return not self.root.exists() or not any(self.root.iterdir())

    def size(self, name: str) -> int | None:
        try:
            return (self.root / name).lstat().st_size
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read(self, name: str) -> bytes | None:
        return path.read_bytes() if (path := self.root / name).is_file() else None

    def digest(self, name: str, *, trusting: bool = False) -> bytes | None:
        return file_sha256(path) if (path := self.root / name).is_file() else None

    def folders(self) -> list[str]:
        return ["/".join(path.parts[-2:]) for path in self.root.glob("*/*/")]

    def files(self, folder: str) -> dict[str, int]:
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self.root / folder) as found,
        ):
            return {entry.name: entry.stat(follow_symlinks=False).st_size for entry in found}
        return {}

    def write(self, name: str, data: bytes, label: Label) -> None:
        write_whole(f"{self.root}/{name}", data)

    def copy_in(self, store: Store, stored: str, name: str, label: Label) -> None:
        with replacing(self.root / name) as draft:
            store.copy_to(stored, draft)

    def draft(self, name: str) -> AbstractContextManager[Path]:
        return scratch_file(self.root, name)

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        with descriptor(draft, os.O_RDONLY) as handle:
            os.fsync(handle)
        draft.replace(self.root / name)

    def copy_out(self, name: str, path: Path) -> None:
        source = self.root / name
        if source.is_dir() and not source.is_symlink():
            shutil.move(source, path)  # It could not be written over.
        else:
            shutil.copy2(source, path, follow_symlinks=False)

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            (self.root / name).unlink(missing_ok=True)
        remove_if_empty({self.root / above for name in names for above in Path(name).parents[:-1]})

    def remove_drafts(self) -> None:
        self.delete([str(path.relative_to(self.root)) for path in self._drafts()])

    def flush(self) -> None:
        if self.root.exists():
            flush_file_system(self.root)

    def _drafts(self) -> Iterator[Path]:
        for pattern in (".*.part", "*/*/.*.part"):
            yield from (path for path in self.root.glob(pattern) if DRAFT.fullmatch(path.name))
