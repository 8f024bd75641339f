"""Load the inner loops that are written in C. `hatch_build.py` compiles them on installation.

ctypes releases the GIL during each call.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def call(name: str, *arguments: NDArray[Any] | int) -> int:
    """Call a C function. An array is passed as a pointer, and an integer as a `size_t`."""
    return _function(name)(*map(_as_argument, arguments))


def _as_argument(value: NDArray[Any] | int) -> object:
    if not isinstance(value, np.ndarray):
        return ctypes.c_size_t(value)
    assert value.flags.c_contiguous
    return ctypes.c_void_p(value.ctypes.data)


@cache
def _function(name: str) -> Callable[..., int]:
    function = ctypes.CDLL(str(Path(__file__).with_name("libnative.so")))[name]
    function.restype = ctypes.c_size_t
    return function
