"""Compute the digest of a scene from the contents of its files."""

import hashlib
import re
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from geo_assets.core.errors import SourceError
from geo_assets.core.files import file_sha256
from geo_assets.core.keys import scene_digest
from geo_assets.core.locations import S3Access, is_remote, shown
from geo_assets.sources.access import as_source_errors, check_unchanged
from geo_assets.sources.file_names import sidecar_role
from geo_assets.sources.files import SceneFiles, SourceFile
from geo_assets.sources.scene import AnyScene
from geo_assets.storage.remote.objects import read_range

_SRTM_CELL = re.compile(r"([NS]\d\d[EW]\d{3}).*\.HGT(\.GZ)?")
_SECOND = 1_000_000_000
"""One second, in nanoseconds."""
_RANGE_BYTES = 16 << 20
"""A remote file is read in ranges of this size, so that a failed request repeats only one range."""


@contextmanager
def hashing(
    listing: Iterable[SceneFiles], known: Iterable[AnyScene], access: S3Access, *, rehash: bool
) -> Iterator[dict[str, Future[bytes]]]:
    """Start hashing, in background threads, the scenes that are new or may have changed.

    Leaving the context cancels the hashing that has not started.

    Args:
        listing: The scenes that the source has now.
        known: The scenes of the newest revision.
        access: The settings for reading from S3.
        rehash: Hash every scene, even one that looks unchanged.

    Yields:
        The future digest of each scene that is being hashed, by the scene's name.
    """
    known_files = {scene.name: scene.files for scene in known}
    pool, digests = ThreadPoolExecutor(4), {}
    try:
        for files in listing:
            old = known_files.get(files.name)
            if rehash or not old or (old.label, old.signature) != (files.label, files.signature):
                digests[files.name] = pool.submit(digest_of, files, access, old, rehash=rehash)
        yield digests
    finally:
        pool.shutdown(cancel_futures=True)


def digest_of(
    files: SceneFiles, access: S3Access, before: SceneFiles | None = None, *, rehash: bool = False
) -> bytes:
    """Return the digest of a scene, which covers its rasters, its sidecars and a VRT's members.

    A file is not read if its catalog declares a checksum that can be trusted.

    Args:
        files: The scene to hash.
        access: The settings for reading from S3.
        before: The same scene in the newest revision, if it was there.
        rehash: Read every file, and check any declared checksum against it.

    Raises:
        SourceError: If a file cannot be read, or does not match its declared checksum.
    """
    earlier = {shown(file.location): file for file in before.all} if before else {}

    def digest(file: SourceFile) -> bytes:
        old = earlier.get(shown(file.location))
        if file.sha256 and not rehash and _is_checksum_current(file, old):
            return bytes.fromhex(file.sha256)
        with as_source_errors(files):
            actual = _sha256(file, access)
        if file.sha256 not in (None, actual.hex()):
            check_unchanged(files)
            raise SourceError(
                f"{shown(file.location)} does not match the file:checksum of item {files.name}.\n"
                "Deliver the file again, or correct the item."
            )
        return actual

    sidecars = [(sidecar_role(file.name), digest(file)) for file in files.sidecars]
    sidecars += [(f"member {index}", digest(file)) for index, file in enumerate(files.members)]
    if declared := files.declaration_digest:
        sidecars.append(("declared bands", declared))
    # An SRTM file is placed by its name, so equal files with different names are different scenes.
    cells = filter(None, (_SRTM_CELL.fullmatch(file.name.upper()) for file in files.rasters))
    sidecars += [("cell", cell[1].encode()) for cell in cells]
    return scene_digest([*map(digest, files.rasters)], sidecars)


def _is_checksum_current(file: SourceFile, old: SourceFile | None) -> bool:
    """Return whether the file and its declared checksum have both changed, or neither has.

    If only one of them has changed, the publisher may still be about to update the other.
    """
    return old is None or (old.version == file.version) == (old.sha256 == file.sha256)


def _sha256(file: SourceFile, access: S3Access) -> bytes:
    if not is_remote(file.location):
        _wait_out_clock_tick(path := Path(file.location))
        return file_sha256(path)
    digest = hashlib.sha256()
    for start in range(0, file.size, _RANGE_BYTES):
        end = min(start + _RANGE_BYTES, file.size)
        digest.update(read_range(file.location, file.version, start, end, access))
    return digest.digest()


def _wait_out_clock_tick(path: Path) -> None:
    """Sleep until the file system's clock has moved on from the file's last change.

    A second write within the same tick would not change the file's version, so a digest taken
    before that write would never be corrected.
    """
    changed = path.stat().st_ctime_ns
    # A time in whole seconds suggests a coarse clock. The coarsest, FAT's, ticks every two seconds.
    tick = 2 * _SECOND if changed % _SECOND == 0 else _SECOND // 50
    remaining = changed + tick - time.time_ns()
    if 0 < remaining <= tick:
        time.sleep(remaining / _SECOND)
