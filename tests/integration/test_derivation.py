"""Recording a derivation from Python."""

import hashlib
import json
import math
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from pathlib import Path
from threading import Barrier
from uuid import uuid4

import pytest
import shapely

import geo_assets
from geo_assets import Dataset, Source
from geo_assets.core.errors import LineageError
from tests.support.scenes import RED, flat, lonlat
from tests.support.site import described

RAW = described(Source, "raw")
TABLES = ("source", "process_step", "dataset", "step_input", "audit_log")


def sizes(site):
    return [site.sql(f"SELECT count(*) FROM {table}")[0][0] for table in TABLES]


def test_a_derivation_is_one_record_however_often_it_is_made(site):
    options = {"references": [described(Source, "table")], "actor": "ops'; --"}
    made = site.derive("out", RAW, parameters={"a": 1, "b": [2.5, None]}, **options)
    assert (made.step.actor, made.step.parameters) == ("ops'; --", {"a": 1, "b": [2.5, None]})
    assert sizes(site) == [2, 1, 1, 2, 1]
    assert site.derive("out", RAW, parameters={"b": (2.5, None), "a": 1}, **options) == made
    assert sizes(site) == [2, 1, 1, 2, 1]
    assert site.derive("out", RAW, parameters={"a": 2}, **options) != made
    assert sizes(site) == [2, 2, 2, 4, 2]
    assert geo_assets.audit(site.project).intact


def test_a_file_is_read_for_its_digest_extent_and_time(site):
    path = site.deliver("a.tif", flat(RED), mtime=1_700_000_000)
    made = site.derive("", RAW, product=Dataset(path))
    assert (made.uri, made.sha256) == (path.as_uri(), hashlib.sha256(path.read_bytes()).hexdigest())
    (west, north), (east, south) = lonlat(0, 0), lonlat(100, 100)
    assert made.bounds == pytest.approx((west, south, east, north))
    assert (made.native_srid, made.valid_at.timestamp()) == (3857, 1_700_000_000)


@pytest.mark.parametrize(
    ("extent", "crs", "inside", "outside"),
    [
        ((10, 50, 11, 51), "EPSG:4326", [(10.5, 50.5)], [(50.5, 10.5)]),
        ((170, -20, -170, -10), 4326, [(175, -15), (-175, -15)], [(0, -15)]),
        # The northern edge bulges a third of a degree above its corners.
        ((0, 6e6, 1e6, 7e6), "EPSG:32633", [(15, 63.1)], [(15, 63.2)]),
        ((7e5, 8e6, 9e5, 8.2e6), "EPSG:32760", [(179.5, -17), (-179.8, -17)], [(0, -17)]),
        ((-1e6, -1e6, 1e6, 1e6), "EPSG:3031", [(0, -89), (179, -85), (-90, -82)], [(0, -70)]),
        (shapely.Point(2.6e6, 1.2e6).buffer(1000), 2056, [(7.4386, 46.9511)], [(7.46, 46.95)]),
    ],
)
def test_an_extent_may_be_in_any_crs(site, extent, crs, inside, outside):
    made = site.derive("", product=described(Dataset, "out", extent=extent, crs=crs))
    assert made.extent.is_valid
    assert all(shapely.contains_xy(made.extent, *point) for point in inside)
    assert not any(shapely.contains_xy(made.extent, *point) for point in outside)


def test_bad_input_is_refused_with_its_cause_and_records_nothing(site):
    first = site.derive("first", RAW)
    second, before = site.derive("second", first), sizes(site)
    new, (raw,) = described(Source, "new"), geo_assets.impact(site.project, RAW.uri).sources

    def product(**facts):
        return {"product": described(Dataset, "out", **facts)}

    for inputs, options, cause in [
        ([new, uuid4()], {}, "has no record"),
        (["scene.tif"], {}, r"Source\(path\)"),
        ([Source(site.folder / "absent.tif")], {}, "absent.tif cannot be read"),
        ([Source("s3://archive/a", sha256="abc")], {}, "not a SHA-256 digest"),
        ([Source(site.scenes)], {}, "is a folder"),
        ([Source("http://[x", sha256="ab" * 32)], {}, "neither a path nor a URI"),
        ([Source(None)], {}, "neither a path nor a URI"),
        ([described(Source, name, supersedes=raw) for name in "ab"], {}, "Two sources supersede"),
        ([new], {"run_id": object()}, "run_id.* not JSON"),
        ([new], {"references": "table"}, "not a list"),
        ([new], {"parameters": {"a": {"b": [math.nan]}}}, r"parameters.a.b\[0\] is nan"),
        ([new], {"parameters": {"path": Path("x")}}, "parameters.path .* not JSON"),
        ([new], {"parameters": {1: 2}}, "has the key 1"),
        ([new], {"parameters": {"a": "\0"}}, "not JSON"),
        ([new], {"parameters": [1]}, "not a JSON object"),
        ([new], {"version": 1}, "cannot be a step's version"),
        ([new], product(extent=(5e5, 5e6, 6e5, 6e6)), "off the Earth"),
        ([new], product(extent=(0, 0, 1, 1), crs="EPSG:0"), "not a coordinate system"),
        ([new], product(acquired_at=datetime.fromisoformat("2026-01-01")), "tzinfo"),
        ([new], product(supersedes=uuid4()), "has no record"),
        ([new, second], {"product": described(Dataset, "first")}, "cycle"),
        ([new, second], {"product": described(Dataset, "raw")}, "cycle"),
        ([new], {"product": described(Dataset, "new")}, "cycle"),
    ]:
        with pytest.raises(LineageError, match=cause):
            site.derive("out", *inputs, **options)
    assert sizes(site) == before


def test_a_correction_is_a_new_row_that_names_the_old(site):
    old = site.derive("out", RAW)
    (raw,) = geo_assets.impact(site.project, RAW.uri).sources

    def correct(content):
        product = described(Dataset, "out", content, supersedes=old)
        return site.derive("", described(Source, "raw", "mended", supersedes=raw), product=product)

    new = correct("mended out")
    assert correct("mended out") == new
    assert site.sql("SELECT supersedes FROM dataset ORDER BY 1") == [(old.id,), (None,)]
    assert site.sql("SELECT supersedes FROM source ORDER BY 1") == [(raw.id,), (None,)]
    with pytest.raises(LineageError, match=f"already been superseded, by {new.id}"):
        correct("a rival")


def test_a_product_is_valid_when_its_primary_inputs_are(site):
    days = [described(Source, f"day{n}", acquired_at=date(2026, 1, n)) for n in (5, 9, 20)]
    made = site.derive("out", *days[:2], references=days[2:])
    assert made.valid_at == datetime(2026, 1, 9, tzinfo=UTC)

    (file := site.folder / "out.csv").write_text("written today")
    published = described(Source, "published", published_at=date(2026, 1, 2))
    assert site.derive("", published, product=Dataset(file)).valid_at.date() == date(2026, 1, 2)
    for own in (date(2026, 2, 1), date(2026, 2, 2)):
        made = site.derive("", days[0], product=Dataset(file, published_at=own))
        assert made.valid_at.date() == own


@pytest.mark.long
def test_eight_writers_and_a_build_leave_one_unforked_chain(site):
    site.configure(block_zoom=10)
    site.deliver("a.tif", flat(RED, 1200, 600))
    start = Barrier(8)

    def write(writer):
        start.wait()
        shared = site.derive("shared", RAW)
        for step in range(12):
            site.derive(f"{writer}-{step}", shared, RAW)
        return shared.id

    with ThreadPoolExecutor(8) as pool:
        shared = pool.map(write, range(8))
        site.build()
        assert len(set(shared)) == 1

    link, rows = bytes(32), site.sql("SELECT * FROM audit_log ORDER BY number")
    for number, row in enumerate(rows, 1):
        assert (row.number, json.loads(row.record)["number"]) == (number, number)
        assert row.previous_hash == link
        assert row.hash == (link := hashlib.sha256(link + row.record).digest())
    assert sum(row.kind == "derivation" for row in rows) == 1 + 8 * 12
    result = geo_assets.audit(site.project)
    assert (result.intact, result.head) == (True, link.hex())
