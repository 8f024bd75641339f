"""The package, installed as users install it, runs the main job away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.scenes import RED, flat, write_scene
from tests.support.site import command_json

ROOT = Path(__file__).parents[2]


def run(*arguments, folder):
    return subprocess.run(arguments, cwd=folder, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as it would be committed, so that an ignored file is missed."""
    copy = tmp_path / "repository"
    shutil.copytree(
        ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "*.so")
    )
    shutil.copy(ROOT / ".gitignore", copy)
    run("git", "init", "--quiet", folder=copy)
    run("git", "add", ".", folder=copy)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run("git", *identity, "commit", "--quiet", "--no-gpg-sign", "-m", "Test", folder=copy)
    return copy


@pytest.mark.long
@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_an_installed_package_runs_the_main_job(tmp_path, repository, way, monkeypatch):
    (tools := tmp_path / "tools").mkdir()  # The path has what git needs, and no compiler.
    for name in filter(shutil.which, ("git", "basename", "sed", "uname", "grep", "wc", "gettext")):
        (tools / name).symlink_to(shutil.which(name))
    path = os.environ["PATH"]
    monkeypatch.setenv("PATH", str(tools))
    uv, package = find_uv_bin(), f"git+{repository.as_uri()}"
    if way != "git":
        run(uv, "build", f"--{way}", "--quiet", "--python", sys.executable, folder=repository)
        (package,) = repository.glob("dist/geo_assets*")
    run(uv, "venv", "--quiet", "--python", sys.executable, "environment", folder=tmp_path)
    options = ["--quiet", "--python", "environment", "--constraints", ROOT / "requirements.txt"]
    run(uv, "pip", "install", *options, package, folder=tmp_path)
    shutil.rmtree(repository)
    monkeypatch.setenv("PATH", path)

    write_scene(tmp_path / "work/scenes/a.tif", flat(RED))
    program = [tmp_path / "environment/bin/geo-assets"]
    result = command_json(tmp_path / "work", "build", "scenes", program=program, PYTHONPATH="")
    assert result["layers"]["scenes"]["tiles"] == 1
    assert len(list(tmp_path.glob("work/tiles/scenes/*/*/*.png"))) == 1
