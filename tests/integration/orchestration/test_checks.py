"""After one poll, the checks say what `geo-assets status --check` says."""

from contextlib import suppress

import dagster as dg
import pytest

import geo_assets
from geo_assets.core.errors import BuildError, GeoAssetsError
from geo_assets.orchestration.sensors import runs
from tests.support.scenes import BLUE, RED, flat, texture
from tests.support.site import LAYER, cut_short

ERROR, WARN = dg.AssetCheckSeverity.ERROR, dg.AssetCheckSeverity.WARN


@pytest.fixture(autouse=True)
def released(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.build()


def complete_after_poll(site, daemon):
    """Return the check's result, and make sure that the command agrees with it."""
    with suppress(BuildError):
        daemon.tick("source")
    evaluation = daemon.evaluation("complete")
    site.ask("status", "--check", status=0 if evaluation.passed else 1)
    daemon.tick("watermark")
    assert daemon.evaluation("complete") == evaluation
    return evaluation


def test_a_delivery_and_a_rollback_are_warnings(site, daemon):
    assert complete_after_poll(site, daemon).passed
    site.deliver("a.tif", flat(BLUE), 20, 20)
    behind = complete_after_poll(site, daemon)
    assert (behind.passed, behind.severity) == (False, WARN)
    site.build()
    assert complete_after_poll(site, daemon).passed
    site.ask("rollback", LAYER, "--to", 1)
    assert "rolled back to release 1" in complete_after_poll(site, daemon).description
    site.ask("rollback", LAYER, "--resume")
    assert complete_after_poll(site, daemon).passed


def test_a_source_that_cannot_be_listed_is_an_error_until_it_is_back(site, daemon):
    away = site.scenes.rename(site.folder / "away")
    failed = complete_after_poll(site, daemon)
    assert (failed.passed, failed.severity) == (False, ERROR)
    assert failed.description.startswith(str(site.scenes))
    away.rename(site.scenes)
    assert complete_after_poll(site, daemon).passed
    assert site.sql("SELECT failing FROM layer_health") == [(False,)]


@pytest.mark.long
@pytest.mark.parametrize("stage", ["ingestion", "rendering"])
def test_a_damaged_scene_is_an_error_that_starts_with_its_name(
    site, daemon, no_delays, monkeypatch, stage
):
    monkeypatch.setattr(runs, "MAX_ATTEMPTS", 1)
    cut_short(damaged := site.deliver("b.tif", texture(1, 200, 200), 300, 20))
    if stage == "ingestion":
        damaged.write_text("This is no raster.")
    assert daemon.run("source") == [False]
    if stage == "ingestion":
        with pytest.raises(dg.DagsterError, match=f"^{damaged}(?s:.*)gave up"):
            daemon.tick("source")
    failed = complete_after_poll(site, daemon)
    assert (failed.passed, failed.severity) == (False, ERROR)
    assert failed.description.startswith(str(damaged))


@pytest.mark.long
def test_a_check_that_is_run_by_itself_lists_the_source(site, daemon):
    site.deliver("a.tif", flat(BLUE), 20, 20)
    key = dg.AssetCheckKey(dg.AssetKey([LAYER, "release"]), "complete")
    job = daemon.job("watermark").get_subset(asset_selection=set(), asset_check_selection={key})
    job.execute_in_process(instance=daemon.instance)
    assert daemon.check("complete") == "FAILED"


@pytest.mark.long
def test_a_failed_ingestion_is_an_error_although_the_layer_is_not_polled(site, daemon):
    site.configure(schedule="0 6 * * *")
    daemon.defs = geo_assets.project_definitions(site.project, workers=1)
    (damaged := site.scenes / "b.tif").write_text("This is no raster.")
    with pytest.raises(GeoAssetsError):
        daemon.ingest()
    daemon.tick("watermark")
    failed = daemon.evaluation("complete")
    assert (failed.passed, failed.severity) == (False, ERROR)
    assert failed.description.startswith(str(damaged))
    damaged.unlink()
    site.build()
    daemon.tick("watermark")
    assert daemon.evaluation("complete").passed


def test_an_invalid_project_file_is_an_error_until_it_is_corrected(site, daemon):
    site.configure(zooom=3)
    with pytest.raises(BuildError, match="zooom"):
        daemon.tick("watermark")
    failed = daemon.evaluation("complete")
    assert (failed.passed, failed.severity, "zooom" in failed.description) == (False, ERROR, True)
    del site.settings["zooom"]
    site.configure(max_age="1s")
    daemon.tick("watermark")
    assert daemon.evaluation("complete").passed
    site.sql("UPDATE source_watermark SET watermark = '2020-01-02 03:04:05Z'")
    daemon.tick("watermark")
    assert "2020-01-02 03:04:05 UTC, is older" in daemon.evaluation("fresh").description
