"""What `build` does and says with several layers, several attempts or a rollback."""

import re
from pathlib import Path

import pytest

from geo_assets.core.errors import SceneChanged
from geo_assets.engine import writer
from geo_assets.operations import build, status
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER, Site

ONE_ZOOM = {"zoom": [10, 10], "block_zoom": 10}
BUILDS = [Site.build, pytest.param(Site.build_in_dagster, marks=pytest.mark.long)]


@pytest.fixture
def site(site):
    site.configure(**ONE_ZOOM)
    site.deliver("a.tif", flat(RED), 20, 20)
    return site


def interrupt_commits(monkeypatch, should_interrupt):
    """Raise SceneChanged in the place of each commit, counted from 1, that the function picks."""
    commit, calls = writer.commit_batch, []

    def interrupted(*arguments):
        calls.append(None)
        if should_interrupt(len(calls)):
            raise SceneChanged("The link has expired.")
        return commit(*arguments)

    monkeypatch.setattr(writer, "commit_batch", interrupted)
    return calls


@pytest.mark.long
def test_an_unexpected_error_stops_only_its_layer_and_its_traceback_is_saved(site, monkeypatch):
    site.other_layers = {
        name: {"source": "scenes", "publish": [name], **ONE_ZOOM} for name in ("sql", "good")
    }
    site.configure()
    why_behind, commit = build.why_behind, writer.commit_batch

    def fail_in_the_database(connection, layer):
        if layer.name == "sql":
            connection.execute("SELECT 1 / 0")
        return why_behind(connection, layer)

    def fail_in_a_run(work, *arguments):
        if work.batch.revision.layer == LAYER:
            raise ValueError("bad https://example.org/a.tif?sig=" + "SECRET")
        return commit(work, *arguments)

    monkeypatch.setattr(build, "why_behind", fail_in_the_database)
    monkeypatch.setattr(writer, "commit_batch", fail_in_a_run)
    output = site.ask("build", "--workers", 1, status=1)
    assert (site.folder / f"good/{tile_at()}.png").exists()
    assert re.search(r"(?s)map.*ValueError: bad.*sql.*division by zero.*Up to date: good", output)
    saved = [Path(path).read_text() for path in re.findall(r"traceback is in (\S+)\.", output)]
    assert ["fail_in_a_run" in saved[0], "fail_in_the_database" in saved[1]] == [True, True]
    assert "Traceback" not in output
    assert "sig=SECRET" not in output + saved[0]

    monkeypatch.setattr(status, "why_behind", lambda *_: 1 / 0)
    assert "ZeroDivisionError" in site.ask_json("status", status=1)["error"]


@pytest.mark.long
@pytest.mark.parametrize("build_site", BUILDS)
def test_attempts_that_commit_go_on_and_each_of_their_tiles_counts_once(
    site, monkeypatch, build_site
):
    for block in range(1, 5):  # Each has one tile.
        site.deliver(f"{block}.tif", flat(GREEN), 2048 * block + 20, 20)

    def every_second_commit(number):
        if number == 4:  # The first tile is built by now, and must be built again.
            site.deliver("a.tif", flat(BLUE), 20, 20)
        return number % 2 == 0

    calls = interrupt_commits(monkeypatch, every_second_commit)
    result = build_site(site)
    assert len(calls) == 11
    assert result.built == len(site.files()) == 5


@pytest.mark.parametrize("build_site", BUILDS)
def test_a_build_gives_up_after_three_attempts_that_commit_nothing(site, monkeypatch, build_site):
    calls = interrupt_commits(monkeypatch, lambda _: True)
    with pytest.raises(SceneChanged):
        build_site(site)
    assert len(calls) == 3


@pytest.mark.long
def test_under_a_rollback_plan_and_build_name_the_new_release_and_the_served_one(site):
    site.build(workers=1)
    site.ask("rollback", LAYER, "--to", 1)
    site.deliver("a.tif", flat(BLUE), 20, 20)
    assert "newest release is 2, but release 1 is still served" in site.ask("plan")
    planned = site.ask_json("plan")["layers"][LAYER]
    assert "release 2 is ready but not served; the served release 1" in site.ask(
        "build", "--workers", 1
    )
    for report in (planned, site.ask_json("build")["layers"][LAYER]):
        assert (report["release"], report["held"], report["newest_release"]) == (1, True, 2)


@pytest.mark.long
def test_a_layer_is_built_by_its_name_unless_that_is_another_layers_source(site, monkeypatch):
    site.other_layers = {"scenes": {"source": "nowhere"}}
    site.configure()
    monkeypatch.chdir(site.folder)
    (site.folder / LAYER).mkdir()  # A path that is no layer's source does not count.
    for name in (LAYER, "scenes"):
        assert list(site.ask_json("build", name, "--workers", 1)["layers"]) == [LAYER]
    assert "nowhere" in site.ask("build", "scenes", "--layer", "scenes", status=1)
