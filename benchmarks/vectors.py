"""A vector layer's first build and a small delivery, beside its peers. See docs/performance.md."""

import argparse
import shutil
from pathlib import Path

from benchmarks.measure import MEGABYTE, measure
from benchmarks.parcels import write_parcels
from benchmarks.workplace import GEO_ASSETS, WORK, emptied, geo_assets, peer, prepare

_COLUMNS, _ROWS, _CHANGED = 500, 400, 20
_PROJECT = """[layers.parcels]
source = "parcels.shp"
key = "code"
zoom = [8, 15]
publish = ["out"]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tippecanoe", default=shutil.which("tippecanoe"), help="its program")
    parser.add_argument("--work", type=Path, default=WORK)
    options = parser.parse_args()
    work = prepare(options.work)
    folder, ogr2ogr = emptied(work / "vectors"), peer(work, "ogr2ogr")
    (folder / "geo-assets.toml").write_text(_PROJECT)
    write_parcels(folder / "parcels.shp", _COLUMNS, _ROWS)

    def run(name: str, output: str, *command: str | Path) -> float:
        found = measure([command], folder)
        tiles = [path.stat().st_size for path in (folder / output).glob("*/*/*.*")]
        sizes = (
            f"{len(tiles):,} tiles, {sum(tiles) / MEGABYTE:.0f} MB, the largest {max(tiles):,} B"
        )
        print(f"{name:12}{found}, {sizes}", flush=True)
        return found.wall_seconds

    settings = [
        part for one in ("MINZOOM=8", "MAXZOOM=15", "COMPRESS=NO") for part in ("-dsco", one)
    ]
    peers = {"GDAL": run("GDAL", "gdal", ogr2ogr, "-f", "MVT", "gdal", "parcels.shp", *settings)}
    if options.tippecanoe:  # It cannot read the delivery. The conversion is not counted.
        measure([[ogr2ogr, "-t_srs", "EPSG:4326", "parcels.geojsonl", "parcels.shp"]], folder)
        flags = "-q -P -Z8 -z15 -pC --drop-smallest-as-needed -e tippecanoe parcels.geojsonl"
        peers["tippecanoe"] = run("tippecanoe", "tippecanoe", options.tippecanoe, *flags.split())
    try:
        first = run("first build", "out", *GEO_ASSETS, "build")
        write_parcels(folder / "parcels.shp", _COLUMNS, _ROWS, _CHANGED)
        delivery = run("delivery", "out", *GEO_ASSETS, "build")
    finally:
        geo_assets(folder, "db", "stop")
    for name, seconds in peers.items():
        print(
            f"Against {name}: the first build is {seconds / first:.2f} times as fast, and "
            f"{_CHANGED} changed features {seconds / delivery:.1f} times."
        )


if __name__ == "__main__":
    main()
