"""Staged releases, and the decisions about them."""

import json
import time
from datetime import UTC, datetime

import pytest

import geo_assets
from geo_assets import GeoAssetsError
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER


@pytest.fixture
def reviewed(site, monkeypatch):
    """Release 1 is red, approved and served."""
    monkeypatch.setenv("GEO_ASSETS_ACTOR", "quality desk")
    site.configure(approval=True, zoom=[9, 10])
    site.deliver("a.tif", flat(RED), mtime=time.time() - 3600)
    site.build()
    geo_assets.approve(site.project, LAYER, reason="First <look>")
    return site


def stage(site, colour):
    site.deliver("a.tif", flat(colour))
    return site.build()


def published(site):
    return tuple(site.picture(tile_at())[50, 50, :3])


def decisions(site):
    return [(d["action"], d["release"]) for d in site.ask_json("history", LAYER)["decisions"]]


def test_a_first_release_is_neither_served_nor_a_failure(site):
    site.configure(approval=True)
    result = stage(site, RED)
    assert (result.release, result.staged) == (None, 1)
    assert not site.target.exists()
    assert "approve map --release 1" in site.ask("status", "--check")
    assert "nothing to build; release 1 is staged" in site.ask("build")
    assert "none has been approved" in site.ask("explain", LAYER, tile_at(), status=1)
    assert site.verify().intact


def test_an_approval_names_a_release_and_a_later_delivery_stays_staged(reviewed):
    assert stage(reviewed, GREEN).staged == 2
    assert (stage(reviewed, BLUE).staged, published(reviewed)) == (3, RED)
    answer = reviewed.ask_json("approve", LAYER, "--release", 2)
    assert (answer["release"], answer["staged"], published(reviewed)) == (2, 3, GREEN)
    reviewed.ask("approve", LAYER, "--release", 2)
    reviewed.ask("gc", "--keep", 1)
    reviewed.ask("approve", LAYER)
    assert published(reviewed) == BLUE
    assert "No release of map awaits" in reviewed.ask("approve", LAYER, status=1)
    assert decisions(reviewed) == [("approve", 1), ("approve", 2), ("approve", 3)]


def test_nothing_but_an_approval_serves_a_staged_or_rejected_release(reviewed):
    stage(reviewed, GREEN)
    assert "not been approved" in reviewed.ask("rollback", LAYER, "--to", 2, status=1)
    reviewed.ask("rollback", LAYER, "--to", 1)
    reviewed.ask("rollback", LAYER, "--resume")
    assert "needs a reason" in reviewed.ask("reject", LAYER, "--reason", " ", status=2)
    assert "Release 2 is rejected" in reviewed.ask("reject", LAYER, "--reason", "Clouds")
    assert "was rejected" in reviewed.ask("approve", LAYER, "--release", 2, status=1)
    reviewed.configure(approval=False)
    assert (reviewed.build().staged, published(reviewed)) == (None, RED)
    reviewed.ask("approve", LAYER, "--allow-rejected")
    assert published(reviewed) == GREEN


def test_removing_the_setting_lets_a_staged_release_out(reviewed):
    stage(reviewed, GREEN)
    reviewed.configure(approval=False)
    assert reviewed.status().behind
    assert (reviewed.build().release, published(reviewed)) == (2, GREEN)


def test_max_age_is_judged_by_what_is_served(reviewed):
    reviewed.configure(max_age="30m")
    stage(reviewed, GREEN)
    status = reviewed.status()
    assert (status.fresh, status.age_seconds // 60) == (False, 60)
    reviewed.ask("approve", LAYER)
    assert reviewed.status().fresh


def test_decisions_survive_recover_and_show_in_explain_and_the_exports(reviewed, server):
    then = datetime.now(UTC)
    stage(reviewed, GREEN)
    reviewed.ask("approve", LAYER)
    reviewed.ask("rollback", LAYER, "--to", 1, "--reason", "Wrong colour")
    stage(reviewed, BLUE)
    before = reviewed.ask_json("history", LAYER)
    with server.database() as reviewed.url:
        reviewed.configure()
        reviewed.ask("recover")
        assert reviewed.ask_json("history", LAYER) == before
        assert geo_assets.audit(reviewed.project).intact
        first, second, _ = geo_assets.history(reviewed.project, LAYER).decisions
        answer = reviewed.explain(tile_at(), as_of=then)
        assert answer.approved_by == "quality desk"
        assert (answer.served_from, answer.served_until) == (first.at, second.at)
        assert reviewed.explain(tile_at()).served_until is None
        assert "quality desk rolled back to release 1: Wrong colour" in reviewed.ask(
            "history", LAYER
        )
        assert "First &lt;look&gt;" in reviewed.ask("lineage", "export", LAYER)
        events = reviewed.ask("lineage", "export", LAYER, "--format", "openlineage")
        recorded = json.loads(events)[-1]["run"]["facets"]["geoAssets_step"]["parameters"]
        assert [each["action"] for each in recorded["decisions"]] == [
            "approve",
            "approve",
            "rollback",
        ]


def test_a_layers_release_stands_for_its_periods_as_they_were(site):
    site.configure(approval=True, period="month", acquired="%Y%m%d", zoom=[9, 10])
    site.deliver("20260510.tif", flat(RED))
    site.deliver("20260610.tif", flat(RED))
    assert site.build().staged == 1
    site.deliver("20260710.tif", flat(RED))
    site.build()
    site.ask("approve", LAYER, "--release", 1)
    assert sorted(path.name for path in site.target.glob("2026*")) == ["2026-05", "2026-06"]
    assert site.status().periods["2026-07"].staged == 1
    site.ask("approve", LAYER, "--period", "2026-07")
    assert json.loads((site.target / "tiles.json").read_text())["periods"][-1] == "2026-07"
    assert (site.status().staged, site.status().behind) == (None, None)


def test_a_dagster_job_approves_the_release_that_it_names(reviewed):
    stage(reviewed, GREEN)
    stage(reviewed, BLUE)
    job = geo_assets.project_definitions(reviewed.project).resolve_job_def("map_approve")
    config = {"release": 2, "actor": "night shift"}
    assert job.execute_in_process({"ops": {"map_approve_release": {"config": config}}}).success
    assert published(reviewed) == GREEN
    assert geo_assets.history(reviewed.project, LAYER).decisions[-1].actor == "night shift"
    with pytest.raises(GeoAssetsError, match="does not await"):
        job.execute_in_process({"ops": {"map_approve_release": {"config": {"release": 1}}}})


def test_a_rejection_does_not_bring_back_an_older_release(reviewed):
    stage(reviewed, GREEN)
    stage(reviewed, BLUE)
    reviewed.ask("reject", LAYER, "--reason", "Clouds")
    assert "release 3 was rejected" in reviewed.ask("status")
    reviewed.ask("approve", LAYER, "--release", 2)
    assert published(reviewed) == GREEN


def test_reports_do_not_call_a_staged_period_served(site):
    site.configure(approval=True, period="month", acquired="%Y%m%d", zoom=[10, 10])
    site.deliver("20260510.tif", flat(RED))
    assert "2026-05: built 1, removed 0; release 1 is staged." in site.ask("build")
    assert not geo_assets.history(site.project, LAYER).releases[0].served
    early = ["--period", "2026-05", "--as-of", "2020-01-01"]
    assert "None has been approved" in site.ask("explain", LAYER, "10/0/0", *early, status=1)
    assert "Release 1 is still" not in site.ask("reject", LAYER, "--reason", "Clouds")
    assert "2026-05 was rejected" in site.ask("status")
