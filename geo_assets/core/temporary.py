"""Create temporary folders, and raise a clear error when they run out of space."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir

from geo_assets.core.errors import GeoAssetsError

_PROBE_BYTES = 1 << 16


class TemporaryFolderError(GeoAssetsError):
    """The folder for temporary files is full, or cannot be written."""


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    """Create a folder in `parent`, or else in TMPDIR, and delete it after the block.

    GDAL, SQLite and the S3 client each report a full disk in their own way, often as an error in
    the file that they were reading. So after any failure in the block, this tests the folder.

    Raises:
        TemporaryFolderError: If the folder cannot be created, or the block failed and it is full.
    """
    try:
        directory = TemporaryDirectory(dir=parent)
    except OSError as error:
        # The error has no path if Python found no usable folder at all, and then it lists them.
        place = Path(error.filename).parent if error.filename else "(TMPDIR)"
        raise unwritable(place, error, movable=parent is None) from None
    with directory as name:
        try:
            yield Path(name)
        except Exception:
            check_space(Path(name))
            raise


def check_space(folder: Path) -> None:
    """Raise TemporaryFolderError if a folder from `temporary_folder` cannot take more data.

    A trial write also finds an exhausted quota, which the count of free blocks does not show.
    """
    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(_PROBE_BYTES))  # A file system may compress zeros to nothing.
    except OSError as error:
        movable = folder.parent == Path(gettempdir())
        raise unwritable(folder.parent, error, movable=movable) from None


def unwritable(parent: Path | str, error: OSError, *, movable: bool) -> TemporaryFolderError:
    """Return the error for a full temporary folder. `movable` says whether TMPDIR would help."""
    alternative = ", or set TMPDIR to a folder that has more" if movable else ""
    return TemporaryFolderError(
        f"Cannot write to the temporary folder {parent}: {error.strerror}.\n"
        f"Free some space there{alternative}."
    )
