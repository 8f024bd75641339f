"""What collars, feathering, balance and GeoTIFFs cost. See docs/performance.md."""

import argparse
import itertools
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from benchmarks.measure import measure
from benchmarks.workplace import GEO_ASSETS, WORK, emptied, prepare, standard_scenes

_LAYER = '[layers.ortho]\nsource = "../scenes"\npublish = "out"\n'
_TREATED = "collar = true\nfeather = 20\n"
_PROFILE = {"driver": "GTiff", "crs": "EPSG:32633", "count": 3, "dtype": "uint8", "tiled": True}


def main() -> None:
    parts = {"sheets": _sheets, "large": _large_scene, "many": _many_scenes}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--work", type=Path, default=WORK)
    options = parser.parse_args()
    work = prepare(options.work)
    with rasterio.open(min(standard_scenes(work).iterdir())) as scene:
        ground = scene.read().clip(20, 235)
    for name in options.parts:
        parts[name](emptied(work / "mosaics"), ground)


def _sheets(folder: Path, ground: np.ndarray) -> None:
    """Sixteen sheets that overlap by a tenth, each with a slanted black collar and its own cast."""
    side, step, random = ground.shape[1], int(0.9 * ground.shape[1]), np.random.default_rng(0)
    rows, columns = np.ogrid[:side, :side]
    inside = (abs(columns + rows / 50 - 0.51 * side) < 0.485 * side) & (
        abs(rows - columns / 50 - 0.49 * side) < 0.485 * side
    )
    for row, column in itertools.product(range(4), repeat=2):
        pixels = np.roll(ground, (-row * step, -column * step), (1, 2))
        pixels = pixels * random.uniform(0.85, 1.05, (3, 1, 1)) * inside
        with _scene(folder, f"{row}{column}", side, column * step, row * step) as scene:
            scene.write(pixels.astype(np.uint8))
    plain, treated = _project(folder / "plain", ""), _project(folder / "treated", _TREATED)
    before = measure([[*GEO_ASSETS, "build"]], plain)
    print(f"{'A first build without them':36}{before}")
    _report("balance", treated, "balance", "ortho")
    emptied(treated / ".geo-assets")  # So that the build creates the database too.
    ratio = _report("A first build with all three", treated, "build") / before.wall_seconds
    print(f"That is {ratio:.2f} times as long.")
    _report("export ortho.tif", treated, "export", "ortho", "ortho.tif")
    _report("export ortho.tif --crs", treated, "export", "ortho", "utm.tif", "--crs", "EPSG:32633")


def _report(label: str, project: Path, *arguments: str) -> float:
    measured = measure([[*GEO_ASSETS, *arguments]], project)
    print(f"{label:36}{measured}", flush=True)
    return measured.wall_seconds


def _large_scene(folder: Path, ground: np.ndarray) -> None:
    """One scene of 40,000 pixels a side. `plan` traces its collar and renders nothing."""
    side, strip = 40_000, 256
    band = np.tile(ground[:, :strip] // 32 * 32 + 16, 10)[..., :side]
    with _scene(folder, "large", side, 0, 0) as scene:
        for top in range(0, side, strip):
            pixels = band[:, : side - top] * (np.arange(side) > top // 4)
            scene.write(pixels, window=Window(0, top, side, pixels.shape[1]))
    project = _project(folder / "treated", _TREATED)
    _report("The collar of a large scene", project, "plan")


def _many_scenes(folder: Path, ground: np.ndarray) -> None:
    random = np.random.default_rng(0)
    for row, column in itertools.product(range(100), repeat=2):
        pixels = ground[:, 40 * row :, 40 * column :][:, :48, :48] * random.uniform(0.8, 1.05)
        with _scene(folder, f"{row}_{column}", 48, 40 * column, 40 * row) as scene:
            scene.write(pixels.astype(np.uint8))
    project = _project(folder / "treated", "")
    _report("balance of 10,000 scenes", project, "balance", "ortho")


def _scene(folder: Path, name: str, side: int, left: int, top: int) -> rasterio.io.DatasetWriter:
    (folder / "scenes").mkdir(exist_ok=True)
    transform = Affine(0.5, 0, 400_000 + left / 2, 0, -0.5, 5_800_000 - top / 2)
    options = {"width": side, "height": side, "transform": transform, "compress": "deflate"}
    return rasterio.open(folder / f"scenes/{name}.tif", "w", zlevel=1, **options, **_PROFILE)


def _project(folder: Path, settings: str) -> Path:
    (emptied(folder) / "geo-assets.toml").write_text(_LAYER + settings)
    return folder


if __name__ == "__main__":
    main()
