"""Whether cost follows the change, and not the size of the layer. See docs/performance.md."""

import argparse
import math
import shutil
import statistics
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.measure import measure
from benchmarks.workplace import (
    GEO_ASSETS,
    WORK,
    correct,
    emptied,
    geo_assets,
    linked,
    prepare,
    standard_scenes,
)
from geo_assets.core.keys import Recipe
from geo_assets.project import load_project
from geo_assets.sql.database import Database

_TOP = 18
_TILES_ACROSS = 29
"""Of a flat scene. It is no power of two, so scenes and metatiles meet in every way."""


def many_scenes(work: Path) -> None:
    for side in (10, 100):
        folder = linked(standard_scenes(work, side, 128), _project(work / "many", [12, _TOP]))
        _run(f"{side**2:,} scenes", folder, "build")
        geo_assets(folder, "db", "start")
        figures = {name: [_seconds(folder, name) for _ in range(5)] for name in ("build", "status")}
        figures["correction"] = []
        for row in (3, 5, 7):
            correct(folder / f"scenes/sheet_{row:03}_005.tif")
            figures["correction"].append(_seconds(folder, "build"))
        geo_assets(folder, "db", "stop")
        idle, status, correction = map(statistics.median, figures.values())
        print(f"  idle build {idle:.2f} s, status {status:.2f} s, a correction {correction:.2f} s")


def many_tiles(work: Path, tiles: int) -> None:
    side = math.ceil(math.sqrt(tiles * 3 / 4) / _TILES_ACROSS)
    folder = _project(work / f"tiles-{tiles}", [6, _TOP])
    _write_flat_scenes(folder / "scenes", side)
    seconds = _run(f"{side**2:,} flat scenes", folder, "build")
    with Database.of(load_project(folder)).connect() as connection:
        ((count, size),) = connection.execute(
            "SELECT (SELECT tiles FROM release), sum(pg_total_relation_size(oid))::bigint "
            "FROM pg_class WHERE relkind = 'r' "
            "AND relnamespace IN ('geo_assets'::regnamespace, 'dagster'::regnamespace)"
        )
    print(f"  {count:,} tiles, {1000 * seconds / count:.3f} ms and {size / count:.0f} bytes each")
    correct(folder / f"scenes/{side // 2}_{side // 2}.tif")
    for command in ("build", "verify", "gc --keep 1", "export flat a.pmtiles"):
        _run(f"  {command}", folder, *command.split())
    geo_assets(folder, "db", "stop")
    shutil.move(folder / ".geo-assets/postgres", folder / "lost")
    _run("  recover", folder, "recover")
    geo_assets(folder, "db", "stop")


def _write_flat_scenes(folder: Path, side: int) -> None:
    """Each has a colour of its own, and overlaps its neighbours by some pixels."""
    grid, size = Recipe().load_grid(), 240
    pixel, step = 32 * grid.pixel_size(_TOP), _TILES_ACROSS * grid.span(_TOP)
    profile = {"width": size, "height": size, "count": 3, "dtype": "uint8", "crs": grid.crs}
    folder.mkdir()
    for row, column in np.ndindex(side, side):
        corner = Affine(pixel, 0, 1e6 + column * step, 0, -pixel, 6e6 - row * step)
        pixels = np.full((size, size, 3), (row * 7 % 256, column * 7 % 256, 99), np.uint8)
        pixels[size // 2, size // 3] = 0  # Or mirroring it would correct nothing.
        path = folder / f"{row}_{column}.tif"
        with rasterio.open(path, "w", transform=corner, compress="deflate", **profile) as scene:
            scene.write(pixels.transpose(2, 0, 1))


def _project(folder: Path, zoom: list[int]) -> Path:
    (emptied(folder) / "geo-assets.toml").write_text(
        f'[layers.flat]\nsource = "scenes"\nzoom = {zoom}\npublish = ["out"]\n'
    )
    return folder


def _seconds(folder: Path, command: str) -> float:
    return measure([[*GEO_ASSETS, command]], folder).wall_seconds


def _run(name: str, folder: Path, *arguments: str) -> float:
    print(f"{name:26}{(found := measure([[*GEO_ASSETS, *arguments]], folder))}", flush=True)
    return found.wall_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--parts", nargs="+", choices=["scenes", "tiles"], default=["scenes", "tiles"]
    )
    parser.add_argument("--tiles", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--work", type=Path, default=WORK, help="needs 15 GB and 3 million files")
    options = parser.parse_args()
    work = prepare(options.work)
    if "scenes" in options.parts:
        many_scenes(work)
    for tiles in options.tiles if "tiles" in options.parts else ():
        many_tiles(work, tiles)


if __name__ == "__main__":
    main()
