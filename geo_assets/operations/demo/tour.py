"""The steps of `geo-assets demo`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from geo_assets.core.errors import ProjectError
from geo_assets.core.files import locked
from geo_assets.core.grid import Tile
from geo_assets.lineage.explain import TileSource
from geo_assets.operations.build import LayerBuild, build
from geo_assets.operations.demo.landscape import SHEETS, sheet_name, write_sheet
from geo_assets.operations.provenance import explain
from geo_assets.project import LayerSettings, Project, load_project
from geo_assets.project.model import Choice
from geo_assets.project.reading import FILE_NAME
from geo_assets.project.settings import STATE_FOLDER
from geo_assets.project.writing import layer_text, save
from geo_assets.sql.database import Database

LAYER = "landscape"

_SETTINGS = LayerSettings(source="scenes", zoom=[11, 15], block_zoom=12, publish=[f"tiles/{LAYER}"])
_CLOUDY = (0, 0)
_EXPLAINED = Tile(15, 17625, 11450)
"""It lies across the corner where the corrected sheet meets three others."""


@dataclass(frozen=True, slots=True)
class Tour:
    folder: Path
    first: LayerBuild
    corrected: str
    second: LayerBuild
    tile: str
    sources: list[TileSource]


def demo_project(folder: Path) -> Project:
    """The demo's project, made with its scenes if it is not there, but not built."""
    folder = folder.resolve()
    with locked(folder / STATE_FOLDER / "project.lock"):
        is_new = not (folder / FILE_NAME).exists()
        project = _claim(folder)
        if is_new:
            _write_scenes(folder / _SETTINGS.source)
    return project


def run_demo(folder: Path, say: Callable[[str], None]) -> Tour:
    """Make scenes, build them, correct one, build again, and look up a tile's sources."""
    folder = folder.resolve()
    project, scenes = _claim(folder), folder / _SETTINGS.source
    say(f"1. Writing {SHEETS**2} sample scenes to {scenes}")
    _write_scenes(scenes)

    with Database.of(project).connect():
        say("2. Building them")
        first = build(project, LAYER)[LAYER]
        say(f"   Release {first.release}: built {first.built} of {first.tiles} tiles")
        say(f"3. Correcting {sheet_name(*_CLOUDY)}, which had a cloud, and building again")
        write_sheet(scenes, *_CLOUDY)
        second = build(project, LAYER)[LAYER]
        say(f"   Release {second.release}: built {second.built} of {second.tiles} tiles")
        say(f"4. Asking what tile {_EXPLAINED} was made from")
        sources = explain(project, LAYER, _EXPLAINED).sources
    return Tour(folder, first, sheet_name(*_CLOUDY), second, str(_EXPLAINED), sources)


def _write_scenes(folder: Path) -> None:
    for sheet in product(range(SHEETS), repeat=2):
        write_sheet(folder, *sheet, cloudy=sheet == _CLOUDY)


def _claim(folder: Path) -> Project:
    """The demo may run again in its own folder, but overwrites nobody else's files."""
    marker, file = folder / STATE_FOLDER / "demo", folder / FILE_NAME
    ours = [file, folder / _SETTINGS.source, folder / _SETTINGS.publish[0]]
    if not marker.exists() and (taken := [path for path in ours if path.exists()]):
        raise ProjectError(
            f"{taken[0]} exists, and the demo would write over it.\n"
            "Name a new folder: geo-assets demo FOLDER"
        )
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()
    if not file.exists():
        given = _SETTINGS.model_dump(exclude_unset=True)
        save(file, layer_text(LAYER, [Choice(*setting) for setting in given.items()]) + "\n")
    return load_project(file)
