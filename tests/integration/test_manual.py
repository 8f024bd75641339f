"""The manual's queries, commands and code, run on the demo."""

import os
import re
import shlex
from datetime import UTC, date, datetime

import pytest
import shapely

from geo_assets import Source, load_project
from geo_assets.operations.demo.tour import run_demo
from tests.support.features import convert, write_geojson
from tests.support.manual import blocks, shell_lines
from tests.support.site import Site, described


@pytest.fixture(scope="module")
def demo(server, tmp_path_factory):
    with server.database() as url, pytest.MonkeyPatch.context() as patch:
        site = Site(tmp_path_factory.mktemp("manual"), url)
        patch.setenv("GEO_ASSETS_DATABASE_URL", url)
        site.folder /= "demo"
        site.tour = run_demo(site.folder, print)
        patch.chdir(site.folder)
        yield site


def test_the_demo_corrects_a_scene_and_explains_a_tile(demo):
    assert 0 < demo.tour.second.built < demo.tour.first.built / 4
    assert [source.used for source in demo.tour.sources] == [True] * 4
    assert (demo.folder / f"tiles/landscape/{demo.tour.tile}.png").exists()


def test_the_ten_queries_answer_their_questions(demo):
    coverage, sizes, oldest, touched, behind, history, held, corrections, made, releases = (
        demo.sql(query) for query in blocks("schema.md", "sql")
    )
    tour, folder = demo.tour, demo.folder / "tiles/landscape"
    assert [row.z for row in coverage] == [11, 12, 13, 14, 15]
    assert (coverage[-1].tiles, coverage[-1].percent_filled) == (4 * 4, 100)
    for row in sizes:
        files = [*map(os.path.getsize, folder.glob(f"{row.z}/*/*.png"))]
        assert (row.tiles, row.bytes) == (len(files), sum(files))
    assert sum(row.tiles for row in sizes) == tour.second.tiles
    assert [row.revision for row in oldest] == [1] * 10
    corrected = (demo.folder / "scenes" / tour.corrected).as_uri()
    assert [row.what for row in touched if row.kind == "source"] == [corrected] * 2
    assert sorted(behind) == [(one.uri, one.sha256, True) for one in tour.sources]
    assert [row.revision for row in history] == [1, 2]
    assert [row.uri for row in corrections] == [corrected]
    assert {row.algorithm for row in made} == {"geo-assets.tiles", "geo-assets.overviews"}
    assert [row.built for row in releases] == [tour.first.built, tour.second.built]

    demo.derive("out", described(Source, "january", acquired_at=date(2026, 1, 31)))
    today = blocks("schema.md", "sql")[6].replace("2026-03-01Z", datetime.now(UTC).isoformat())
    assert held == []
    assert {row.uri for row in demo.sql(today)} == {"s3://archive/january", "s3://archive/out"}


def test_the_diagram_has_every_table_that_is_append_only(demo):
    guarded = demo.sql(
        "SELECT relname FROM pg_trigger JOIN pg_class ON pg_class.oid = tgrelid "
        "WHERE tgname = 'append_only' AND NOT relispartition"
    )
    drawn = re.findall(r"(\w+) \S+--\S+ (\w+)", blocks("schema.md", "mermaid")[0])
    assert {name for pair in drawn for name in pair} == {"tile", *(row[0] for row in guarded)}


@pytest.mark.parametrize("page", ["project-file.md", "sources.md", "datasets.md"])
def test_a_page_has_a_sound_project_file(tmp_path, page):
    (tmp_path / "geo-assets.toml").write_text(*blocks(page, "toml"))
    assert len(load_project(tmp_path).layers) == 1


def test_the_commands_page_works_as_written(demo, capsys):
    exec(*blocks("commands.md", "python"), {})
    assert capsys.readouterr().out == f"{demo.tour.second.tiles}\n"


def test_the_audit_page_works_as_written(demo):
    plain, with_head = (shlex.split(line, comments=True) for line in shell_lines("audit.md")[1:])
    assert "Intact" in demo.ask(*plain[1:])
    assert "Intact" in demo.ask(*with_head[1:-1], demo.tour.second.audit_head)


def test_the_styles_page_has_a_sound_project_file(tmp_path):
    (tmp_path / "geo-assets.toml").write_text(*blocks("styles.md", "toml"))
    kinds = [layer.resolve().recipe.style.kind for layer in load_project(tmp_path).layers.values()]
    assert kinds == ["rgb", "ramp", "classes", "hillshade", "terrain"]


def test_the_lineage_page_works_as_written(demo, capsys):
    for line in shell_lines("lineage.md"):
        answer = demo.ask(*shlex.split(line)[1:])
        before_the_demo = "--as-of 2026-03-01" in line
        assert re.search("^No record matches" if before_the_demo else "landscape|sheet_", answer)
    exec(*blocks("lineage.md", "python"), {})
    direct = demo.ask_json("impact", "sheet_b2.tif")["layers"]["landscape"]["used_tiles"]
    assert int(capsys.readouterr().out.split()[-1]) == direct > 0


def test_the_publishing_page_works_as_written(demo, tmp_path):
    (tmp_path / "geo-assets.toml").write_text(*blocks("publishing.md", "toml"))
    assert len(load_project(tmp_path).layers["ortho"].targets) == 4
    lines = blocks("publishing.md", "sh")[0].splitlines()
    exported, tiles, urls = (demo.ask(*shlex.split(line)[1:]) for line in lines)
    assert "first.pmtiles has release 1" in exported
    assert urls.split() == [f"https://tiles.example.org/landscape/{t}.png" for t in tiles.split()]
    assert 0 < len(tiles.split()) <= demo.tour.second.built


@pytest.mark.long
def test_the_vectors_page_works_as_written(site, monkeypatch):
    monkeypatch.delenv("GEO_ASSETS_DATABASE_URL", raising=False)  # The demo's.
    (site.folder / "geo-assets.toml").write_text(
        f'database = "{site.url}"\n' + blocks("vectors.md", "toml")[0]
    )
    town = shapely.box(13.37, 47.5, 13.45, 47.55), {"code": "50101", "name": "A", "population": 1}
    convert(write_geojson(site.folder / "a.geojson", [town]), site.folder / "towns.shp")
    site.ask("build")
    for line in blocks("vectors.md", "sh")[0].splitlines():
        assert "50101" in site.ask(*shlex.split(line)[1:])


def test_the_operations_page_works_as_written(demo):
    lines = shell_lines("operations.md")
    answers = [demo.ask(*shlex.split(line)[1:]) for line in lines]
    expected = ["every record", "file sizes", "file digests", "1 scene corrected"]
    expected += ["Release 1 is held", "release 2 is served"]
    expected += ["Would remove 0 objects", "1 release expired"]
    for answer, words in zip(answers, expected, strict=True):
        assert words in answer
