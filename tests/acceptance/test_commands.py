"""The command, as a user or a script runs it."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.scenes import BLUE, RED, flat, public_data, tile_at
from tests.support.site import COMMAND, LAYER, command, command_json

ROOT = Path(__file__).parents[2]


def test_the_main_job_runs_in_an_empty_folder_and_then_builds_nothing(tmp_path):
    source = public_data("landsat7_quadrants")
    done = command(tmp_path, "build", source, "--json")
    assert "Building" not in done.stderr  # No progress bar, since there is no terminal.
    first = json.loads(done.stdout)["layers"][source.name]
    files = list(tmp_path.glob(f"tiles/{source.name}/*/*/*.png"))
    assert first == {
        "revision": 1,
        "release": 1,
        "held": False,
        "built": 22,
        "restored": 0,
        "removed": 0,
        "tiles": len(files),
        "foreign": 0,
        "audit_head": command_json(tmp_path, "audit")["head"],
        "measured": {},
        "features": None,
        "newest_release": 1,
        "set_aside": None,
        "unused": [],
        "periods": None,
        "mosaic": None,
        "staged": None,
        "unredacted": False,
    }
    assert command_json(tmp_path, "build", source)["layers"][source.name] == {**first, "built": 0}


@pytest.mark.long
def test_the_demo_can_be_run_again(tmp_path):
    tour = command_json(tmp_path, "demo")
    assert (tmp_path / f"geo-assets-demo/tiles/landscape/{tour['tile']}.png").exists()
    assert "Release 4" in command(tmp_path, "demo").stdout


def test_the_demo_does_not_write_over_a_project(site):
    assert "would write over it" in command(site.folder, "demo", ".", status=2).stderr


@pytest.mark.long
def test_a_week_of_reports(site):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1_600_000_000)
    assert "never been built" in site.ask("status", "--check", status=1)
    assert "built 7" in site.ask("build")
    status = site.ask_json("status", "--check")["layers"][LAYER]
    expected = {"revision": 1, "release": 1, "pending": 0, "tiles": 7, "fresh": True}
    assert status.items() >= {**expected, "watermark": "2020-09-13T12:26:40Z"}.items()

    site.configure(max_age="7d")
    assert not site.ask_json("status", "--check", status=1)["layers"][LAYER]["fresh"]

    site.deliver("b.tif", flat(BLUE), 300, 20)
    plan = site.ask_json("plan")["layers"][LAYER]
    assert plan.items() >= {"added": ["b.tif"], "changed": [], "withdrawn": []}.items()
    assert site.ask_json("build")["layers"][LAYER]["built"] == plan["to_build"] == 7
    site.ask("status", "--check")


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["build"], 1, "holds no scenes"),
        (["build", "--layer", "nope"], 2, "Choose from: map"),
        (["init", "missing"], 1, "cannot be read"),
        (["init", "scenes", "--layer", "../x"], 2, "cannot name a layer"),
        (["db", "start"], 2, "external database"),
    ],
)
def test_a_failure_is_a_message_and_an_exit_status(site, monkeypatch, arguments, status, message):
    monkeypatch.chdir(site.folder)
    done = command(site.folder, *arguments, status=status)
    assert (done.stdout, message in done.stderr) == ("", True)
    assert message in site.ask_json(*arguments, status=status)["error"]


def test_without_a_project_the_remedy_is_init(tmp_path):
    assert "geo-assets init" in command(tmp_path, "build", status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_a_scenes_name_stays_text(site):
    name = "[bold]'; DROP TABLE tile; --\x1b[2J.tif"
    site.deliver(name, flat(RED))
    assert command_json(site.folder, "plan")["layers"][LAYER]["added"] == [name]
    assert name.replace("\x1b", r"\x1b") in command(site.folder, "plan").stdout
    site.build()
    assert tile_at() in site.tiles()


def test_an_idle_build_and_status_import_neither_dagster_nor_gdal(site):
    site.deliver("a.tif", flat(RED))
    site.build()
    for name in ("build", "status"):
        imports = command(site.folder, name, PYTHONPROFILEIMPORTTIME="1").stderr
        modules = {line.split("|")[-1].strip() for line in imports.splitlines()}
        assert modules & {"psycopg", "dagster", "rasterio", "numpy"} == {"psycopg"}


@pytest.mark.long
def test_a_progress_bar_appears_on_a_terminal(site):
    site.deliver("a.tif", flat(RED, 3000, 2000))
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen([*COMMAND, "build"], cwd=site.folder, stderr=terminal, env=environment):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    assert f"Building {LAYER}".encode() in shown


@pytest.mark.long
@pytest.mark.parametrize("has_project", [True, False])
def test_dagster_loads_the_workspace(site, tmp_path, has_project):
    validate = [sys.executable, "-m", "dagster", "definitions", "validate"]
    folder = site.folder if has_project else tmp_path
    done = command(folder, "-w", ROOT / "workspace.yaml", program=validate)
    assert "All code locations passed validation" in done.stdout + done.stderr
