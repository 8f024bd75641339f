"""Read a file that a user names, and give it the same digest that a layer would."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from geo_assets.core.errors import LineageError
from geo_assets.core.locations import S3Access, shown
from geo_assets.sources.digests import digest_of
from geo_assets.sources.file_names import is_raster
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.origins.file import list_file
from geo_assets.sources.vrt_members import with_members
from geo_assets.storage.remote.failures import RemoteError


def digest_at(location: str, access: S3Access) -> bytes:
    """Return the digest of the file together with its sidecars."""
    with reading(location):
        return digest_of(files_at(location, access), access)


def files_at(location: str, access: S3Access) -> SceneFiles:
    """List the file with its VRT members and, if it is a raster, its sidecars."""
    (files,) = with_members([list_file(location, access)], access)
    return files if is_raster(files.name) else replace(files, sidecars=())


@contextmanager
def reading(location: str) -> Iterator[None]:
    """Turn a failure to read the location into a LineageError."""
    try:
        yield
    except OSError as error:
        raise LineageError(
            f"{shown(location)} cannot be read: {error.strerror}.\nCorrect the path."
        ) from None
    except RemoteError as error:
        raise LineageError(str(error)) from None
