"""Read a scene's files in the versions that were listed, and raise an error if they changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geo_assets.core.errors import SceneChanged, SourceError
from geo_assets.core.locations import S3Access, is_remote
from geo_assets.sources.files import SceneFiles, SourceFile, version_of
from geo_assets.storage.remote.failures import Denied, Missing, RemoteError, Replaced
from geo_assets.storage.remote.objects import RangeReader


def check_unchanged(files: SceneFiles) -> None:
    """Raise SceneChanged if one of the scene's local files has changed since it was listed.

    Remote files need no such check, because every request for one names the listed version.
    """
    try:
        local = (file for file in files.all if not is_remote(file.location))
        unchanged = all(file.version == version_of(Path(file.location).stat()) for file in local)
    except FileNotFoundError:
        unchanged = False
    if not unchanged:
        raise _changed(files)


@contextmanager
def as_source_errors(files: SceneFiles) -> Iterator[None]:
    """Raise SourceError or SceneChanged in place of a failed read of one of the scene's files."""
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
        # SceneChanged makes the caller list the catalog again, which renews expired signatures.
        may_have_expired = isinstance(error, Denied) and files.has_renewable_links
        raise (SceneChanged if may_have_expired else SourceError)(str(error)) from None


def read_whole(files: SceneFiles, file: SourceFile, access: S3Access) -> bytes:
    """Return the content of `file`, which is one of the scene's `files`."""
    if not is_remote(file.location):
        return Path(file.location).read_bytes()
    with as_source_errors(files):
        return RangeReader(file.location, file.version, file.size, access).read()


def _changed(files: SceneFiles) -> SceneChanged:
    return SceneChanged(
        f"{files.label} changed while it was being read.\n"
        "Build again when the delivery is complete."
    )
