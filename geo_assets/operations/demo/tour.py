"""Create the demo's project, and run the steps of `geo-assets demo`."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from geo_assets.core.errors import ProjectError
from geo_assets.core.files import locked
from geo_assets.core.grid import Tile
from geo_assets.lineage.explain import TileSource
from geo_assets.operations.build import build
from geo_assets.operations.build_result import LayerBuild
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
"""A tile across the corner where the corrected sheet meets three others."""


@dataclass(frozen=True, slots=True)
class Tour:
    """The result of `run_demo`."""

    folder: Path
    """The folder of the demo's project."""
    first: LayerBuild
    """The result of the first build."""
    corrected: str
    """The name of the scene that was corrected between the builds."""
    second: LayerBuild
    """The result of the build after the correction."""
    tile: str
    """The address of the tile that was explained, as Z/X/Y."""
    sources: list[TileSource]
    """The scenes that this tile was made from."""


def demo_project(folder: Path) -> Project:
    """Load the demo's project, after creating it and its scenes if necessary. Nothing is built.

    Args:
        folder: The folder of the demo's project.

    Returns:
        The project.

    Raises:
        ProjectError: If the folder holds another project, or files that the demo would overwrite.
    """
    folder = folder.resolve()
    with locked(folder / STATE_FOLDER / "project.lock"):
        is_new = not (folder / FILE_NAME).exists()
        project = _prepare_project(folder)
        if is_new:
            _write_scenes(folder / _SETTINGS.source)
    return project


def run_demo(folder: Path, say: Callable[[str], None]) -> Tour:
    """Write sample scenes, build them, correct one, build again, and explain a tile.

    Args:
        folder: The folder in which to create the project. The demo may have run there before.
        say: A function that is called with a line of text as each step begins or ends.

    Returns:
        The results of the steps.

    Raises:
        GeoAssetsError: If the folder holds files that the demo would overwrite, or a build fails.
    """
    folder = folder.resolve()
    project, scenes = _prepare_project(folder), folder / _SETTINGS.source
    say(f"1. Writing {SHEETS**2} sample scenes to {scenes}")
    _write_scenes(scenes)

    with Database.of(project).connect():  # This keeps an embedded database running between steps.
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


def _prepare_project(folder: Path) -> Project:
    """Mark the folder as the demo's, write its project file if necessary, and load the project.

    The marker lets the demo run again in its own folder without overwriting anyone else's files.
    """
    marker, file = folder / STATE_FOLDER / "demo", folder / FILE_NAME
    demo_paths = [file, folder / _SETTINGS.source, folder / _SETTINGS.publish[0]]
    if not marker.exists() and (taken := [path for path in demo_paths if path.exists()]):
        raise ProjectError(
            f"{taken[0]} exists, and the demo would write over it.\n"
            "Name a new folder: geo-assets demo FOLDER"
        )
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()
    if not file.exists():
        settings = _SETTINGS.model_dump(exclude_unset=True)
        save(file, layer_text(LAYER, [Choice(*setting) for setting in settings.items()]) + "\n")
    return load_project(file)
