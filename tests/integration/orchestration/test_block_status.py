"""Dagster's UI flags a block if, and only if, it is pending."""

import dagster as dg
import pytest
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from geo_assets.engine import writer
from geo_assets.orchestration.dagster_internals.assets import PartitionStatuses
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER

FAR = 20 * 256 + 20
TILES, PARTITIONS = dg.AssetKey([LAYER, "tiles"]), f"{LAYER}_blocks"
A, B = str(tile_at(0, 0, zoom=6)), str(tile_at(20, 0, zoom=6))


@pytest.fixture(autouse=True)
def two_blocks(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(GREEN), FAR, 20)


def sync_status(daemon, name, partition=None):
    instance, graph = daemon.instance, daemon.defs.resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
    return resolver.get_status(dg.AssetKey([LAYER, name]), partition).value


def flagged(daemon):
    """Return the partitions that are missing or failed, which must be the unsynced ones too."""
    keys = daemon.instance.get_dynamic_partitions(PARTITIONS)
    statuses = PartitionStatuses(
        daemon.instance, TILES, dg.DynamicPartitionsDefinition(name=PARTITIONS)
    )
    missing = set(keys) - (statuses.materialized - statuses.failed)
    assert missing == {key for key in keys if sync_status(daemon, "tiles", key) != "FRESH"}
    return missing


def materialize(daemon, names, **options):
    keys = [dg.AssetKey([LAYER, name]) for name in names]
    options |= {"instance": daemon.instance, "resources": daemon.defs.resources}
    return dg.materialize(daemon.defs.assets, selection=keys, **options)


def test_a_correction_flags_only_its_block_until_that_is_built(site, daemon):
    site.build_in_dagster()
    assert (flagged(daemon), sync_status(daemon, "overviews")) == (set(), "FRESH")
    site.deliver("b.tif", flat(BLUE), FAR, 20)
    daemon.ingest()
    assert (flagged(daemon), sync_status(daemon, "overviews")) == ({B}, "STALE")
    materialize(daemon, ["tiles"], partition_key=B)
    assert flagged(daemon) == set()


@pytest.mark.long
def test_a_flag_survives_new_partitions_and_comes_back_with_each_change(site, daemon):
    site.build_in_dagster()
    for number, colour in enumerate((BLUE, GREEN), 1):
        site.deliver("a.tif", flat(colour), 20, 20)
        daemon.ingest()
        site.deliver(f"{number}.tif", flat(RED), 20, number * FAR)
        daemon.ingest()
        assert flagged(daemon) == {A, str(tile_at(0, 20 * number, zoom=6))}
        daemon.run_all()
        assert flagged(daemon) == set()
        assert [sync_status(daemon, name) for name in ("overviews", "release")] == ["FRESH"] * 2


@pytest.mark.long
def test_the_sensor_clears_the_flag_of_a_block_that_was_built_elsewhere(site, daemon):
    site.build_in_dagster()
    site.deliver("b.tif", flat(BLUE), FAR, 20)
    daemon.ingest()
    site.build()
    assert flagged(daemon) == {B}
    assert (daemon.run("blocks"), flagged(daemon)) == ([], set())


@pytest.mark.long
@pytest.mark.parametrize("rival", ["commits first", "opens a revision"])
def test_a_block_that_another_run_overtakes_is_not_logged(site, daemon, monkeypatch, rival):
    daemon.ingest()
    commit = writer.commit_batch

    def overtaken(*arguments):
        monkeypatch.setattr(writer, "commit_batch", commit)
        if rival == "commits first":
            site.build()
        else:
            site.deliver("a.tif", flat(BLUE), 20, 20)
            daemon.ingest()
        return commit(*arguments)

    monkeypatch.setattr(writer, "commit_batch", overtaken)
    result = materialize(daemon, ["tiles"], partition_key=A)
    assert result.get_asset_materialization_events() == []


@pytest.mark.long
def test_a_partition_that_is_not_a_block_is_ignored_with_a_warning(site, daemon):
    daemon.instance.add_dynamic_partitions(PARTITIONS, ["all", "1/2", "06/1/1"])
    assert site.build_in_dagster().release == 1
    run_id = materialize(daemon, ["tiles"], partition_key="all").run_id
    assert any("'all' is ignored" in entry.message for entry in daemon.instance.all_logs(run_id))

    @dg.asset(ins={"tiles": dg.AssetIn(TILES)}, io_manager_key="dataset_io_manager")
    def reader(tiles):
        assert sorted(map(str, tiles.blocks)) == sorted([A, B])

    options = {"instance": daemon.instance, "resources": daemon.defs.resources}
    dg.materialize([*daemon.defs.assets, reader], selection=[reader], **options)
    site.deliver("a.tif", flat(BLUE), 20, 20)
    daemon.ingest()
    assert (daemon.run_all(), site.status().release) == ([[], [True], [True]], 2)


@pytest.mark.long
def test_a_new_layer_looks_unbuilt_and_materializing_all_of_it_builds_it(site, daemon):
    assert (daemon.run("blocks"), daemon.run("watermark")) == ([], [])
    assert flagged(daemon) == {"0/0/0"}
    assert (daemon.check("complete"), daemon.check("fresh")) == ("FAILED", "FAILED")
    materialize(daemon, ["scenes", "tiles", "overviews", "release"], partition_key="0/0/0")
    assert (site.status().behind, daemon.run("blocks"), flagged(daemon)) == (None, [], set())
    assert daemon.instance.get_dynamic_partitions(PARTITIONS) == [A, B]
