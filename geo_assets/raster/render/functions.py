"""Load and run the user's function of a `python` style."""

import sys
import traceback
from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from geo_assets.core.errors import BuildError
from geo_assets.project.references import Reference
from geo_assets.raster.render.pixels import Image, Mask, Pixels


def apply_function(source: Reference, name: str, pixels: Pixels) -> tuple[Image, Mask]:
    """Call the function, and return its result with a mask of the valid pixels.

    The result has the shape (row, column, channel), with 1, 3 or 4 channels. Raises BuildError if
    the function fails or returns another shape.
    """
    values, shape = pixels.values.transpose(2, 0, 1).copy(), pixels.values.shape[:2]
    invalid = np.zeros(shape, np.bool_) if pixels.alpha is None else pixels.alpha == 0
    bands = np.ma.masked_array(values, np.broadcast_to(invalid, values.shape).copy())
    function = load_function(source, name)
    try:
        with np.errstate(all="ignore"):
            result = np.ma.filled(np.ma.asarray(function(bands)).astype(np.float32), np.nan)
    except (Exception, SystemExit) as error:
        raise _failure(source, f"{name} failed", error) from error
    if result.shape not in (shape, *((channels, *shape) for channels in (1, 3, 4))):
        raise BuildError(
            f"{name} returned the shape {result.shape} for bands of the shape {bands.shape}.\n"
            "Return (rows, columns) for values, or (3 or 4, rows, columns) for colours."
        )
    image = result.reshape(-1, *shape).transpose(1, 2, 0)
    valid = np.isfinite(image).all(axis=2) & ~invalid
    return np.where(valid[..., None], image, 0), valid


@cache
def load_function(source: Reference, name: str) -> Callable[[Any], Any]:
    """Load the function from the bytes that were hashed, even if the file has changed since."""
    module_name, _, attribute = name.partition(":")
    module = ModuleType(f"{module_name}_{source.sha256.hex()[:16]}")
    module.__file__, module.__package__ = str(source.path), module_name.rpartition(".")[0]
    sys.modules[module.__name__] = module  # A dataclass looks itself up there.
    try:
        exec(compile(source.data, source.path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise _failure(source, f"{name} cannot be loaded", error) from error
    if not callable(function := getattr(module, attribute, None)):
        raise BuildError(f"{source.path} has no function {attribute}.\nCorrect style.function.")
    return function  # type: ignore[no-any-return]


def _failure(source: Reference, what: str, error: BaseException) -> BuildError:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(source.path)]
    where = f"line {lines[-1]} of {source.path}" if lines else source.path
    return BuildError(f"{what}: {type(error).__name__}: {error}.\nCorrect {where}.")
