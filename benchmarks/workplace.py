"""Where benchmarks work, and the inputs and programs that they share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from geo_assets.resources.embedded.install import install
from geo_assets.resources.embedded.programs import programs_folder

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "benchmarks/.work"
GEO_ASSETS = [sys.executable, "-m", "geo_assets"]

_SCENE_MAKER = ROOT.parent / "shared/bench/make_scenes.py"


def prepare(work: Path) -> Path:
    """The one-time download of PostgreSQL is the only thing left out of our times."""
    work.mkdir(parents=True, exist_ok=True)
    os.environ.pop("GEO_ASSETS_DATABASE_URL", None)
    os.environ.pop("GEO_ASSETS_PROJECT", None)
    programs_folder()
    return work.resolve()


def standard_scenes(work: Path) -> Path:
    scenes = work / "scenes"
    if not scenes.exists():
        if not _SCENE_MAKER.exists():
            sys.exit(f"{_SCENE_MAKER} is missing.\nGive scenes of your own with --scenes.")
        subprocess.run([sys.executable, _SCENE_MAKER, work / "scenes.part"], check=True)
        (work / "scenes.part").rename(scenes)
    return scenes


def peer(work: Path, program: str, package: str = "libgdal-core 3.13.*") -> Path:
    """From conda-forge."""
    prefix = work / package.split()[0]
    if not (prefix / "bin" / program).exists():
        install([package], prefix)
    return prefix / "bin" / program


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def geo_assets(folder: Path, *arguments: str) -> str:
    done = subprocess.run([*GEO_ASSETS, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode()
