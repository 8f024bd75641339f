"""Copy, hash, lock and atomically replace local files."""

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
"""Matches the temporary files that remain if `replacing` or `write_whole` is killed."""
_SYNC_VOLUME_FULLY_AND_WAIT = 0x01 | 0x02
"""The flags SYNC_VOLUME_FULLSYNC and SYNC_VOLUME_WAIT of macOS."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` when the block succeeds."""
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
    """Write a file atomically. This is twice as fast as `replacing`, which matters for tiles."""
    folder = path.rpartition("/")[0]
    draft, flags, rest = f"{folder}/{_draft_name()}", os.O_WRONLY | os.O_CREAT, memoryview(data)
    for attempts_left in range(3, -1, -1):  # Another run may remove the folder while it is empty.
        try:
            handle = os.open(draft, flags, 0o666)
            break
        except FileNotFoundError:
            if not attempts_left:
                raise
            Path(folder).mkdir(parents=True, exist_ok=True)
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
    """Copy a file inside the kernel. A copy-on-write file system shares the data instead."""
    try:
        if sys.platform == "darwin":
            target.unlink(missing_ok=True)  # `clonefile` replaces no file.
            _call_libc("clonefile", target, os.fsencode(source), os.fsencode(target), 0)
        else:
            with source.open("rb", buffering=0) as reader, target.open("wb", buffering=0) as writer:
                while os.copy_file_range(reader.fileno(), writer.fileno(), 1 << 30):
                    pass
    except (AttributeError, OSError):  # Both calls need a single file system that supports them.
        shutil.copyfile(source, target)


def file_sha256(path: Path) -> bytes:
    # hashlib.file_digest takes longer to allocate its buffer than this takes to hash a tile.
    digest = hashlib.sha256()
    with descriptor(path, os.O_RDONLY) as handle:
        while piece := os.read(handle, 1 << 18):
            digest.update(piece)
    return digest.digest()


def remove_if_empty(folders: Iterable[Path]) -> None:
    """Remove those of the folders that are empty, starting with the deepest."""
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # The folder is not empty.
            folder.rmdir()


def flush_file_system(folder: Path) -> None:
    """Flush the folder's whole file system to disk, which is much faster than syncing each file."""
    if sys.platform == "darwin":
        _call_libc("sync_volume_np", folder, os.fsencode(folder), _SYNC_VOLUME_FULLY_AND_WAIT)
    else:
        with descriptor(folder, os.O_RDONLY) as handle:
            _call_libc("syncfs", folder, handle)


def flush_file(path: Path) -> None:
    """Flush one file to disk."""
    with descriptor(path, os.O_RDONLY) as handle:
        os.fsync(handle)
        if sys.platform == "darwin":  # There, `fsync` leaves the data in the drive's own cache.
            with suppress(OSError):  # Network file systems lack this call.
                fcntl.fcntl(handle, fcntl.F_FULLFSYNC)


def _call_libc(name: str, subject: Path, *arguments: int | bytes) -> None:
    """Call a function of the C library, and raise OSError about `subject` if it fails."""
    if result := getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        code = result if result > 0 else ctypes.get_errno()  # `sync_volume_np` returns the code.
        raise OSError(code, os.strerror(code), str(subject))


@contextmanager
def descriptor(path: Path, flags: int) -> Iterator[int]:
    """Open a file descriptor for the duration of the block."""
    handle = os.open(path, flags, 0o666)
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on a file. The kernel releases the lock if the process dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with descriptor(path, os.O_RDONLY | os.O_CREAT) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def scratch_file(folder: Path, purpose: str) -> Iterator[Path]:
    """Yield a path in a hidden subfolder of `folder`, and delete that subfolder afterwards.

    The subfolder's name depends only on `purpose`, so the next call removes what a crash left. Only
    one process at a time may use the same purpose.
    """
    scratch = folder / f".geo-assets-{hashlib.sha256(purpose.encode()).hexdigest()[:16]}.scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch / "draft"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
