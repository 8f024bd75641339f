"""Real imagery, at the size of the standard input."""

import shutil
from pathlib import Path

import numpy as np
import rasterio

from benchmarks.workplace import SHARED, standard_scenes

_SAMPLES = ("aerial_jpeg_ycbcr", "naip_rgbn", "drone_rgba")


def real_scenes(work: Path) -> Path:
    """Each standard scene with the pixels of a public sample, mirrored until they fill it."""
    if not (scenes := work / "real").exists():
        draft = work / "real.part"
        shutil.copytree(standard_scenes(work), draft, dirs_exist_ok=True)
        samples = [
            _middle(min((SHARED / "data/raster" / name).glob("*.tif*"))) for name in _SAMPLES
        ]
        for number, path in enumerate(sorted(draft.glob("*.tif"))):
            with rasterio.open(path) as scene:
                profile, pixels = scene.profile, samples[number % len(samples)]
            more = [(0, 0), (0, scene.height - pixels.shape[1]), (0, scene.width - pixels.shape[2])]
            with rasterio.open(path, "w", predictor=2, **profile) as scene:
                scene.write(np.pad(pixels, more, "symmetric"))
        draft.rename(scenes)
    return scenes


def _middle(path: Path) -> np.ndarray:
    """Without any collar."""
    with rasterio.open(path) as sample:
        rows, columns = (slice(side // 5, -side // 5) for side in sample.shape)
        return np.asarray(sample.read([1, 2, 3])[:, rows, columns])
