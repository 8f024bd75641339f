"""First builds and a correction, beside `gdal raster tile`. See docs/performance.md."""

import argparse
import os
import shutil
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from benchmarks.imagery import real_scenes
from benchmarks.measure import MEGABYTE, measure
from benchmarks.workplace import (
    GEO_ASSETS,
    WORK,
    correct,
    emptied,
    geo_assets,
    linked,
    peer,
    prepare,
    standard_scenes,
)

_QUALITY = 85
_MAPCHETE = """process: mapchete.processes.convert
input: {{inp: mosaic.vrt}}
zoom_levels: {{min: {0}, max: {1}}}
pyramid: {{grid: mercator, metatiling: 8}}
baselevels: {{min: {1}, max: {1}, lower: average}}
output: {{format: PNG, path: out, bands: 4, dtype: uint8, metatiling: 1}}
process_parameters: {{resampling: bilinear}}
"""


@dataclass
class Race:
    """Each method is a part of the benchmark, and prints its figures."""

    work: Path
    scenes: Path
    zoom: list[int]
    mapchete_program: str | None = None

    def png(self) -> None:
        print(f"  {self._peer / self._ours:.2f} times as fast")

    def quick(self) -> None:
        theirs = self.run_peer("ZLEVEL=1", "--co", "ZLEVEL=1")
        print(f"  {theirs / self._ours:.2f} times as fast")

    def correction(self) -> None:
        folder, theirs, _ = self.work / "ours", self._peer, self._ours
        scenes = sorted((folder / "scenes").iterdir())
        correct(scenes[len(scenes) // 2])
        seconds = self._report("one scene", folder, [*GEO_ASSETS, "build"])
        idle = statistics.median(
            measure([[*GEO_ASSETS, "build"]], folder).wall_seconds for _ in range(5)
        )
        geo_assets(folder, "db", "stop")
        print(f"  {theirs / seconds:.1f} times as fast as its full build; idle {idle:.2f} s")

    def shares(self) -> None:
        ours, folder = self._ours, self._project("bare", "")
        bare = self._report("no Dagster", folder, [sys.executable, "-m", "benchmarks.bare"])
        print(f"  Dagster takes {1 - bare / ours:.0%}")
        alone = self.run_ours("one worker", "", "--workers", "1")
        print(f"  {os.cpu_count()} workers are {alone / ours:.2f} times as fast as one")

    def lossy(self) -> None:
        for name in ("JPEG", "WEBP"):
            theirs = self.run_peer(name, "-f", name, "--co", f"QUALITY={_QUALITY}")
            ours = self.run_ours(name, f'format = "{name.lower()}"\nquality = {_QUALITY}')
            print(f"  {theirs / ours:.2f} times as fast")

    def real(self) -> None:
        race = Race(self.work, real_scenes(self.work), self.zoom)
        theirs, ours = race.run_peer("real imagery"), race.run_ours("real imagery", "")
        print(f"  {theirs / ours:.2f} times as fast")

    def mapchete(self) -> None:
        if not self.mapchete_program:
            return print("mapchete is not installed.")
        folder = emptied(self.work / "peer")
        (folder / "a.mapchete").write_text(_MAPCHETE.format(*self.zoom))
        command = [self.mapchete_program, "execute", "a.mapchete", "--no-pbar"]
        seconds = self._report("mapchete", folder, self._mosaic, command)
        return print(f"  {seconds / self._ours:.2f} times as fast")

    def run_peer(self, name: str, *more: str) -> float:
        options = (
            "--min-zoom {} --max-zoom {} --resampling bilinear --overview-resampling average "
            "--skip-blank --webviewer none -j {}"
        ).format(*self.zoom, os.cpu_count())
        tile: list[str | Path] = [
            peer(self.work, "gdal"),
            "raster",
            "tile",
            *options.split(),
            *more,
            "mosaic.vrt",
            "out",
        ]
        return self._report(f"GDAL, {name}", emptied(self.work / "peer"), self._mosaic, tile)

    def run_ours(self, name: str, settings: str, *options: str, folder: str = "other") -> float:
        project = self._project(folder, settings)
        try:
            return self._report(f"ours, {name}", project, [*GEO_ASSETS, "build", *options])
        finally:
            geo_assets(project, "db", "stop")

    @cached_property
    def _peer(self) -> float:
        return self.run_peer("PNG")

    @cached_property
    def _ours(self) -> float:
        return self.run_ours("PNG", "", folder="ours")

    @property
    def _mosaic(self) -> list[str | Path]:
        scenes = sorted(self.scenes.glob("*.tif"))
        return [peer(self.work, "gdalbuildvrt"), "-addalpha", "mosaic.vrt", *scenes]

    def _project(self, name: str, settings: str) -> Path:
        folder = linked(self.scenes, emptied(self.work / name))
        (folder / "geo-assets.toml").write_text(
            f'[layers.ortho]\nsource = "scenes"\nzoom = {self.zoom}\npublish = "out"\n{settings}\n'
        )
        return folder

    def _report(self, name: str, folder: Path, *commands: list[str | Path] | list[str]) -> float:
        for scene in self.scenes.glob("*.tif"):
            scene.read_bytes()  # Each starts with the scenes in the page cache.
        found = measure(commands, folder)
        sizes = [tile.stat().st_size for tile in folder.glob("out/*/*/*") if tile.suffix != ".xml"]
        print(
            f"{name:22}{found}, {len(sizes):,} tiles, {sum(sizes) / MEGABYTE:,.0f} MB", flush=True
        )
        return found.wall_seconds


_PARTS: dict[str, Callable[[Race], None]] = {
    part.__name__: part
    for part in (
        Race.png,
        Race.correction,
        Race.quick,
        Race.shares,
        Race.lossy,
        Race.real,
        Race.mapchete,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=_PARTS, default=list(_PARTS))
    parser.add_argument("--scenes", type=Path, help="a folder of .tif files of your own")
    parser.add_argument("--zoom", type=int, nargs=2, default=[12, 18], metavar=("MIN", "MAX"))
    parser.add_argument("--mapchete", default=shutil.which("mapchete"), help="its program")
    parser.add_argument("--work", type=Path, default=WORK, help="needs 12 GB")
    options = parser.parse_args()
    work = prepare(options.work)
    scenes = options.scenes.resolve() if options.scenes else standard_scenes(work)
    race = Race(work, scenes, options.zoom, options.mapchete)
    for part in options.parts:
        _PARTS[part](race)


if __name__ == "__main__":
    main()
