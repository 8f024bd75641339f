"""Reading a scene's files exactly as they were listed, and reporting it if they have changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.sources.files import SceneFiles, SourceFile, version_of
from geo_assets.storage.remote.failures import Denied, Missing, RemoteError, Replaced
from geo_assets.storage.remote.objects import RangeReader


def check_unchanged(files: SceneFiles) -> None:
    """For local files. Every request for a remote one names its version."""
    try:
        local = (file for file in files.all if not is_remote(file.location))
        unchanged = all(file.version == version_of(Path(file.location).stat()) for file in local)
    except FileNotFoundError:
        unchanged = False
    if not unchanged:
        raise _changed(files)


@contextmanager
def as_source_errors(files: SceneFiles) -> Iterator[None]:
    """Report a failed request or read as a fault of the scene."""
    try:
        yield
    except (Replaced, Missing, FileNotFoundError):
        raise _changed(files) from None
    except OSError as error:
        raise SourceError(
            f"{error.filename or files.label} cannot be read: {error.strerror}.\n"
            "Restore it, or give this user the right to read it."
        ) from None
    except RemoteError as error:
        # A new listing of the catalog gives new signatures, and SceneChanged asks for one.
        is_signed = any(file.location != shown(file.location) for file in files.all)
        may_have_expired = isinstance(error, Denied) and is_signed and files.item
        raise (SceneChanged if may_have_expired else SourceError)(str(error)) from None


def read_whole(files: SceneFiles, file: SourceFile, access: S3Access) -> bytes:
    if not is_remote(file.location):
        return Path(file.location).read_bytes()
    with as_source_errors(files):
        return RangeReader(file.location, file.version, file.size, access).read()


def _changed(files: SceneFiles) -> SceneChanged:
    return SceneChanged(
        f"{files.label} changed while it was being read.\n"
        "Build again when the delivery is complete."
    )
