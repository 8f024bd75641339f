"""Check that the locations which tiles are written to overlap neither each other nor a source."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path, PurePath

from pydantic import TypeAdapter, ValidationError

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import redacted
from geo_assets.core.outputs import (
    ANY_PERIOD,
    is_among,
    is_archive,
    is_tile_archive,
    period_location,
)
from geo_assets.project.model import Project
from geo_assets.project.paths import resolve
from geo_assets.project.setting_values import Target
from geo_assets.project.settings import STATE_FOLDER, LayerSettings


def check_export(project: Project, location: str) -> str:
    """Check that tiles may be exported to a location, and return the location in canonical form.

    A relative path starts from the working folder.

    Raises:
        ProjectError: If the location is not a folder, a bucket or an archive, or if it overlaps the
            store, a publish target or a source.
    """
    try:
        target = resolve(Path.cwd(), TypeAdapter(Target).validate_python(location))
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ProjectError(f"Cannot export to {redacted(location)!r}: {reason}.") from None
    names_a_file = re.search(r"[{}]|\.(gpkg|zip|tar|gz|sqlite|db)$", target, re.IGNORECASE)
    if not is_archive(target) and (names_a_file or Path(target).is_file()):
        raise ProjectError(
            f"Cannot export to {target}.\n"
            "The target must be a folder, a bucket, or a .pmtiles, .mbtiles or .tif file."
        )
    layers = project.layers.values()
    outputs = [("store", project.store), ("the export", target)]
    outputs += [
        (f"layers.{layer.name}.publish", path) for layer in layers for path in layer.targets
    ]
    sources = {layer.name: layer.settings for layer in layers}
    check_outputs([(key, PurePath(path)) for key, path in outputs], sources, project.path.parent)
    locations = [(layer, source) for layer in layers for source in layer.sources]
    for layer, location in locations:
        source = resolve(layer.folder, location)
        is_inside = PurePath(target).is_relative_to(source) or fnmatchcase(target, source)
        if is_inside and not is_tile_archive(target):
            raise ProjectError(
                f"{target} lies in the source of {layer.name}, so its tiles would be read as "
                "scenes.\nExport to a folder outside it."
            )
    return target


def check_outputs(
    outputs: list[tuple[str, PurePath]], layers: Mapping[str, LayerSettings], folder: Path
) -> None:
    """Raise ProjectError if two outputs overlap, or if a layer's source lies inside an output.

    The embedded database's folder must not overlap an output either.

    Args:
        outputs: For each output, the name that messages give it and its canonical location.
        layers: The settings of each layer, by name.
        folder: The folder that relative paths start from.
    """
    database = "the embedded database", PurePath(resolve(folder, f"{STATE_FOLDER}/postgres"))
    for (key, path), (other_key, other_path) in combinations([*outputs, database], 2):
        if path.is_relative_to(other_path) or other_path.is_relative_to(path):
            raise ProjectError(
                f"{key} ({path}) and {other_key} ({other_path}) overlap.\n"
                "Give each a folder of its own."
            )
    for layer_name, settings in layers.items():
        targets = (resolve(folder, target) for target in settings.publish if settings.period)
        archives = {str(PurePath(period_location(target, ANY_PERIOD))) for target in targets}
        for key, path in outputs:
            if archives and is_among(str(path), archives):
                raise ProjectError(
                    f"{key} ({path}) and an archive of a period of {layer_name} overlap.\n"
                    "Give each a name of its own."
                )
        parts = (settings.sublayers or {}).values()
        sources = [*filter(None, [settings.source, *(part.source for part in parts)])]
        for key, path in outputs:
            if any(PurePath(resolve(folder, source)).is_relative_to(path) for source in sources):
                raise ProjectError(
                    f"layers.{layer_name}.source lies in {key} ({path}), so tiles would be read "
                    f"as scenes.\nPoint {key} at a folder of its own."
                )
