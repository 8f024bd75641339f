"""The `balance` operation, which matches the colours of a layer's scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.core.files import locked
from geo_assets.core.styles import Classes
from geo_assets.core.wording import abbreviated
from geo_assets.engine.context import BuildCache
from geo_assets.engine.kinds import raster_kind
from geo_assets.engine.observation import observe
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.project.paths import local
from geo_assets.project.references import read_reference
from geo_assets.project.writing import save, with_setting
from geo_assets.sources.balance_file import BalanceEntry, load_balance, with_entries
from geo_assets.sources.cutline_matching import match_scenes
from geo_assets.sources.scene import Scene, of_kind
from geo_assets.sources.scene_info import Balance, RasterInfo


@dataclass(frozen=True, slots=True)
class LayerBalance:
    """The result of `balance`."""

    layer: str
    """The layer's name."""
    file: Path
    """The balance file."""
    solved: list[str]
    """The names of the scenes whose entries were written."""
    kept: int
    """The number of scenes whose entries were left as they were."""
    unmatched: list[str]
    """The scenes that meet no other scene, and so keep their colours."""
    pairs: int
    """The number of pairs of scenes that were compared."""
    before: float | None
    """The difference between the mean values of two scenes where they meet, averaged over all
    bands, and over all pairs by their numbers of points. It is None if no pair was compared.
    """
    after: float | None
    """The same difference once the new entries are applied."""
    added_setting: bool
    """Whether `balance` was added to the layer in the project file."""


def balance(
    project: Project, layer: str, *, reference: str | None = None, all: bool = False
) -> LayerBalance:
    """Match the colours of a layer's scenes, and write their gains and offsets to its balance file.

    A scene is solved if it has no entry, or if its content has changed since its entry was made.
    The other entries stay as they are. Nothing is built. If the layer has no `balance` setting, it
    is added to the project file, which must then be loaded again.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        reference: A name, a folder or a glob of the scenes to which the others are matched. By
            default the scenes keep their overall brightness and contrast.
        all: Solve every scene again, and replace the whole file.

    Returns:
        The scenes that were solved, and the difference between neighbours before and after.

    Raises:
        GeoAssetsError: If the layer cannot be balanced, no scene matches `reference`, or a scene or
            the balance file cannot be used.
    """
    (selected,) = project.select(layer)
    setting = selected.settings.balance or f"{layer}.balance.toml"
    path = local(selected.folder, setting)
    with query_connection(project, current=True) as connection:
        seen = observe(connection, BuildCache(), _with_balance(selected, None).resolve())
    scenes = of_kind(RasterInfo, seen.scenes)
    if not scenes or isinstance(seen.layer.recipe.style, Classes):
        raise ProjectError(
            f"{layer} has {'classes' if scenes else 'features'}, whose colours cannot be balanced."
            "\nChoose a layer of imagery, values or heights."
        )
    with locked(selected.state_folder / "project.lock"):
        file = None
        if path.exists() and not all:
            settings = _with_balance(selected, setting).settings
            file = read_reference(layer, settings, selected.folder, "balance")
        entries = load_balance(file) if file else {}
        kept = {
            scene.name: entry.for_scene(scene, path, layer)
            for scene in scenes
            if (entry := entries.get(scene.name)) and entry.is_for(scene.digest)
        }
        fixed = dict.fromkeys(_matching(reference, scenes)) | kept
        found = raster_kind().balance(seen.layer, scenes, fixed)
        new = {
            scene.name: _entry(scene, found.balances.get(scene.name))
            for scene in scenes
            if scene.name not in kept
        }
        if new:
            _write(path, with_entries(file, new))
        if added_setting := not selected.settings.balance:
            _write(project.path, with_setting(project.path, layer, "balance", setting))
    figures = found.pairs, found.before, found.after
    return LayerBalance(
        layer, path, sorted(new), len(kept), found.unmatched, *figures, added_setting
    )


def _with_balance(layer: Layer, setting: str | None) -> Layer:
    return replace(layer, settings=layer.settings.model_copy(update={"balance": setting}))


def _matching(reference: str | None, scenes: Sequence[Scene]) -> list[str]:
    names = [scene.name for scene in scenes]
    if reference is None:
        return []
    if matches := match_scenes([reference], names):
        return list(matches)
    raise ProjectError(
        f"--reference {reference} matches no scene.\n"
        f"Give a name, a folder or a quoted glob. The scenes are {abbreviated(sorted(names))}."
    )


def _entry(scene: Scene, balance: Balance | None) -> BalanceEntry:
    channels = scene.facts.bands.channels
    gain, offset = (
        (balance.gain, balance.offset) if balance else ([1.0] * channels, [0.0] * channels)
    )
    return BalanceEntry(gain=list(gain), offset=list(offset), sha256=scene.digest.hex())


def _write(path: Path, text: str) -> None:
    try:
        save(path, text)
    except OSError as error:
        raise SourceError(
            f"{path} cannot be written: {error.strerror}.\n"
            "Free some space or correct the folder's rights, and run the command again."
        ) from None
