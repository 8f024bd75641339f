"""The dataset IO manager, under assets such as a user writes."""

import hashlib
import runpy
from datetime import UTC, date, datetime
from pathlib import Path

import dagster as dg
import numpy as np
import pytest

import geo_assets
from geo_assets import Derivation, Raster, Source, StoredDataset, TileSet
from geo_assets.core.errors import LineageError, SceneChanged, StoreError, Superseded
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.sql.database import Database
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, placed, tile_at, write_scene
from tests.support.site import LAYER

EXAMPLE = Path(__file__).parents[2] / "examples/index_per_scene.py"
OURS = {"io_manager_key": "dataset_io_manager"}
TOWNS = dg.StaticPartitionsDefinition(["Biel/Bienne", "../Zürich"])


@pytest.fixture
def instance(site):
    with open_instance(Database.of(site.project)) as opened:
        yield opened


@pytest.fixture
def materialize(site, instance):
    """Returns the plain metadata of each asset."""

    def run(*assets, **options):
        resources = geo_assets.project_definitions(site.project).resources
        result = dg.materialize(assets, instance=instance, resources=resources, **options)
        made = (one.materialization for one in result.get_asset_materialization_events())
        return {
            one.asset_key.to_user_string(): {k: v.value for k, v in one.metadata.items()}
            for one in made
        }

    return run


def inputs_of(site, label):
    rows = site.sql(
        "SELECT coalesce(i.label, i.uri), role FROM lineage_edge JOIN lineage_record AS i "
        "ON i.id = input JOIN dataset AS p ON p.id = product WHERE p.label = %s ORDER BY number",
        label,
    )
    return [tuple(row) for row in rows]


@pytest.mark.long
@pytest.mark.parametrize("store", ["folder", "bucket"])
def test_the_example_goes_from_raw_scenes_to_tiles_and_explains_them(
    site, instance, materialize, monkeypatch, request, store
):
    if store == "bucket":
        site.configure_project(store=request.getfixturevalue("bucket").uri("store"))
    site.configure(source="asset:greenness", zoom=[9, 10], block_zoom=9)
    monkeypatch.chdir(site.folder)
    example, done = runpy.run_path(str(EXAMPLE)), set()
    dg.Definitions.validate_loadable(example["defs"])

    def deliver(name, colour, left):
        return write_scene(site.folder / "raw" / name, flat(colour), placed(left, 20))

    def catch_up():
        skipped = {}
        for asked in example["raw_folder"](dg.build_sensor_context(instance=instance)):
            if asked.run_key not in done:
                done.add(asked.run_key)
                assets = example["raw_scene"], example["greenness"]
                made = materialize(*assets, partition_key=asked.partition_key)
                skipped[asked.partition_key] = made["greenness"]["skipped"]
        return skipped, site.build().built

    west, east = deliver("west.tif", GREEN, 20), deliver("east.tif", RED, 300)
    assert catch_up() == ({"west.tif": False, "east.tif": False}, 3)
    assert tuple(site.picture(tile_at())[50, 50]) == (255, 255, 255, 255)
    assert tuple(site.picture(tile_at(1))[50, 50]) == (1, 1, 1, 255)
    index, raw = site.explain(point=lonlat(50, 50)).sources
    assert (index.step.algorithm, index.step.parameters) == ("greenness", {"gain": 2.0})
    assert (raw.uri, raw.via, raw.used) == (west.as_uri(), index.id, True)
    assert raw.sha256 == hashlib.sha256(west.read_bytes()).hexdigest()
    assert geo_assets.impact(site.project, east).layers[LAYER].used_tiles == 2

    west.touch()
    assert catch_up() == ({"west.tif": True}, 0)
    deliver("west.tif", BLUE, 20)
    assert catch_up() == ({"west.tif": False}, 2)
    deliver("west.tif", GREEN, 20)
    assert catch_up() == ({"west.tif": True}, 2)
    east.unlink()
    catch_up()
    assert site.tiles() == {tile_at(), tile_at(zoom=9)}
    assert site.status().behind is None
    assert geo_assets.audit(site.project).intact


@pytest.mark.long
def test_work_is_skipped_only_while_its_key_is_the_same(site, materialize):
    calls, table = [], site.folder / "table.txt"

    def run(text=b"a", version="1", gain=1, token="x", colours="red"):
        table.write_text(colours)

        @dg.asset(**OURS)
        def upstream() -> bytes:
            return text

        @dg.asset(**OURS, code_version=version, config_schema={"token": str})
        def result(upstream: StoredDataset) -> Derivation:
            def compute():
                calls.append(1)
                return upstream.read() * gain

            return Derivation(compute, parameters={"gain": gain}, references=[Source(table)])

        calls.clear()
        materialize(upstream, result, run_config={"ops": {"result": {"config": {"token": token}}}})
        return len(calls)

    assert (run(), run()) == (1, 0)
    assert inputs_of(site, "result") == [("upstream", "primary"), (table.as_uri(), "reference")]
    changes = {"text": b"b", "version": "2", "gain": 2, "token": "secret", "colours": "blue"}
    assert [run(**{name: value}) for name, value in changes.items()] == [1] * 5
    assert (run(), run(version=None), run(version=None)) == (0, 1, 1)
    assert not site.sql("SELECT 1 FROM audit_log WHERE position('secret' IN record) > 0")
    site.store.delete(list(site.store.listing("datasets/result")))
    assert (run(), run()) == (1, 0)


def test_files_by_municipality_feed_an_unpartitioned_asset(site, materialize, tmp_path):
    @dg.asset(**OURS, partitions_def=TOWNS)
    def report(context) -> Derivation:
        (path := tmp_path / "report.CSV").write_text(context.partition_key)
        place = {"extent": (2.58e6, 1.21e6, 2.59e6, 1.23e6), "crs": 2056}
        return Derivation(path, acquired_at=date(2026, 1, 5), **place)

    @dg.asset(**OURS)
    def summary(report: dict[str, StoredDataset]) -> bytes:
        assert {one.media_type for one in report.values()} == {"text/csv"}
        return b" ".join(report[town].read() for town in sorted(report))

    materialize(report, partition_key="Biel/Bienne")
    with pytest.raises(LineageError, match=r"report\[../Zürich\] has not been materialized"):
        materialize(report, summary, selection=[summary])
    materialize(report, partition_key="../Zürich")
    made = materialize(report, summary, selection=[summary])["summary"]
    assert made["sha256"] == hashlib.sha256("../Zürich Biel/Bienne".encode()).hexdigest()
    assert [name for name, _ in inputs_of(site, "summary")] == [
        "report[../Zürich]",
        "report[Biel/Bienne]",
    ]
    assert len(site.ask_json("lineage", "search", "--near", "7.25,47.14")["records"]) == 2
    assert len(site.store.listing("datasets")) == 3
    site.configure(source="asset:report")
    assert "report" in site.ask("build", status=1)  # They are no rasters.


def test_a_raster_comes_back_with_its_values_place_and_mask(materialize):
    values = np.ma.masked_less(np.arange(60, dtype="float32").reshape(2, 5, 6) % 30, 4)

    @dg.asset(**OURS)
    def heights() -> Raster:
        values.data[values.mask] += 1  # What is hidden does not count.
        return Raster(values, placed(), "EPSG:3857")

    @dg.asset
    def check(heights: StoredDataset) -> None:
        with heights.open() as raster:
            assert (raster.transform, raster.crs) == (placed(), "EPSG:3857")
            assert raster.read(masked=True).tolist() == values.tolist()

    assert [materialize(heights, check)["heights"]["changed"] for _ in range(2)] == [True, False]


@pytest.mark.long
def test_lineage_reaches_tiles_and_the_assets_of_other_io_managers(built, materialize):
    built.deliver("d.tif", flat(RED), 140, 140)
    built.build_in_dagster()  # This tells Dagster the layer's partitions.
    layer, version = geo_assets.project_definitions(built.project).assets, ["1"]

    @dg.asset(io_manager_key="memory")
    def table() -> dg.MaterializeResult:
        return dg.MaterializeResult(data_version=dg.DataVersion(version[0]))

    @dg.asset(**OURS, deps=[table], ins={"tiles": dg.AssetIn([LAYER, "tiles"])}, code_version="1")
    def count(tiles: TileSet) -> Derivation:
        return Derivation(lambda: bytes(len(list(tiles))))

    def skipped():
        assets = *layer, table.with_resources({"memory": dg.mem_io_manager}), count
        return materialize(*assets, selection=[table, count])["count"]["skipped"]

    assert (skipped(), skipped()) == (False, True)
    assert ("dagster:///table", "primary") in inputs_of(built, "count")
    assert [one.label for one in geo_assets.impact(built.project, "b.tif").datasets] == ["count"]
    version[0] = "2"
    assert not skipped()
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    assert (skipped(), skipped()) == (False, True)


def test_what_cannot_be_stored_is_refused_with_its_cause(site, materialize):
    def returning(value):
        return dg.asset(name="bad", **OURS)(lambda: value)

    with_sidecar = site.deliver("a.tif", flat(RED))
    with_sidecar.with_suffix(".tfw").write_text("1\n0\n0\n-1\n0\n0\n")
    for value, cause in [
        ({"a": 1}, "type dict cannot be stored"),
        (site.scenes, "several files"),
        (site.scenes / "absent.csv", "cannot be read"),
        (with_sidecar, "a.tfw, which would not be stored"),
        (Raster(flat(RED), placed(), "EPSG:3857"), r"shape is \(100, 100, 3\)"),
        (Raster(np.ones((5, 5), "uint8"), placed(), "EPSG:3857", nodata=-1), "cannot be stored"),
        (Derivation(b"", parameters={"a": {1}}), "not JSON"),
    ]:
        with pytest.raises(LineageError, match=cause):
            materialize(returning(value))
    assert not site.sql("SELECT 1 FROM audit_log")


def test_an_input_that_is_not_what_was_recorded_is_refused(site, materialize):
    path, meanwhile = site.folder / "raw.txt", []
    path.write_text("one")

    @dg.asset(**OURS)
    def raw() -> Source:
        return Source(path)

    @dg.asset(**OURS)
    def copy(raw: StoredDataset) -> bytes:
        text = raw.read()
        for action in meanwhile:
            action()
        return text

    @dg.asset
    def reader(copy: StoredDataset) -> None:
        copy.read()

    materialize(raw, copy)
    path.write_text("two")
    with pytest.raises(SceneChanged, match="Materialize raw again"):
        materialize(raw, copy, selection=[copy])
    meanwhile += [lambda: path.write_text("three"), lambda: materialize(raw)]
    with pytest.raises(Superseded, match="raw changed while copy was computed"):
        materialize(raw, copy)
    (entry,) = site.sql("SELECT object FROM dataset_version WHERE asset = 'copy'")
    (site.store.root / entry.object).write_text("four")
    with pytest.raises(StoreError, match="does not match its digest"):
        materialize(raw, copy, reader, selection=[reader])


def test_a_corrected_acquisition_time_reaches_downstream_and_not_into_the_past(site, materialize):
    (file := site.folder / "weather.csv").write_text("rain")
    days = [date(2025, 1, 1)]
    site.derive("early", Source(file, acquired_at=days[0]))
    search = ("lineage", "search", "--as-of", datetime.now(UTC).isoformat())
    held = site.ask_json(*search)
    assert len(held["records"]) == 2

    @dg.asset(**OURS)
    def weather():
        return Source(file, acquired_at=days[-1])

    @dg.asset(**OURS, code_version="1")
    def report(weather):
        return Derivation(weather.read)

    materialize(weather, report)
    days.append(date(2025, 6, 1))
    assert not materialize(weather, report)["report"]["skipped"]
    made = geo_assets.impact(site.project, "weather").datasets
    assert [one.valid_at.date() for one in made if one.label == "report"] == days
    assert site.ask_json(*search) == held
