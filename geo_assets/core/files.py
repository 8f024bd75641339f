"""Local files: copied, hashed, locked, and replaced so that a crash leaves nothing half done."""

import ctypes
import fcntl
import hashlib
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

DRAFT = re.compile(r"\.geo-assets-[0-9a-f]{16}\.part")
"""The name of what a crash inside `replacing` or `write_whole` leaves."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write, which takes the place of `path` in one step afterwards."""
    draft = path.with_name(_draft_name())
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        draft.replace(path)
    except BaseException:
        with suppress(OSError):
            draft.unlink()
        raise


def write_whole(path: str, data: bytes) -> None:
    """As with `replacing`, in half the time, which tells over a million tiles."""
    folder = path.rpartition("/")[0]
    draft, flags, rest = f"{folder}/{_draft_name()}", os.O_WRONLY | os.O_CREAT, memoryview(data)
    try:
        handle = os.open(draft, flags, 0o666)
    except FileNotFoundError:
        Path(folder).mkdir(parents=True, exist_ok=True)
        handle = os.open(draft, flags, 0o666)
    try:
        try:
            while rest:
                rest = rest[os.write(handle, rest) :]
        finally:
            os.close(handle)
        os.replace(draft, path)  # noqa: PTH105
    except BaseException:
        with suppress(OSError):
            Path(draft).unlink()
        raise


def _draft_name() -> str:
    return f".geo-assets-{secrets.token_hex(8)}.part"


def clone(source: Path, target: Path) -> None:
    """Copy inside the kernel, which shares the blocks on a file system that can."""
    try:
        with source.open("rb", buffering=0) as reader, target.open("wb", buffering=0) as writer:
            while os.copy_file_range(reader.fileno(), writer.fileno(), 1 << 30):
                pass
    except (AttributeError, OSError):  # Not Linux, or not on one file system.
        shutil.copyfile(source, target)


def file_sha256(path: Path) -> bytes:
    digest = hashlib.sha256()  # Not by file_digest, whose buffer costs more than a tile does.
    with descriptor(path, os.O_RDONLY) as handle:
        while piece := os.read(handle, 1 << 18):
            digest.update(piece)
    return digest.digest()


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It still holds something.
            folder.rmdir()


def flush_file_system(folder: Path) -> None:
    """Make everything written under the folder durable; far cheaper than an fsync per file."""
    if sys.platform != "linux":
        os.sync()
        return
    with descriptor(folder, os.O_RDONLY) as handle:
        if ctypes.CDLL(None, use_errno=True).syncfs(handle):
            code = ctypes.get_errno()
            raise OSError(code, os.strerror(code), str(folder))


@contextmanager
def descriptor(path: Path, flags: int) -> Iterator[int]:
    handle = os.open(path, flags, 0o666)
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock between processes. The kernel frees it if the holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with descriptor(path, os.O_RDONLY | os.O_CREAT) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def scratch_file(folder: Path, purpose: str) -> Iterator[Path]:
    """A path in a hidden folder of its own, for one process at a time with that purpose.

    The folder goes afterwards or, after a crash, when it is next asked for.
    """
    room = folder / f".geo-assets-{hashlib.sha256(purpose.encode()).hexdigest()[:16]}.scratch"
    shutil.rmtree(room, ignore_errors=True)
    room.mkdir(parents=True)
    try:
        yield room / "draft"
    finally:
        shutil.rmtree(room, ignore_errors=True)
