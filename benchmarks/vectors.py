"""The speed and memory of vector layers, from files and from PostGIS. See docs/performance.md."""

import argparse
import os
import subprocess
import venv
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.measure import MEGABYTE, measure
from benchmarks.parcels import write_parcels, write_parquet, write_table
from benchmarks.workplace import GEO_ASSETS, WORK, emptied, geo_assets, prepare
from geo_assets.project import load_project
from geo_assets.sql.database import Database

_SIZE, _CHANGED = (500, 400), 20
_TYLERTOO = """import tylertoo
tylertoo.overview("p.parquet", "ov.parquet", min_zoom=8, max_zoom=15, density_drop=False)
tylertoo.export_pmtiles("ov.parquet", "t.pmtiles")
"""
_PUBLISHED = 'zoom = [8, 15]\npublish = ["out"]'


def file(work: Path) -> None:
    """Time a first build and a delivery of the whole file, beside tylertoo's full build."""
    folder, python = _project(work, f'source = "parcels.shp"\n{_PUBLISHED}'), _tylertoo(work)
    write_parquet(folder / "p.parquet", *_SIZE)
    theirs = _run("tylertoo", folder, python, "-c", _TYLERTOO)
    for name, changed in (("first build", 0), ("delivery", _CHANGED)):
        write_parcels(folder / "parcels.shp", *_SIZE, changed)
        print(f"  {theirs / _run(name, folder, *GEO_ASSETS, 'build'):.2f} times as fast")
    sizes = [path.stat().st_size for path in folder.glob("out/*/*/*.*")]
    print(f"  {len(sizes):,} tiles, {sum(sizes) / MEGABYTE:.0f} MB, the largest {max(sizes):,} B")
    geo_assets(folder, "db", "stop")


def table(work: Path) -> None:
    """Time the same number of changed rows in two tables, of which one is ten times as long."""
    for columns, rows in (_SIZE, (1600, 1250)):
        folder = _project(work, f'source = "env:PARCELS"\ntable = "parcel"\n{_PUBLISHED}')
        with (database := Database.of(load_project(folder))).connect() as connection:
            os.environ["PARCELS"] = database.url()
            write_table(connection, columns, rows)
            _run(f"{columns * rows:,} rows", folder, *GEO_ASSETS, "build")
            connection.execute(
                "UPDATE parcel SET use = 'road' "
                f"WHERE code IN (SELECT code FROM parcel ORDER BY md5(code) LIMIT {_CHANGED})"
            )
            connection.execute("SELECT pg_stat_force_next_flush()")
            _run(f"  {_CHANGED} changed", folder, *GEO_ASSETS, "build")
        geo_assets(folder, "db", "stop")


def memory(work: Path) -> None:
    """Measure a first build of five million features."""
    folder = _project(work, 'source = "parcels.shp"\nzoom = [8, 11]')
    with ProcessPoolExecutor(1) as pool:  # Its memory is free again before the build.
        pool.submit(write_parcels, folder / "parcels.shp", 2000, 2500).result()
    _run("5,000,000 parcels", folder, *GEO_ASSETS, "build")
    geo_assets(folder, "db", "stop")


def _project(work: Path, settings: str) -> Path:
    folder = emptied(work / "vectors")
    (folder / "geo-assets.toml").write_text(f'[layers.parcels]\nkey = "code"\n{settings}\n')
    return folder


def _tylertoo(work: Path) -> Path:
    """Return a Python that has the peer, which is installed apart from our dependencies."""
    venv.create(folder := work / "tylertoo", with_pip=True)
    python = folder / "bin/python"
    subprocess.run([python, "-m", "pip", "install", "--quiet", "tylertoo==0.8.*"], check=True)
    return python


def _run(name: str, folder: Path, *command: str | Path) -> float:
    print(f"{name:20}{(found := measure([command], folder))}", flush=True)
    return found.wall_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = {part.__name__: part for part in (file, table, memory)}
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--work", type=Path, default=WORK, help="needs 12 GB")
    options = parser.parse_args()
    work = prepare(options.work)
    for part in options.parts:
        parts[part](work)


if __name__ == "__main__":
    main()
