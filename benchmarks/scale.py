"""Whether cost follows the change, and not the size of the layer. See docs/performance.md."""

import argparse
import math
import shutil
import statistics
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine

from benchmarks.bucket import Bucket, new_bucket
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
from geo_assets.engine.build import build_layer
from geo_assets.engine.context import Engine
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.project import load_project
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of

_TOP = 18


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


def many_tiles(work: Path, tiles: int, bucket: Bucket | None, *, maintain: bool) -> None:
    folder = _project(work / f"tiles-{tiles}", [6, _TOP], bucket)
    _write_flat_scene(folder / "scenes", math.ceil(math.sqrt(tiles * 3 / 4)))
    seconds = _run("One flat scene", folder, "build")
    requests = f", {bucket.requests():,} requests" if bucket else ""
    with Database.of(load_project(folder)).connect() as connection:
        ((count, size),) = connection.execute(
            "SELECT (SELECT tiles FROM release), sum(pg_total_relation_size(oid))::bigint "
            "FROM pg_class WHERE relkind = 'r' "
            "AND relnamespace IN ('geo_assets'::regnamespace, 'dagster'::regnamespace)"
        )
    each = f"{1000 * seconds / count:.3f} ms and {size / count:.0f} bytes each"
    print(f"  {count:,} tiles, {each}{requests}")
    _deliver_patch(folder, 1)
    _run("  a correction", folder, "build")
    if maintain:
        for command in ("verify", "gc --keep 1"):
            _run(f"  {command}", folder, *command.split())
        geo_assets(folder, "db", "stop")
        shutil.move(folder / ".geo-assets/postgres", folder / "lost")
        _run("  recover", folder, "recover")
    geo_assets(folder, "db", "stop")


def _write_flat_scene(folder: Path, tiles_across: int) -> None:
    folder.mkdir()
    _write_square(folder / "flat.tif", 0, tiles_across, (10, 50, 99))


def _deliver_patch(folder: Path, edition: int) -> None:
    """Write a scene of 4 × 4 tiles over the corner of the flat one, in a new colour."""
    _write_square(folder / "scenes/patch.tif", 500, 4, (edition % 256, edition // 256, 200))


def _write_square(path: Path, inset: int, tiles_across: int, colour: tuple[int, ...]) -> None:
    """Write a scene of one colour, with 8 pixels to a tile. `inset` moves it, in metres."""
    grid, size = Recipe().load_grid(), 8 * tiles_across
    pixel = 32 * grid.pixel_size(_TOP)
    corner = Affine(pixel, 0, 1e6 + inset, 0, -pixel, 6e6 - inset)
    profile = {"width": size, "height": size, "count": 3, "dtype": "uint8", "crs": grid.crs}
    with rasterio.open(
        path, "w", transform=corner, compress="deflate", tiled=True, **profile
    ) as scene:
        scene.write(np.full((size, size, 3), colour, np.uint8).transpose(2, 0, 1))


def many_releases(work: Path, releases: int, bucket: Bucket) -> None:
    """Correct one place again and again, with no `gc`, and time the command early and late."""
    folder, edition = _project(work / "releases", [12, _TOP], bucket), 0
    _write_flat_scene(folder / "scenes", 16)
    geo_assets(folder, "db", "start")
    project = load_project(folder)
    engine = Engine(Database.of(project), store_of(project), Workers.of())
    for age in (10, releases):
        while edition < age:  # These bypass the command, which would take an hour.
            _deliver_patch(folder, edition := edition + 1)
            build_layer(engine, project.layers["flat"], IngestOptions(), release_and_publish)
        before, times = bucket.requests(), []
        for _ in range(3):
            _deliver_patch(folder, edition := edition + 1)
            times.append(_seconds(folder, "build"))
        requests = (bucket.requests() - before) / 3
        print(
            f"After {age:,} releases: {statistics.median(times):.2f} s, {requests:.0f} requests",
            flush=True,
        )
    geo_assets(folder, "db", "stop")


def _project(folder: Path, zoom: list[int], bucket: Bucket | None = None) -> Path:
    (emptied(folder) / "geo-assets.toml").write_text(
        f"{bucket.settings if bucket else ''}"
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
    parts = ["scenes", "tiles", "releases"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--tiles", type=int, nargs="+", default=[300_000, 3_000_000])
    parser.add_argument("--releases", type=int, default=1000)
    parser.add_argument("--folder", action="store_true", help="keep the tiles' store in a folder")
    parser.add_argument("--work", type=Path, default=WORK, help="needs 20 GB and 4 million files")
    options = parser.parse_args()
    work = prepare(options.work)
    if "scenes" in options.parts:
        many_scenes(work)
    for tiles in options.tiles if "tiles" in options.parts else ():
        with nullcontext() if options.folder else new_bucket(work) as bucket:
            many_tiles(work, tiles, bucket, maintain=tiles == min(options.tiles))
    if "releases" in options.parts:
        with new_bucket(work) as bucket:
            many_releases(work, options.releases, bucket)


if __name__ == "__main__":
    main()
