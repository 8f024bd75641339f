"""A first build beside `gdal raster tile`, and then an idle one. See docs/performance.md."""

import argparse
import json
import os
import statistics
from dataclasses import asdict
from pathlib import Path

from benchmarks.measure import MEGABYTE, measure
from benchmarks.workplace import GEO_ASSETS, WORK, emptied, peer, prepare, standard_scenes

Figures = dict[str, float]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, help="a folder of .tif files of your own")
    parser.add_argument("--zoom", type=int, nargs=2, default=[12, 18], metavar=("MIN", "MAX"))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--work", type=Path, default=WORK, help="needs 5 GB")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    work = prepare(options.work)
    scenes = options.scenes.resolve() if options.scenes else standard_scenes(work)
    for scene in scenes.glob("*.tif"):
        scene.read_bytes()  # Both start with the scenes in the page cache.

    theirs = _run_peer(work, scenes, options.zoom, options.workers)
    ours = _run_ours(work, scenes, options.zoom, options.workers)
    ratios = {
        "speed_ratio": theirs["wall_seconds"] / ours["wall_seconds"],
        "size_ratio": ours["output_mb"] / theirs["output_mb"],
    }
    if options.json:
        print(json.dumps({"peer": theirs, "ours": ours, **ratios}, indent=2))
        return
    print(f"{'':20}{'gdal raster tile':>18}{'geo-assets':>12}")
    for name, value in ours.items():
        print(f"{name:20}{f'{theirs[name]:,.1f}' if name in theirs else '':>18}{value:>12,.1f}")
    print(
        "\n{speed_ratio:.2f} times as fast; output {size_ratio:.3f} times as large".format(**ratios)
    )


def _run_peer(work: Path, scenes: Path, zoom: list[int], workers: int) -> Figures:
    programs, folder = peer(work, "gdal").parent, emptied(work / "peer")
    options = (
        f"--min-zoom {zoom[0]} --max-zoom {zoom[1]} --resampling bilinear "
        f"--overview-resampling average --skip-blank --webviewer none -j {workers}"
    )
    measured = measure(
        [
            [programs / "gdalbuildvrt", "-addalpha", "mosaic.vrt", *sorted(scenes.glob("*.tif"))],
            [programs / "gdal", "raster", "tile", *options.split(), "mosaic.vrt", "out"],
        ],
        folder,
    )
    return {**asdict(measured), **_output(folder / "out")}


def _run_ours(work: Path, scenes: Path, zoom: list[int], workers: int) -> Figures:
    folder = emptied(work / "ours")
    (folder / "geo-assets.toml").write_text(
        f'[layers.ortho]\nsource = {json.dumps(str(scenes))}\nzoom = {zoom}\npublish = ["out"]\n'
    )
    build = [*GEO_ASSETS, "build", "--workers", str(workers)]
    try:
        measured = measure([build], folder)
        measure([[*GEO_ASSETS, "db", "start"]], folder)
        idle = statistics.median(measure([build], folder).wall_seconds for _ in range(5))
    finally:
        measure([[*GEO_ASSETS, "db", "stop"]], folder)
    return {**asdict(measured), **_output(folder / "out"), "idle_build_seconds": idle}


def _output(folder: Path) -> Figures:
    sizes = [tile.stat().st_size for tile in folder.rglob("*.png")]
    return {"tiles": len(sizes), "output_mb": sum(sizes) / MEGABYTE}


if __name__ == "__main__":
    main()
