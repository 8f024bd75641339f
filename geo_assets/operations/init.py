"""Adding a layer to the project file, with what its scenes show."""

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
from geo_assets.core.geometry.datums import describe_accuracy
from geo_assets.core.locations import is_remote, redacted, shown
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.datasets import products_of
from geo_assets.project import Layer, Project, ResolvedLayer, load_project, project_path
from geo_assets.project.model import Choice
from geo_assets.project.paths import local, resolve
from geo_assets.project.settings import ASSET, STATE_FOLDER
from geo_assets.project.writing import layer_text, save, with_layer
from geo_assets.sources.file_names import is_packed, is_pattern, is_raster, is_vector
from geo_assets.sources.files import Product, SceneFiles
from geo_assets.sources.listing import as_listed, as_vector, list_scenes
from geo_assets.sources.origins.folder import split_source
from geo_assets.sources.scene_info import SceneInfo
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql.database import Database


@dataclass(frozen=True, slots=True)
class NewLayer:
    project: Project
    name: str
    scenes: int | None
    """How many were inspected; None if the project already had the layer."""
    chosen: Sequence[Choice] = ()
    """The settings that came of looking at them, each with its reason."""
    unused: Sequence[str] = ()
    """The geodata files in the source that the layer does not use."""
    notes: Sequence[str] = ()
    """Advice on the accuracy of datum transformations."""


def init(
    source: str | os.PathLike[str],
    layer: str | None = None,
    path: str | os.PathLike[str] | None = None,
) -> NewLayer:
    """Add a layer for a file, folder or glob, unless there is one. `path` is the project's."""
    file = project_path(path)
    location = _location(os.fspath(source), file.parent)
    with locked(file.parent / STATE_FOLDER / "project.lock"):
        if file.exists() and (name := _existing(project := load_project(file), location, layer)):
            return NewLayer(project, name, None)
        name = layer or _name_after(os.fspath(source))
        choices, listing, facts = _measure(file, name, location)
        text, project = with_layer(file, name, choices)
        save(file, text)
    new, reasoned = project.layers[name], [choice for choice in choices if choice.reason]
    unused = unused_geodata(new, [files.name for files in listing], new.resolve().recipe.kind)
    return NewLayer(project, name, len(listing), reasoned, unused, _accuracy_notes(facts))


def _accuracy_notes(scenes: Sequence[SceneInfo]) -> list[str]:
    extents = defaultdict[str, list[str]](list)
    for scene in scenes:
        extents[scene.crs].append(scene.extent)
    areas = {crs: shapely.total_bounds(shapely.from_wkb(wkb)) for crs, wkb in extents.items()}
    notes = (describe_accuracy(crs, tuple(box)) for crs, box in areas.items() if isfinite(box[0]))
    return list(dict.fromkeys(filter(None, notes)))


def _measure(
    file: Path, name: str, location: str
) -> tuple[list[Choice], list[SceneFiles], list[SceneInfo]]:
    from geo_assets.engine.layout import choose_layout

    source, publish = Choice("source", location), Choice("publish", [f"tiles/{name}"])
    _, project = with_layer(file, name, [source, publish])
    layer = _by_content(project.layers[name].resolve())
    listing = list_scenes(layer, _products(project, layer))
    try:
        layer = as_listed(layer, listing)
        kind = load_kind(layer.recipe.kind)
        layer = kind.choose_settings(layer, listing)
        scenes = list(kind.inspect(layer, listing))
    except SourceError as error:
        drawing = layer.measured or ()
        raise SourceError(
            f"{error}\n\nThe layer was not added. To give it settings, start from this in "
            f"{file.name}:\n\n{redacted(layer_text(name, [source, *drawing, publish]))}"
        ) from error
    layout = choose_layout(layer, scenes)
    zooms = [
        Choice("zoom", [layout.min_zoom, layout.top_zoom], "the top one holds all the detail"),
        Choice("block_zoom", layout.block_zoom, "the size of a partition; it changes no tile"),
    ]
    return [source, *(layer.measured or ()), *zooms, publish], listing, scenes


def _by_content(layer: ResolvedLayer) -> ResolvedLayer:
    """A local JSON file may be STAC or features, whatever its suffix."""
    from geo_assets.sources.vector_files.geojson import looks_like_geojson

    path = Path(layer.source)
    if path.suffix.lower() not in (".json", ".geojson") or not path.is_file():
        return layer
    with path.open("rb") as file:
        is_catalog = b'"stac_version"' in (start := file.read(1 << 16))
    if is_catalog and layer.settings.kind:
        return layer.with_choices(Choice("format", "png", "it is STAC, despite its suffix"))
    return as_vector(layer) if not is_catalog and looks_like_geojson(start) else layer


def _products(project: Project, layer: Layer) -> list[Product]:
    if not layer.asset:  # Other sources need no database.
        return []
    with Database.of(project).connect() as connection:
        return products_of(connection, layer)


def _location(source: str, folder: Path) -> str:
    """As the project file should say it: relative to itself, unless it was given absolute."""
    if "://" in source or source.startswith(ASSET) or not source.strip():
        return source
    path = local(Path.cwd(), source)
    relative = not Path(source).is_absolute() and not source.startswith("~/")
    return os.path.relpath(path, folder) if relative else str(path)


def _existing(project: Project, location: str, wanted: str | None) -> str | None:
    place = resolve(project.path.parent, location)
    for layer in project.layers.values():
        if wanted in (None, layer.name) and resolve(layer.folder, layer.settings.source) == place:
            return layer.name
    return None


def _name_after(source: str) -> str:
    if source.startswith(ASSET):
        root = Path(f"{source.removeprefix(ASSET)}_tiles")  # Its own name is taken in Dagster.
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
