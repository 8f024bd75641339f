"""The assets, as Dagster and a user's own assets see them."""

import json
import runpy
from pathlib import Path

import dagster as dg
import numpy as np
import pytest

import geo_assets
from geo_assets.core.errors import BuildError, SourceError
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.sql.database import Database
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.site import LAYER

TILES = dg.AssetKey([LAYER, "tiles"])
BLOCKS = [str(tile_at(x, y, zoom=6)) for x, y in ((0, 0), (20, 0), (0, 20))]
"""In Morton order."""


@pytest.fixture
def instance(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.deliver("b.tif", flat(GREEN), 20 * 256 + 20, 20)
    site.deliver("c.tif", flat(BLUE), 20, 20 * 256 + 20)
    with open_instance(Database.of(site.project)) as instance:
        yield instance


def materialize(site, instance, key, *extra, **options):
    defs = geo_assets.project_definitions(site.project)
    return dg.materialize(
        [*defs.assets, *extra],
        selection=[key if isinstance(key, dg.AssetKey) else dg.AssetKey([LAYER, key])],
        resources=defs.resources,
        instance=instance,
        **options,
    )


def materialized_blocks(instance):
    records = instance.fetch_materializations(TILES, limit=100, ascending=True).records
    return [record.partition_key for record in records]


def test_a_build_shows_in_dagster_with_one_event_for_each_block_that_it_built(site, instance):
    site.build_in_dagster()
    assert instance.get_dynamic_partitions(f"{LAYER}_blocks") == BLOCKS
    assert {key.path[1] for key in instance.get_asset_keys()} == {
        *("scenes", "plan", "tiles", "overviews", "release")
    }
    site.deliver("a.tif", flat(BLUE), 20, 20)
    site.deliver("c.tif", flat(RED), 20, 20 * 256 + 20)
    site.build_in_dagster()
    assert materialized_blocks(instance) == [*BLOCKS, BLOCKS[0], BLOCKS[2]]

    runs = {run.run_id: run for run in instance.get_runs()}
    steps = site.sql("SELECT DISTINCT run_id FROM process_step")
    assert {step.run_id for step in steps} == runs.keys()
    assert [(run.job_name, run.is_success) for run in runs.values()] == [("map_build", True)] * 2


def test_blocks_that_commit_are_shown_although_the_run_fails(site, instance):
    short = site.deliver("b.tif", texture(1, 200, 200), 20 * 256 + 20, 20)
    short.write_bytes(short.read_bytes()[:50_000])
    with pytest.raises(SourceError) as error:
        site.build_in_dagster()
    last_event = instance.all_logs(instance.get_runs()[0].run_id)[-1].dagster_event
    assert (last_event.is_run_failure, last_event.message) == (True, str(error.value))
    assert last_event.message.startswith(str(short))
    assert materialized_blocks(instance) == [BLOCKS[0], BLOCKS[2]]


@pytest.mark.long
def test_materializing_asset_by_asset_does_what_build_does(site, instance, server):
    materialize(site, instance, "scenes")
    materialize(site, instance, "tiles", partition_key=BLOCKS[1])
    assert set(site.ledger()) == {tile_at(20, zoom=zoom) for zoom in range(6, 11)}
    for early in ("overviews", "release"):
        with pytest.raises(BuildError, match="pending"):
            materialize(site, instance, early)
    assert site.status().watermark is None

    for block in BLOCKS:
        materialize(site, instance, "tiles", partition_key=block)
    materialize(site, instance, "overviews")
    materialize(site, instance, "release")
    assert site.status().behind is None
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_users_assets_load_one_block_or_the_overviews(site, instance):
    site.build_in_dagster()
    blocks = dg.DynamicPartitionsDefinition(name=f"{LAYER}_blocks")
    seen = {}

    @dg.asset(ins={"tiles": dg.AssetIn(TILES)}, partitions_def=blocks)
    def per_block(tiles: geo_assets.TileSet) -> None:
        seen["block"] = {one.tile: one.read() for one in tiles}

    @dg.asset(ins={"tiles": dg.AssetIn([LAYER, "overviews"])})
    def from_overviews(tiles: geo_assets.TileSet) -> None:
        seen["overviews"] = {one.tile: one.rgba() for one in tiles}

    materialize(site, instance, per_block.key, per_block, partition_key=BLOCKS[1])
    materialize(site, instance, from_overviews.key, from_overviews)

    block = [tile_at(20, zoom=zoom) for zoom in range(6, 11)]
    assert seen["block"] == {tile: site.published()[f"{tile}.png"] for tile in block}
    assert set(seen["overviews"]) == {tile_at(zoom=4), tile_at(zoom=5)}
    assert all(np.array_equal(rgba, site.picture(t)) for t, rgba in seen["overviews"].items())


@pytest.mark.long
def test_the_example_with_its_own_resources_runs(site, bucket, instance, monkeypatch):
    bucket.put("scenes/a.tif", site.deliver("snow.tif", flat((255,) * 3, 256, 256)).read_bytes())
    monkeypatch.setenv("MAPS_DATABASE", site.url)
    monkeypatch.setenv("MAPS_BUCKET", bucket.name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.endpoint)
    monkeypatch.chdir(site.scenes)  # Where there is no project file.
    example = runpy.run_path(Path(__file__).parents[3] / "examples/own_definitions.py")
    defs = example["defs"]
    dg.Definitions.validate_loadable(defs)

    geo_assets.build(example["project"])
    dg.materialize(
        defs.assets, selection="coverage_report", resources=defs.resources, instance=instance
    )
    report = json.load(bucket.client.get_object(Bucket=bucket.name, Key="coverage.json")["Body"])
    assert report == {
        "partial": [str(tile_at(zoom=8)), str(tile_at(zoom=9))],
        "white": [str(tile_at())],
    }
