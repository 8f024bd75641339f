"""Find the rasters in a zip, and decide which zip and gzip files in a source are scenes."""

import errno
import posixpath
import re
import struct
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import compress
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipFile, ZipInfo

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.locations import S3Access, is_remote
from geo_assets.sources.file_names import (
    find_sidecars,
    is_hidden,
    is_packed,
    is_raster_scene,
    is_vector,
    is_world_file,
    is_zip,
    sidecar_role,
    without_gz,
)
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.vrt import is_vrt
from geo_assets.storage.remote.failures import RemoteError
from geo_assets.storage.remote.objects import RangeReader

_THREADS = 16
_PICTURES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".webp")
"""Formats that cannot hold georeferencing, so that they need a sidecar to be placed."""
_DOCUMENTS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx")
_PLACEMENT = re.compile(rb'<GeoTransform|<GCPList|domain="RPC"|Type\s+"RASTER"', re.IGNORECASE)
"""What an `.aux.xml` or a MapInfo `.tab` file contains if it places a raster."""
_GEOTIFF_TAGS = {33550, 33922, 34264, 34735, 50844}
"""The TIFF tags for the pixel scale, tie points, a transformation, GeoKeys and RPCs."""
_MAX_PEEK = 16 << 20
"""The most bytes of a member that are unpacked to learn whether it is georeferenced."""


class ZipRasters(NamedTuple):
    """The rasters in a zip, without the previews that come with other data."""

    names: tuple[str, ...]
    are_placed: bool = True
    """False if they are all pictures that certainly have no georeferencing."""


def without_other_archives(scenes: list[SceneFiles], access: S3Access) -> list[SceneFiles]:
    """Leave out the zip and gzip files that are clearly not raster scenes.

    A zip is left out unless it holds exactly one raster that may be georeferenced and is not a
    VRT. An archive is also left out if its raster has been unpacked beside it. The report of
    unused files names them all.

    If no scene would remain, the zips that hold any raster are kept, so that inspecting them
    tells the user what is wrong.
    """
    names = {files.name for files in scenes}
    archives = [files for files in scenes if is_packed(files.name)]
    with ThreadPoolExecutor(_THREADS) as pool:
        is_other = pool.map(lambda files: not _is_scene(files, names, access), archives)
        left_out = {files.name for files in compress(archives, is_other)}
    if left_out == names:
        return [files for files in scenes if holds_raster(files.rasters[0], access)]
    return [files for files in scenes if files.name not in left_out]


def any_holds_raster(zips: list[SourceFile], access: S3Access) -> bool:
    with ThreadPoolExecutor(_THREADS) as pool:
        return any(pool.map(lambda file: holds_raster(file, access), zips))


def holds_raster(file: SourceFile, access: S3Access) -> bool:
    """Return whether a zip holds a raster. A damaged zip counts, so that it is refused by name."""
    rasters = _peek(file, access)
    return rasters is None or bool(rasters.names)


def members_of(archive: ZipFile) -> dict[str, ZipInfo]:
    """Return the zip's files that are not hidden, by their normalised paths in lower case."""
    paths = ((path_of(member), member) for member in archive.infolist() if not member.is_dir())
    return {path.lower(): member for path, member in paths if not is_hidden(path)}


def path_of(member: ZipInfo) -> str:
    """Return a member's path without the "./" or the backslashes that some zip tools write."""
    return posixpath.normpath(member.filename.replace("\\", "/"))


def rasters_in(archive: ZipFile) -> ZipRasters:
    """Return the rasters in a zip.

    A picture counts only if the zip holds nothing better. True raster formats come first, then
    pictures that a sidecar places, then vector files, and last pictures that nothing places.
    """
    members = members_of(archive)
    paths = [path_of(member) for member in archive.infolist() if not member.is_dir()]
    rasters = [
        path
        for path in paths
        if is_raster_scene(path, members) and not (is_packed(path) or is_hidden(path))
    ]
    has_features = any(is_vector(name) and not name.endswith(".json") for name in members)
    # Looking inside a TIFF costs a read, so it is done only where one may be an illustration.
    may_illustrate = has_features or any(name.endswith(_DOCUMENTS) for name in members)

    def is_picture(path: str) -> bool:
        name = path.lower()
        if may_illustrate and name.endswith((".tif", ".tiff")) and not is_placed(path):
            return _is_plain_tiff(archive, members[name])
        return name.endswith(_PICTURES)

    def is_placed(path: str) -> bool:
        return any(_places_raster(archive, members[name]) for name in find_sidecars(path, members))

    if placed := [path for path in rasters if not is_picture(path)] or [
        *filter(is_placed, rasters)
    ]:
        return ZipRasters(tuple(placed))
    return ZipRasters(() if has_features else tuple(rasters), are_placed=False)


def open_file(file: SourceFile, access: S3Access) -> IO[bytes]:
    """Open a local or remote file for reading and seeking."""
    if is_remote(file.location):
        return RangeReader(file.location, file.version, file.size, access)  # type: ignore[return-value]
    return Path(file.location).open("rb")


def open_member(archive: ZipFile, member: ZipInfo) -> IO[bytes]:
    """Open a member of a zip. Raises UnusableScene if it is encrypted."""
    if member.flag_bits & 1:
        raise UnusableScene("has a password.\nZip it again without one.")
    return archive.open(member)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Raise UnusableScene in place of the error that a damaged zip or gzip file causes.

    Each codec has its own exception, and a damaged directory causes yet others. So every error
    counts as damage, unless it shows that the disk, the network or the memory failed.
    """
    try:
        yield
    except (UnusableScene, GeoAssetsError, RemoteError, MemoryError):
        raise
    except NotImplementedError as error:
        raise UnusableScene(f"cannot be unpacked: {error}.\nZip it again with Deflate.") from None
    except Exception as error:
        # gzip and bzip2 raise an OSError with no number, and a damaged offset gives EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        cause = str(error) or "it is cut short"
        raise UnusableScene(
            f"cannot be unpacked: {cause}.\nDeliver it again, or exclude it."
        ) from None


def _is_scene(archive: SceneFiles, scene_names: Collection[str], access: S3Access) -> bool:
    """Return whether a zip or gzip file holds one raster that the source does not already have."""
    if not is_zip(archive.name):
        return without_gz(archive.name) not in scene_names
    rasters = _peek(archive.rasters[0], access)
    if rasters is None:  # A damaged zip is refused by name, so that its scene is not withdrawn.
        return True
    if len(rasters.names) != 1 or not rasters.are_placed or is_vrt(raster := rasters.names[0]):
        return False
    # Tools unzip either into the zip's own folder or into a new one that is named after the zip.
    folders = (posixpath.dirname(archive.name), archive.name[: -len(".zip")])
    return not any(posixpath.join(folder, raster) in scene_names for folder in folders)


@lru_cache(100_000)
def _peek(file: SourceFile, access: S3Access) -> ZipRasters | None:
    """Return the rasters in a zip, or None if it is too damaged to tell.

    The result never goes stale, because `file` names one version of the zip. The cache saves a
    sensor from reading the directory of every zip on each tick.
    """
    try:
        with refusing_damage(), open_file(file, access) as stream, ZipFile(stream) as archive:
            return rasters_in(archive)
    except UnusableScene:
        return None


def _places_raster(archive: ZipFile, sidecar: ZipInfo) -> bool:
    """Return whether a sidecar says where its raster lies. A `.prj` gives only the CRS."""
    name = without_gz(sidecar.filename)
    role = sidecar_role(name)
    if role not in (".aux.xml", ".tab"):
        return role == ".aux" or is_world_file(name)
    if name != sidecar.filename or sidecar.flag_bits & 1:  # Inspection will decide.
        return True
    with archive.open(sidecar) as stream:
        return bool(_PLACEMENT.search(stream.read(_MAX_PEEK)))


def _is_plain_tiff(archive: ZipFile, member: ZipInfo) -> bool:
    """Return whether a member is certainly a TIFF without georeferencing, such as a scan."""
    if member.flag_bits & 1:
        return False
    with archive.open(member) as stream:
        header = stream.read(8)
        byte_order = {b"II*\0": "<", b"MM\0*": ">"}.get(header[:4])
        if not byte_order or (offset := struct.unpack(f"{byte_order}I", header[4:])[0]) > _MAX_PEEK:
            return False
        stream.seek(offset)
        (count,) = struct.unpack(f"{byte_order}H", stream.read(2))
        entries = struct.iter_unpack(f"{byte_order}H10x", stream.read(12 * count))
        return _GEOTIFF_TAGS.isdisjoint(tag for (tag,) in entries)
