"""Hashing a scene's files."""

import hashlib
import time
from pathlib import Path

from geo_assets.keys import scene_digest
from geo_assets.sources.scene import SceneFiles

_SECOND = 1_000_000_000


def digest_of(files: SceneFiles) -> bytes:
    return scene_digest(_sha256(files.path), map(_sha256, files.sidecars))


def _sha256(path: Path) -> bytes:
    _wait_out_clock_tick(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _wait_out_clock_tick(path: Path) -> None:
    """A write within the tick of the last one would leave the signature as it is."""
    changed = path.stat().st_ctime_ns
    # A whole number of seconds betrays a coarse clock; FAT's ticks every two.
    tick = 2 * _SECOND if changed % _SECOND == 0 else _SECOND // 50
    remaining = changed + tick - time.time_ns()
    if 0 < remaining <= tick:
        time.sleep(remaining / _SECOND)
