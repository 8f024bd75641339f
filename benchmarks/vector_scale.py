"""The memory that a layer of millions of features takes. See docs/performance.md."""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import measure
from benchmarks.parcels import write_parcels
from benchmarks.workplace import GEO_ASSETS, WORK, emptied, geo_assets, prepare

_COLUMNS = 2000
_PROJECT = '[layers.parcels]\nsource = "parcels.shp"\nkey = "code"\nzoom = [8, 11]\n'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", type=int, default=5_000_000)
    parser.add_argument("--work", type=Path, default=WORK, help="needs 12 GB")
    options = parser.parse_args()
    folder, rows = emptied(prepare(options.work) / "vector-scale"), options.features // _COLUMNS
    (folder / "geo-assets.toml").write_text(_PROJECT)
    with ProcessPoolExecutor(1) as pool:  # Its memory is free again before the build.
        pool.submit(write_parcels, folder / "parcels.shp", _COLUMNS, rows).result()
    try:
        print(f"{rows * _COLUMNS:,} parcels {measure([[*GEO_ASSETS, 'build']], folder)}")
    finally:
        geo_assets(folder, "db", "stop")


if __name__ == "__main__":
    main()
