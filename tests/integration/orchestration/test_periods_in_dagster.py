"""Periods need no definitions of their own: they are in the names of the partitions."""

import dagster as dg
import pytest

from geo_assets.orchestration.sensors import runs
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.site import LAYER, cut_short

BLOCK = tile_at(zoom=6)


@pytest.fixture(autouse=True)
def monthly(site):
    site.configure(period="month", acquired="%Y%m%d")
    site.deliver("20260510.tif", flat(RED), 20, 20)


def releases(site):
    return {name: period.release for name, period in site.status().periods.items()}


def test_a_new_period_appears_unattended(site, daemon):
    assert daemon.run_all() == [[True], [], []]
    site.deliver("20260610.tif", flat(GREEN), 20, 20)
    assert daemon.run_all() == [[True], [], []]
    assert releases(site) == {"2026-05": 1, "2026-06": 1}
    partitions = daemon.instance.get_dynamic_partitions(f"{LAYER}_blocks")
    assert list(partitions) == [f"2026-05/{BLOCK}", f"2026-06/{BLOCK}"]
    assert (daemon.run_all(), daemon.check("complete")) == ([[], [], []], "SUCCEEDED")


@pytest.mark.long
def test_one_period_is_backfilled_and_released_while_another_waits(site, daemon):
    site.deliver("20260610.tif", flat(GREEN), 20, 20)
    daemon.ingest()
    daemon.job("blocks").execute_in_process(
        instance=daemon.instance, partition_key=f"2026-06/{BLOCK}"
    )
    daemon.run("watermark")
    assert (releases(site), site.status().watermark) == ({"2026-05": None, "2026-06": 1}, None)
    assert daemon.run_all() == [[], [True], [True]]
    assert (releases(site), site.status().behind) == ({"2026-05": 1, "2026-06": 1}, None)
    tiles = dg.AssetKey([LAYER, "tiles"])
    assert len(daemon.instance.get_materialized_partitions(tiles)) == 2


@pytest.mark.long
def test_a_period_that_keeps_failing_holds_up_no_other(site, daemon, no_delays, monkeypatch):
    monkeypatch.setattr(runs, "MAX_ATTEMPTS", 2)
    cut_short(site.deliver("20260520.tif", texture(1, 200, 200), 20, 20))
    site.deliver("20260610.tif", flat(BLUE), 20, 20)
    for _ in range(2):
        daemon.run_all()
    assert releases(site) == {"2026-05": None, "2026-06": 1}
    assert (site.target / f"2026-06/{tile_at()}.png").exists()
    assert "20260520.tif" in daemon.evaluation("complete").description
