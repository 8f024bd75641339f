"""Where tiles may be written: apart from each other, and from every source."""

import re
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path, PurePath

from pydantic import TypeAdapter, ValidationError

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import redacted
from geo_assets.project.model import Project
from geo_assets.project.paths import resolve
from geo_assets.project.settings import STATE_FOLDER, LayerSettings, Target, is_archive


def check_export(project: Project, location: str) -> str:
    """The place in its one spelling. Raises ProjectError unless tiles may go there."""
    try:
        place = resolve(Path.cwd(), TypeAdapter(Target).validate_python(location))
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ProjectError(f"{redacted(location)!r} is no place to export to: {reason}.") from None
    is_file = re.search(r"[{}]|\.(gpkg|zip|tar|gz|tiff?|sqlite|db)$", place, re.IGNORECASE)
    if not is_archive(place) and (is_file or Path(place).is_file()):
        raise ProjectError(
            f"{place} is no folder or archive.\nName the folder that is to hold Z/X/Y, or a file "
            "that ends in .pmtiles or .mbtiles."
        )
    layers = project.layers.values()
    outputs = [("store", project.store), ("the export", place)]
    outputs += [(f"layers.{one.name}.publish", at) for one in layers for at in one.targets]
    sources = {layer.name: layer.settings for layer in layers}
    check_outputs([(key, PurePath(at)) for key, at in outputs], sources, project.path.parent)
    for layer in layers:
        if not is_archive(place) and PurePath(place).is_relative_to(
            resolve(layer.folder, layer.source)
        ):
            raise ProjectError(
                f"{place} lies in the source of {layer.name}, so its tiles would be read as "
                "scenes.\nExport to a folder outside it."
            )
    return place


def check_outputs(
    outputs: list[tuple[str, PurePath]], layers: Mapping[str, LayerSettings], folder: Path
) -> None:
    cluster = "the embedded database", PurePath(resolve(folder, f"{STATE_FOLDER}/postgres"))
    for (key, path), (other_key, other) in combinations([*outputs, cluster], 2):
        if path.is_relative_to(other) or other.is_relative_to(path):
            raise ProjectError(
                f"{key} ({path}) and {other_key} ({other}) overlap.\nGive each a folder of its own."
            )
    for name, layer in layers.items():
        for key, path in outputs:
            if PurePath(resolve(folder, layer.source)).is_relative_to(path):
                raise ProjectError(
                    f"layers.{name}.source lies in {key} ({path}), so tiles would be read as "
                    f"scenes.\nPoint {key} at a folder of its own."
                )
