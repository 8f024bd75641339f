"""Isolate GDAL from the user's configuration while a source is read.

GDAL takes hundreds of options from the environment and from `~/.gdal/gdalrc`. Many of them change
the pixels, georeferencing or features that GDAL reads from a file. Work keys do not cover those
options, so they must have no effect.
"""

import ctypes
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

_POINTER, _TEXT = ctypes.c_void_p, ctypes.c_char_p
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "CPLGetConfigOption": (_TEXT, [_TEXT, _TEXT]),
    "CPLSetConfigOption": (None, [_TEXT, _TEXT]),
    "CPLGetConfigOptions": (_POINTER, []),
    "CPLSetConfigOptions": (None, [_POINTER]),
    "CPLLoadConfigOptionsFromFile": (None, [_TEXT, ctypes.c_int]),
    "CSLDestroy": (None, [_POINTER]),
    "VSIFileFromMemBuffer": (_POINTER, [_TEXT, _TEXT, ctypes.c_uint64, ctypes.c_int]),
    "VSIFCloseL": (ctypes.c_int, [_POINTER]),
    "VSIUnlink": (ctypes.c_int, [_TEXT]),
    "VSIFree": (None, [_POINTER]),
    "GDALOpenEx": (_POINTER, [_TEXT, ctypes.c_uint, _POINTER, _POINTER, _POINTER]),
    "GDALClose": (ctypes.c_int, [_POINTER]),
    "GDALMultiDimInfo": (_POINTER, [_POINTER, _POINTER]),
}
"""The functions of GDAL's C API that we need, and that neither rasterio nor pyogrio wraps."""

RASTERIO, PYOGRIO = "rasterio._env", "pyogrio._ogr"
"""The extension modules through which we reach GDAL. Each wheel has its own copy of GDAL."""


@cache
def gdal_library(extension: str) -> ctypes.CDLL:
    """Return the GDAL library that an extension module is linked to."""
    library = ctypes.CDLL(import_module(extension).__file__)
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    return library


class _UserOptions:
    """The user's options for one GDAL. They are hidden while any thread reads a source."""

    def __init__(self, library: ctypes.CDLL) -> None:
        self._library, self._readers, self._saved = library, 0, None

    def hide(self) -> None:
        self._readers += 1
        if self._readers == 1:
            support_files = self._library.CPLGetConfigOption(b"GDAL_DATA", None)
            self._saved = self._library.CPLGetConfigOptions()
            self._library.CPLSetConfigOptions(None)
            self._library.CPLSetConfigOption(b"GDAL_DATA", support_files)
            self._ignore_environment(b"yes")

    def restore(self) -> None:
        self._readers -= 1
        if self._readers == 0:
            self._ignore_environment(b"no")
            self._library.CPLSetConfigOptions(self._saved)
            self._library.CSLDestroy(self._saved)

    def _ignore_environment(self, answer: bytes) -> None:
        # GDAL takes this directive only from a configuration file.
        name, text = b"/vsimem/geo-assets.ini", b"[directives]\nignore-env-vars=%b\n" % answer
        self._library.VSIFCloseL(self._library.VSIFileFromMemBuffer(name, text, len(text), 0))
        self._library.CPLLoadConfigOptionsFromFile(name, 0)
        self._library.VSIUnlink(name)


_lock = threading.Lock()
_user_options: dict[int | None, _UserOptions] = {}
"""Keyed by an address in the library, because conda's rasterio and pyogrio share one GDAL."""


@contextmanager
def without_user_options(extension: str) -> Iterator[None]:
    """Make one copy of GDAL ignore the user's options, in all threads, until the block ends."""
    library = gdal_library(extension)
    address = ctypes.cast(library.CPLGetConfigOption, _POINTER).value
    with _lock:
        options = _user_options.setdefault(address, _UserOptions(library))
        options.hide()
    try:
        yield
    finally:
        with _lock:
            options.restore()


@contextmanager
def gdal_settings(**options: object) -> Iterator[None]:
    """Make rasterio use these GDAL options, and no others, until the block ends."""
    from rasterio.env import Env, defenv, delenv
    from rasterio.session import DummySession

    with Env(session=DummySession()):  # This registers the drivers, which also loads gdalrc.
        delenv()  # Drop the options of a caller's Env. They return when this block ends.
        defenv()
        with without_user_options(RASTERIO), Env(session=DummySession(), **options):
            yield


def forgo_sessions() -> None:
    """Stop rasterio from creating AWS sessions.

    GDAL does not need them, because it reads remote files through our own client. With AWS keys in
    the environment, each rasterio `Env` creates a boto3 session, which takes longer than rendering
    a tile. This affects all of rasterio, so call it only in a process that runs none of the user's
    assets.
    """
    modules: dict[str, Any] = sys.modules
    modules.setdefault("boto3", None)  # This stops rasterio from importing boto3.
    from rasterio import session

    if modules["boto3"] is None:
        del modules["boto3"]
    session.boto3 = None  # rasterio now behaves as if boto3 were not installed.
