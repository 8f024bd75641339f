"""Questions to a lineage of a million tile versions. See docs/performance.md."""

import argparse
import json
import os
import re
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import morecantile

from benchmarks.history import LAYER, TOP_ZOOM, make_history
from geo_assets.core.grid import Tile
from geo_assets.engine.explain import explain_point, explain_tile
from geo_assets.ledger.releases import choose_release
from geo_assets.lineage.audit import audit_database
from geo_assets.lineage.impact import impact_of
from geo_assets.lineage.records import find_records
from geo_assets.lineage.search import Search, search_records
from geo_assets.project import load_project
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store
from geo_assets.storage.stores import store_of

ROOT = Path(__file__).resolve().parents[1]

_POINT, _BOX = (13.64, 47.55), (13.6, 47.52, 13.68, 47.58)
_REPEATS = 7
_SMALL_TABLE = 100
"""Rows. The planner reads such a table whole, since that is quicker than its index."""


@dataclass(frozen=True, slots=True)
class Timing:
    statements: int
    database_ms: float
    """Planning and execution, as the server reports them."""
    wall_ms: float
    read_whole: list[str]
    """Tables, other than small ones, that were not read by an index."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, default=1_000_000)
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks/.work/history")
    parser.add_argument("--again", action="store_true", help="ask the last history again")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()

    os.environ.pop("GEO_ASSETS_DATABASE_URL", None)
    work = options.work.resolve()
    if not options.again:
        shutil.rmtree(work / "project", ignore_errors=True)
        make_history(work / "project", options.versions)
    project = load_project(work / "project")
    try:
        with Database.of(project).connect() as connection:
            figures = _measure(connection, store_of(project))
    finally:
        Database.of(project).cluster.stop()
    if options.json:
        print(json.dumps(figures, indent=2))
        return
    print(f"{'':34}{'statements':>11}{'database':>12}{'in Python':>12}  read whole")
    row = "{:34}{statements:>11}{database_ms:>9.1f} ms{wall_ms:>9.1f} ms  {}"
    for name, timing in figures.pop("questions").items():
        print(row.format(name, ", ".join(timing["read_whole"]) or "-", **timing))
    print(*(f"\n{name}: {value:,}" for name, value in figures.items()))


def _measure(connection: Connection, store: Store) -> dict[str, Any]:
    timings = {name: _time(connection, ask) for name, ask in _questions(connection, store)}
    start = time.perf_counter()
    if not audit_database(connection, store).intact:
        raise SystemExit("The audit of the benchmark's history failed.")
    seconds = round(time.perf_counter() - start, 1)
    (sizes,) = connection.execute(
        "SELECT count(*) AS tile_versions, count(DISTINCT tableoid) AS partitions, "
        "(SELECT count(*) FROM scene) AS scenes, "
        "pg_database_size(current_database()) / 1000000 AS database_mb FROM tile_version"
    )
    questions = {name: asdict(timing) for name, timing in timings.items()}
    return {"questions": questions, **sizes._asdict(), "audit_seconds": seconds}


def _questions(connection: Connection, store: Store) -> Iterator[tuple[str, Callable[[], object]]]:
    x, y, z = morecantile.tms.get("WebMercatorQuad").tile(*_POINT, TOP_ZOOM)

    def tile(zoom: int, release: int | None = None) -> object:
        chosen = choose_release(connection, LAYER, release)
        return explain_tile(connection, store, chosen, Tile(z, x, y).ancestor(zoom))

    def point() -> object:
        return explain_point(connection, store, choose_release(connection, LAYER), _POINT, z)

    def impact() -> object:
        return impact_of(connection, find_records(connection, "sheet_0_0.tif"), references=False)

    yield "explain, top zoom", partial(tile, z)
    yield "explain, as of release 3", partial(tile, z, 3)
    yield "explain, a point", point
    for zoom in (12, 10, 8):
        yield f"explain, zoom {zoom}", partial(tile, zoom)
    yield "impact of a scene", impact
    yield "search, a box", partial(search_records, connection, Search(box=_BOX))
    yield (
        "search, within 3 km",
        partial(search_records, connection, Search(near=_POINT, within=3000)),
    )
    manual = (ROOT / "docs/schema.md").read_text()
    for title in ("Coverage of a region", "What touched a region", "Tiles and bytes at each zoom"):
        (query,) = re.findall(rf"### {title}\s+```sql(.*?)```", manual, re.DOTALL)
        yield title.lower(), partial(lambda text: connection.execute(text).fetchall(), query)


def _time(connection: Connection, ask: Callable[[], object]) -> Timing:
    """Medians, with warm caches."""
    with patch.object(connection, "execute", wraps=connection.execute) as spy:
        ask()
    statements = [(call.args[0], *call.args[1:2]) for call in spy.call_args_list]
    walls, totals, whole = [], [], set[str]()
    for _ in range(_REPEATS):
        start = time.perf_counter()
        ask()
        walls.append(1000 * (time.perf_counter() - start))
        reports = [_explained(connection, *statement) for statement in statements]
        totals.append(sum(one["Planning Time"] + one["Execution Time"] for one in reports))
        whole.update(table for report in reports for table in _read_whole(report["Plan"]))
    return Timing(
        len(statements), statistics.median(totals), statistics.median(walls), sorted(whole)
    )


def _explained(connection: Connection, query: str | bytes, parameters: Any = None) -> Any:
    text = query.encode() if isinstance(query, str) else query
    explain = b"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) " + text
    (((report,),),) = connection.execute(explain, parameters, prepare=False)
    return report


def _read_whole(plan: Any) -> Iterator[str]:
    rows = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
    if plan["Node Type"] == "Seq Scan" and rows > _SMALL_TABLE:
        yield re.sub(r"_\d+_\d+$", "", plan["Relation Name"])
    for child in plan.get("Plans", ()):
        yield from _read_whole(child)


if __name__ == "__main__":
    main()
