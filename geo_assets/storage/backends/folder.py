"""Read, write, list and delete the files in a local folder."""

import os
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from geo_assets.core.files import (
    DRAFT,
    file_sha256,
    flush_file,
    flush_file_system,
    remove_if_empty,
    scratch_file,
    write_whole,
)
from geo_assets.storage.backends import Label, Listed


@dataclass(frozen=True, slots=True)
class FolderBackend:
    """A `Backend` for a local folder. It ignores labels, because a web server sets the headers.

    A folder that cannot be read raises OSError, so that it is never mistaken for an empty one.
    """

    root: Path
    is_shared: bool = True
    """Whether other people may put files here, as they may in a target but not in the store.

    In a shared folder, a symbolic link counts as a file of its own. A file that is where a
    subfolder belongs is not an error there: the subfolder counts as missing.
    """
    concurrency: int = 3

    def location(self, name: str = "") -> str:
        return str(self.root / name)

    def is_empty(self) -> bool:
        return not self.root.exists() or not any(self.root.iterdir())

    def size(self, name: str) -> int | None:
        status = self._stat(f"{self.root}/{name}")
        return None if status is None else status.st_size

    def read(self, name: str) -> bytes | None:
        path = self.root / name
        if self.is_shared and not path.is_file():  # It may be a folder or a named pipe.
            return None
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None

    def digest(self, name: str, *, trust_label: bool = False) -> bytes | None:
        return file_sha256(path) if (path := self.root / name).is_file() else None

    def listing(self, folder: str) -> dict[str, Listed]:
        # The paths are plain strings, because pathlib would take most of the time.
        files, root_length = {}, len(f"{self.root}/")
        for parent, _, names in os.walk(self.root / folder, onerror=self._raise_unless_missing):
            for path in (f"{parent}/{name}" for name in names):
                if status := self._stat(path):
                    written_at = datetime.fromtimestamp(status.st_mtime, UTC)
                    files[path[root_length:]] = Listed(status.st_size, written_at)
        return dict(sorted(files.items()))

    def folders(self, folder: str = "") -> list[str]:
        return [entry.name for entry in self.entries(folder) if entry.is_dir()]

    def files(self, folder: str) -> dict[str, int]:
        sizes, follow = {}, not self.is_shared
        for entry in self.entries(folder):
            try:
                sizes[entry.name] = entry.stat(follow_symlinks=follow).st_size
            except OSError as error:
                self._raise_unless_missing(error)
        return sizes

    def entries(self, folder: str = "") -> list[os.DirEntry[str]]:
        """Return everything directly inside a folder, or an empty list if it does not exist."""
        try:
            with os.scandir(self.root / folder) as entries:
                return list(entries)
        except OSError as error:
            self._raise_unless_missing(error)
            return []

    def write(self, name: str, data: bytes, label: Label) -> None:
        write_whole(f"{self.root}/{name}", data)

    def draft(self, name: str, scratch_folder: Path) -> AbstractContextManager[Path]:
        return scratch_file(self.root, name)  # A rename is atomic only within one file system.

    def put_draft(self, draft: Path, name: str, label: Label) -> None:
        flush_file(draft)
        draft.replace(self.root / name)

    def back_up(self, name: str, path: Path) -> None:
        source = self.root / name
        if source.is_dir() and not source.is_symlink():
            shutil.move(source, path)  # A folder must be moved, because no file can replace it.
        else:
            shutil.copy2(source, path, follow_symlinks=False)

    def delete(self, names: Sequence[str], *, keep_top_folders: bool = False) -> None:
        """Delete files. With `keep_top_folders`, empty folders directly under the root remain."""
        for name in names:
            (self.root / name).unlink(missing_ok=True)
        end = -2 if keep_top_folders else -1
        remove_if_empty(
            {self.root / parent for name in names for parent in Path(name).parents[:end]}
        )

    def remove_drafts(self) -> None:
        paths = (*self.root.glob(".*.part"), *self.root.glob("*/*/.*.part"))
        drafts = (path for path in paths if DRAFT.fullmatch(path.name))
        self.delete([str(path.relative_to(self.root)) for path in drafts])

    def flush(self) -> None:
        # A target may not have been created yet, but a store that has vanished is an error.
        if not self.is_shared or self.root.exists():
            flush_file_system(self.root)

    def _stat(self, path: str) -> os.stat_result | None:
        try:
            return os.stat(path, follow_symlinks=not self.is_shared)  # noqa: PTH116
        except OSError as error:
            self._raise_unless_missing(error)
            return None

    def _raise_unless_missing(self, error: OSError) -> None:
        is_obstructed = self.is_shared and isinstance(error, NotADirectoryError)
        if not (isinstance(error, FileNotFoundError) or is_obstructed):
            raise error
