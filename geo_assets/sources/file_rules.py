"""Say, for each kind of layer, which files in a source are its scenes."""

from collections.abc import Callable, Container
from typing import NamedTuple

from geo_assets.core.formats import KindName
from geo_assets.project import Layer
from geo_assets.project.model import Choice
from geo_assets.sources.file_names import is_csv, is_raster, is_raster_scene, is_vector


class FileRules(NamedTuple):
    """The rules by which one kind of layer picks its scenes."""

    has_scene_suffix: Callable[[str], bool]
    """Returns whether a name has the suffix of one of this kind's file formats."""
    is_scene: Callable[[str, Container[str]], bool]
    """Returns whether a file is a scene, given its name and its siblings' names in lower case."""
    reads_stac: bool
    """Whether a JSON file or a URL is read as a STAC catalog, and not as a scene."""
    skips_other_archives: bool
    """Whether a zip or gzip file is left out unless it holds exactly one new raster."""
    choices: tuple[Choice, ...]
    """The settings that give this kind to a layer whose project file does not decide it."""


FILE_RULES: dict[KindName, FileRules] = {
    "raster": FileRules(
        has_scene_suffix=is_raster,
        is_scene=is_raster_scene,
        reads_stac=True,
        skips_other_archives=True,
        choices=(),
    ),
    "vector": FileRules(
        has_scene_suffix=is_vector,
        is_scene=lambda name, _siblings: is_vector(name) and not is_csv(name),
        reads_stac=False,
        skips_other_archives=False,
        choices=(Choice("format", "mvt", "vector tiles"),),
    ),
}


def rules_for(layer: Layer) -> FileRules:
    """Return the rules for the layer's kind, which is raster unless its settings say otherwise."""
    settings, rules = layer.settings, FILE_RULES[layer.settings.assumed_kind]
    # A CSV file beside other files is seldom geodata, so it is a scene only if the settings say so.
    if settings.kind == "vector" and (settings.xy or settings.wkt or is_csv(settings.source)):
        return rules._replace(is_scene=lambda name, _siblings: is_vector(name))
    return rules
