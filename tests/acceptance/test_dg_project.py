"""The guide for a Dagster deployment, followed with the real `dg`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import blocks
from tests.support.scenes import RED, flat, placed, tile_at, write_scene

GUIDE = "guides/dagster-project.md"
PYPROJECT = """
[project]
name = "platform-team"
version = "1"

[tool.dg]
directory_type = "project"

[tool.dg.project]
root_module = "team"
"""
DEFINITIONS = """
from pathlib import Path
import dagster as dg

@dg.definitions
def defs():
    own = dg.Definitions(resources={"postgis": "the team's own"})
    return dg.Definitions.merge(dg.load_from_defs_folder(path_within_project=Path(__file__)), own)
"""


@pytest.fixture
def shell(tmp_path):
    """Create an empty dg project, and return a function that runs a command line in it."""
    (tmp_path / "src/team/defs").mkdir(parents=True)
    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    for name in ("__init__.py", "defs/__init__.py"):
        (tmp_path / "src/team" / name).touch()
    (tmp_path / "src/team/definitions.py").write_text(DEFINITIONS)
    (tmp_path / "user.toml").write_text("[cli.telemetry]\nenabled = false\n")
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(tmp_path / "src"),
        "DAGSTER_HOME": str(tmp_path),
        "DG_CLI_CONFIG": str(tmp_path / "user.toml"),
        "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
    }

    def run(line):
        done = subprocess.run(
            ["sh", "-c", line], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.long
def test_a_new_dg_project_builds_a_layer_from_its_defs_yaml(shell, tmp_path):
    folder = tmp_path / "src/team/defs/maps"
    write_scene(tmp_path / "ortho/a.tif", flat(RED), transform=placed(20, 20))
    assert "geo_assets.ProjectComponent" in shell("dg list components --json")
    scaffold, build = blocks(GUIDE, "sh")[1:3]
    for line in scaffold.splitlines():
        shell(
            line.replace("team_name", "team").replace(
                "/data/ortho", shlex.quote(str(tmp_path / "ortho"))
            )
        )
    assert "key_prefix: maps" in (folder / "defs.yaml").read_text()
    (folder / "defs.yaml").write_text(blocks(GUIDE, "yaml")[0])
    for line in build.splitlines():
        shell(line)
    assert (folder / f"tiles/ortho/{tile_at()}.png").exists()

    subclass, alerts = blocks(GUIDE, "python")
    (tmp_path / "src/team/basemaps.py").write_text(subclass)
    (tmp_path / "src/team/defs/alerts.py").write_text(alerts)
    yaml = (folder / "defs.yaml").read_text()
    (folder / "defs.yaml").write_text(
        yaml.replace("geo_assets.ProjectComponent", "team.basemaps.Basemaps")
    )
    listed = json.loads(shell("dg list defs --json"))
    dependencies = {asset["asset_key"]: asset["dependency_keys"] for asset in listed["assets"]}
    assert dependencies["basemaps/ortho_release"] == ["basemaps/ortho_overviews"]
    assert "tile_alerts" in {sensor["name"] for sensor in listed["sensors"]}
    shell("dg launch --job maps_ortho_build")
