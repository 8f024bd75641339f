"""Inspect a source, choose settings that suit it, and add it to the project file as a layer."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import isfinite
from pathlib import Path

import shapely

from geo_assets.core.errors import SourceError
from geo_assets.core.files import locked
from geo_assets.core.formats import KindName
from geo_assets.core.geometry.datums import describe_accuracy
from geo_assets.core.locations import is_database, is_remote, redacted, shown
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.datasets import products_of
from geo_assets.project import Layer, Project, ResolvedLayer, load_project, project_path
from geo_assets.project.model import Choice
from geo_assets.project.paths import local, resolve
from geo_assets.project.setting_values import ASSET
from geo_assets.project.settings import STATE_FOLDER
from geo_assets.project.writing import layer_text, save, with_layer
from geo_assets.sources.file_names import is_packed, is_pattern, is_raster, is_vector
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.listing import as_listed, as_vector, list_scenes, with_proposed_files
from geo_assets.sources.origins.folder import split_source
from geo_assets.sources.scene_info import SceneInfo
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql.database import Database


@dataclass(frozen=True, slots=True)
class NewLayer:
    """The result of `init`."""

    project: Project
    """The project, which now includes the layer."""
    name: str
    """The layer's name."""
    scenes: int | None
    """The number of scenes or vector files inspected, or None if the layer already existed."""
    chosen: Sequence[Choice] = ()
    """The settings that were chosen from the source's contents, each with its reason."""
    unused: Sequence[str] = ()
    """The geodata files in the source that the layer does not use."""
    notes: Sequence[str] = ()
    """Advice on the accuracy of datum transformations."""
    kind: KindName | None = None
    """The kind of the new layer, or None if the layer already existed."""


def init(
    source: str | os.PathLike[str],
    layer: str | None = None,
    path: str | os.PathLike[str] | None = None,
) -> NewLayer:
    """Add a layer for a source to the project file, unless the project already has one.

    The project file is created if it does not exist. Nothing is built.

    Args:
        source: A file, a folder, a glob, an s3:// URL, a STAC catalog or asset:KEY.
        layer: The layer's name. The default is derived from the source's name.
        path: The project file. The default is the file that `load_project` would read.

    Returns:
        The new or existing layer, with the settings that were chosen for it.

    Raises:
        GeoAssetsError: If the source cannot be read or drawn, or the name is invalid or taken.
    """
    file = project_path(path)
    location = _source_setting(os.fspath(source), file.parent)
    with locked(file.parent / STATE_FOLDER / "project.lock"):
        if file.exists():
            project = load_project(file)
            if name := _existing_layer(project, location, layer):
                return NewLayer(project, name, None)
        name = layer or _default_name(os.fspath(source))
        choices, listing, scenes = _choose_settings(file, name, location)
        text, project = with_layer(file, name, choices)
        save(file, text)
    new_layer, chosen = project.layers[name], [choice for choice in choices if choice.reason]
    kind = new_layer.resolve().recipe.kind
    unused = unused_geodata(new_layer, [files.name for files in listing], kind)
    return NewLayer(project, name, len(listing), chosen, unused, _accuracy_notes(scenes), kind)


def _accuracy_notes(scenes: Sequence[SceneInfo]) -> list[str]:
    """Return a note for each CRS whose datum could be transformed more accurately."""
    extents = defaultdict[str, list[str]](list)
    for scene in scenes:
        extents[scene.crs].append(scene.extent)
    areas = {crs: shapely.total_bounds(shapely.from_wkb(wkb)) for crs, wkb in extents.items()}
    notes = (describe_accuracy(crs, tuple(box)) for crs, box in areas.items() if isfinite(box[0]))
    return list(dict.fromkeys(filter(None, notes)))


def _choose_settings(
    file: Path, name: str, location: str
) -> tuple[list[Choice], list[SceneFiles], list[SceneInfo]]:
    """Inspect the source, and return the new layer's settings, its files and its scenes."""
    from geo_assets.engine.layout import choose_layout

    source, publish = Choice("source", location), Choice("publish", [f"tiles/{name}"])
    _, project = with_layer(file, name, [source, publish])
    layer = with_proposed_files(_detect_json_kind(project.layers[name].resolve()))
    listing = list_scenes(layer, _products(project, layer), for_reading=True)
    try:
        layer = as_listed(layer, listing)
        kind = load_kind(layer.recipe.kind)
        layer = kind.choose_settings(layer, listing)
        if layer.sublayers:
            listing = list_scenes(layer, for_reading=True)
        scenes = list(kind.inspect(layer, listing))
    except SourceError as error:
        measured = layer.measured or ()
        raise SourceError(
            f"{error}\n\nThe layer was not added. To choose its settings yourself, start from "
            f"this in {file.name}:\n\n{redacted(layer_text(name, [source, *measured, publish]))}"
        ) from error
    layout = choose_layout(layer, scenes)
    zooms = [
        Choice("zoom", [layout.min_zoom, layout.top_zoom], "the top zoom shows all the detail"),
        Choice("block_zoom", layout.block_zoom, "sets the size of a unit of work; changes no tile"),
    ]
    return [source, *(layer.measured or ()), *zooms, publish], listing, scenes


def _detect_json_kind(layer: ResolvedLayer) -> ResolvedLayer:
    """Read a local JSON file to tell STAC from GeoJSON, which its suffix cannot do."""
    from geo_assets.sources.vector_files.geojson import looks_like_geojson

    path = Path(layer.source)
    if path.suffix.lower() not in (".json", ".geojson") or not path.is_file():
        return layer
    with path.open("rb") as file:
        is_catalog = b'"stac_version"' in (start := file.read(1 << 16))
    if is_catalog and layer.settings.kind:
        return layer.with_choices(Choice("format", "png", "the file is STAC, despite its suffix"))
    return as_vector(layer) if not is_catalog and looks_like_geojson(start) else layer


def _products(project: Project, layer: Layer) -> list[Product]:
    """Return the recorded outputs of the Dagster asset that is the layer's source, if any."""
    if not layer.asset:  # Other sources need no database.
        return []
    with Database.of(project).connect() as connection:
        return products_of(connection, layer)


def _source_setting(source: str, folder: Path) -> str:
    """Return the source as the project file should name it.

    A path that is relative to the working folder becomes relative to the project's `folder`.
    """
    if "://" in source or is_database(source) or source.startswith(ASSET) or not source.strip():
        return source
    path = local(Path.cwd(), source)
    relative = not Path(source).is_absolute() and not source.startswith("~/")
    return os.path.relpath(path, folder) if relative else str(path)


def _existing_layer(project: Project, location: str, name: str | None) -> str | None:
    """Return the name of a layer that has this source and, if `name` is given, that name."""
    source = resolve(project.path.parent, location)
    for layer in project.layers.values():
        if name in (None, layer.name) and resolve(layer.folder, layer.settings.source) == source:
            return layer.name
    return None


def _default_name(source: str) -> str:
    """Derive a valid layer name from the source's file name, folder name, URL or asset key."""
    if source.startswith(ASSET):
        # The suffix keeps the layer's assets from clashing with the source asset in Dagster.
        root = Path(f"{source.removeprefix(ASSET)}_tiles")
    elif is_database(source):
        root = Path(shown(source).rpartition("/")[2].removeprefix("env:").lower())
    elif is_remote(source):
        parts = shown(source).rstrip("/").split("/")[2:]
        root = Path(*takewhile(lambda part: not is_pattern(part), parts))
    else:
        root, _ = split_source(local(Path.cwd(), source))
    may_be_stac = is_remote(source) or root.suffix in (".json", ".geojson")
    if may_be_stac and root.stem in ("catalog", "collection", "items", "search"):
        root = root.parent
    is_file = is_raster(root.name) or is_vector(root.name) or is_packed(root.name)
    words = unicodedata.normalize("NFKD", root.stem if is_file else root.name)
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", words.encode("ascii", "ignore").decode())
    return plain.strip("_-")[:63] or "layer"
