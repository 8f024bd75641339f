"""Hashing a scene's files."""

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
_PIECE = 16 << 20
"""Of a remote file. A request that fails is repeated for one piece, not for the whole."""


@contextmanager
def hashing(
    listing: Iterable[SceneFiles], known: Iterable[AnyScene], access: S3Access, *, rehash: bool
) -> Iterator[dict[str, Future[bytes]]]:
    """The digests to come, by name, of the scenes that may have changed."""
    before, pool, digests = {one.name: one.files for one in known}, ThreadPoolExecutor(4), {}
    try:
        for files in listing:
            was = before.get(files.name)
            if rehash or not was or (was.label, was.signature) != (files.label, files.signature):
                digests[files.name] = pool.submit(digest_of, files, access, was, rehash=rehash)
        yield digests
    finally:
        pool.shutdown(cancel_futures=True)


def digest_of(
    files: SceneFiles, access: S3Access, before: SceneFiles | None = None, *, rehash: bool = False
) -> bytes:
    """A checksum that the catalog declares saves reading the file, unless it is in doubt."""
    earlier = {shown(file.location): file for file in before.all} if before else {}

    def digest(file: SourceFile) -> bytes:
        if file.sha256 and not rehash and _in_step(file, earlier.get(shown(file.location))):
            return bytes.fromhex(file.sha256)
        with as_source_errors(files):
            found = _sha256(file, access)
        if file.sha256 not in (None, found.hex()):
            check_unchanged(files)
            raise SourceError(
                f"{shown(file.location)} does not match the file:checksum of item {files.name}.\n"
                "Deliver the file again, or correct the item."
            )
        return found

    sidecars = [(sidecar_role(file.name), digest(file)) for file in files.sidecars]
    sidecars += [(f"member {at}", digest(file)) for at, file in enumerate(files.members)]
    if declared := files.declaration_digest:
        sidecars.append(("declared bands", declared))
    # An SRTM cell takes its place from its name, so two cells of sea are different scenes.
    cells = filter(None, (_SRTM_CELL.fullmatch(file.name.upper()) for file in files.rasters))
    sidecars += [("cell", cell[1].encode()) for cell in cells]
    return scene_digest([*map(digest, files.rasters)], sidecars)


def _in_step(file: SourceFile, was: SourceFile | None) -> bool:
    """If only one of a file and its checksum has changed, the other may be about to."""
    return was is None or (was.version == file.version) == (was.sha256 == file.sha256)


def _sha256(file: SourceFile, access: S3Access) -> bytes:
    if not is_remote(file.location):
        _wait_out_clock_tick(path := Path(file.location))
        return file_sha256(path)
    digest = hashlib.sha256()
    for start in range(0, file.size, _PIECE):
        end = min(start + _PIECE, file.size)
        digest.update(read_range(file.location, file.version, start, end, access))
    return digest.digest()


def _wait_out_clock_tick(path: Path) -> None:
    """A write within the tick of the last one would leave the signature as it is."""
    changed = path.stat().st_ctime_ns
    # A whole number of seconds betrays a coarse clock; FAT's ticks every two.
    tick = 2 * _SECOND if changed % _SECOND == 0 else _SECOND // 50
    remaining = changed + tick - time.time_ns()
    if 0 < remaining <= tick:
        time.sleep(remaining / _SECOND)
