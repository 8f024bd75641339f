"""Where benchmarks work, and the inputs and programs that they share."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import rasterio

from geo_assets.sql.embedded.install import install
from geo_assets.sql.embedded.programs import programs_folder

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "benchmarks/.work"
GEO_ASSETS = [sys.executable, "-m", "geo_assets"]
SHARED = ROOT.parent / "shared"

_SCENE_MAKER = SHARED / "bench/make_scenes.py"


def prepare(work: Path) -> Path:
    """The one-time download of PostgreSQL is the only thing left out of our times."""
    work.mkdir(parents=True, exist_ok=True)
    os.environ.pop("GEO_ASSETS_DATABASE_URL", None)
    os.environ.pop("GEO_ASSETS_PROJECT", None)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed program is compiled once.
    programs_folder()
    return work.resolve()


def standard_scenes(work: Path, side: int = 5, size: int = 4096) -> Path:
    scenes = work / f"scenes-{side}-{size}"
    if not scenes.exists():
        if not _SCENE_MAKER.exists():
            sys.exit(f"{_SCENE_MAKER} is missing.\nGive scenes of your own with --scenes.")
        draft, options = emptied(work / "scenes.part"), [f"--grid={side}", f"--size={size}"]
        subprocess.run([sys.executable, _SCENE_MAKER, draft, *options], check=True)
        draft.rename(scenes)
    return scenes


def linked(scenes: Path, project: Path) -> Path:
    """Gives the project a folder `scenes` of links, which `correct` may replace."""
    (project / "scenes").mkdir()
    for scene in scenes.resolve().glob("*.tif"):
        (project / "scenes" / scene.name).symlink_to(scene)
    return project


def correct(path: Path) -> None:
    """Deliver the scene again, mirrored."""
    with rasterio.open(path) as scene:
        profile, pixels = scene.profile, scene.read()
    path.unlink()
    with rasterio.open(path, "w", predictor=2, **profile) as scene:
        scene.write(pixels[..., ::-1])


def peer(work: Path, program: str, package: str = "libgdal-core 3.13.*", *extras: str) -> Path:
    """Return a program of a package from conda-forge, and install it if that is needed."""
    prefix = work / package.split()[0]
    if not (prefix / "bin" / program).exists():
        install([package, *extras], prefix)
    return prefix / "bin" / program


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def geo_assets(folder: Path, *arguments: str) -> str:
    done = subprocess.run([*GEO_ASSETS, *arguments], cwd=folder, check=True, stdout=subprocess.PIPE)
    return done.stdout.decode()
