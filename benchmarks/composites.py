"""A masked median beside odc-stac, a deep stack, and many periods. See docs/performance.md."""

import argparse
import os
import shutil
import statistics
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from benchmarks.measure import measure
from benchmarks.satellite import write_item
from benchmarks.workplace import GEO_ASSETS, ROOT, WORK, emptied, geo_assets, peer, prepare

_SIDE = 5490
"""A quarter of a Sentinel-2 tile has this many pixels on each side."""
_FIRST_DAY = date(2026, 5, 1)
_STRETCH, _ZOOM = (1000, 2600), (8, 14)
_PROJECT = f"""[layers.median]
source = "stac/catalog.json"
asset = ["red", "green", "blue"]
mask = {{ asset = "scl", drop = [3, 8, 9, 10], grow = 2 }}
composite = "median"
style = {{ kind = "rgb", stretch = {list(_STRETCH)} }}
zoom = {list(_ZOOM)}
publish = "out"
"""
_BUILD = [*GEO_ASSETS, "build"]


def median(work: Path) -> None:
    """Build a median of 12 dates, and again after an item arrives that covers a tenth of it."""
    folder = _project(work, "median", [_FIRST_DAY + timedelta(5 * n) for n in range(12)], _SIDE)
    for name in ("first build", "late item"):
        if name == "late item":
            write_item(folder / "stac", _FIRST_DAY + timedelta(2), 2 * round(_SIDE / 10**0.5 / 2))
        theirs = _report(f"odc-stac, {name}", folder, *_peer_commands(work, folder))
        ours = _report(f"ours, {name}", folder, _BUILD)
        geo_assets(folder, "db", "stop")
        print(f"  {theirs / ours:.1f} times as fast")


def stack(work: Path) -> None:
    """Show the memory that a median of 200 dates takes."""
    folder = _project(work, "stack", [_FIRST_DAY + timedelta(n) for n in range(200)], 1100)
    _report("200 dates", folder, _BUILD)
    geo_assets(folder, "db", "stop")


def periods(work: Path) -> None:
    """Build 60 months, then nothing, and then one late item."""
    days = [date(2021 + n // 12, 1 + n % 12, day) for n in range(60) for day in (5, 20)]
    folder = _project(work, "periods", days, 256, 'period = "month"\n')
    _report("60 periods", folder, _BUILD)
    idle = statistics.median(measure([_BUILD], folder).wall_seconds for _ in range(5))
    print(f"  idle {idle:.2f} s")
    write_item(folder / "stac", date(2023, 6, 11), 256)
    _report("one late item", folder, _BUILD)
    geo_assets(folder, "db", "stop")


def _project(work: Path, name: str, days: list[date], side: int, settings: str = "") -> Path:
    if not (items := work / f"items-{name}").exists():
        draft = emptied(work / "items.part")
        for day in days:
            write_item(draft, day, side)
        draft.rename(items)
    folder = emptied(work / name)
    shutil.copytree(items, folder / "stac", copy_function=os.link)
    (folder / "geo-assets.toml").write_text(_PROJECT + settings)
    return folder


def _peer_commands(work: Path, folder: Path) -> list[list[str | Path]]:
    python = peer(work, "python", "odc-stac", "scipy", "numbagg", "bottleneck", "sqlite>=3.45")
    script, scratch = ROOT / "benchmarks/composite_peer.py", emptied(folder / "peer")
    options = (
        "raster tile --min-zoom {} --max-zoom {} --resampling bilinear "
        "--overview-resampling average --skip-blank --webviewer none -j {}"
    ).format(*_ZOOM, os.cpu_count())
    return [
        [python, script, "stac/catalog.json", scratch / "median.tif", *map(str, _STRETCH)],
        [peer(work, "gdal"), *options.split(), scratch / "median.tif", scratch / "out"],
    ]


def _report(name: str, folder: Path, *commands: Sequence[str | Path]) -> float:
    for scene in folder.glob("stac/*.tif"):
        scene.read_bytes()  # Each starts with the scenes in the page cache.
    found = measure(commands, folder)
    print(f"{name:22}{found}", flush=True)
    return found.wall_seconds


def main() -> None:
    parts = {part.__name__: part for part in (median, stack, periods)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--work", type=Path, default=WORK, help="needs 5 GB")
    options = parser.parse_args()
    work = prepare(options.work)
    for part in options.parts:
        parts[part](work)


if __name__ == "__main__":
    main()
