"""Choose the NetCDF variable, the quality band and the bands to draw."""

import re

from rasterio.io import DatasetReader

from geo_assets.core.masks import usual_mask
from geo_assets.core.styles import Python, Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.project.model import Choice
from geo_assets.raster.formats.alpha import judge_opacity
from geo_assets.raster.formats.bands import alpha_band, labels, quality_band, tagged_colours
from geo_assets.raster.formats.netcdf import is_netcdf, variables_in
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.proposal.samples import commonest, look_at
from geo_assets.sources.file_names import is_packed
from geo_assets.sources.files import SceneFiles

_DESCRIPTIONS = [
    (r"(.*\W)?red", r"(.*\W)?green", r"(.*\W)?blue"),
    ("r", "g", "b"),
    tuple(rf"(sr_)?b0?{number}\b.*" for number in (4, 3, 2)),  # Sentinel-2, and Landsat 8 and 9.
]


def propose_variable(layer: ResolvedLayer, scenes: list[SceneFiles]) -> list[Choice]:
    """Choose the first variable, if the scenes are NetCDF files that have several."""
    names = {scene: scene.rasters[0].name for scene in scenes}
    files = [scene for scene, name in names.items() if is_netcdf(name) or is_packed(name)]
    if layer.settings.variable or not files:
        return []

    def variables(opened: OpenScene) -> list[str]:
        file = opened.files.rasters[0]
        return variables_in(opened.netcdf_path(file)) if is_netcdf(file.name) else []

    found = look_at(layer, files, variables)
    usual = next(iter(commonest(found, tuple)), [])
    return (
        [Choice("variable", usual[0], f"the others are {', '.join(usual[1:])}")]
        if usual[1:]
        else []
    )


def propose_mask(layer: ResolvedLayer, scenes: list[SceneFiles]) -> list[Choice]:
    """Choose a mask, if the scenes have a well-known quality band beside their other bands."""

    def look(opened: OpenScene) -> list[Choice]:
        descriptions = labels(opened.dataset(), "descriptions")
        masks = (usual_mask(label, band=band) for band, label in enumerate(descriptions, 1))
        return [Choice("mask", *mask) for mask in masks if mask and descriptions[1:]][:1]

    seen = [] if layer.settings.mask else look_at(layer, scenes, look)
    return seen[0] if seen and all(choices == seen[0] for choices in seen) else []


def propose_bands(layer: ResolvedLayer, scenes: list[SceneFiles]) -> list[Choice]:
    """Choose the bands to draw, unless the default is right for most scenes."""
    settings, style = layer.settings, layer.recipe.style
    if (
        settings.chosen_bands
        or settings.asset[1:]
        or settings.expression
        or isinstance(style, Python)
    ):
        return []

    def look(opened: OpenScene) -> tuple[list[int], str | None]:
        dataset = opened.dataset()
        if is_netcdf(opened.files.rasters[0].name) and dataset.count > 1:
            return [1], f"the first of {dataset.count} times or levels"
        mask = settings.mask
        quality = quality_band(dataset, mask, "") if mask and not mask.asset else None
        return _colours(dataset, quality) if isinstance(style, Rgb) else ([1], None)

    seen = look_at(layer, scenes, look)
    in_colour = [found for found in seen if len(found[0]) > 1]  # Grey scenes fit among these.
    usual = commonest(in_colour or seen, lambda found: tuple(found[0]))
    return [Choice("bands", bands, reason) for bands, reason in usual if reason][:1]


def _colours(dataset: DatasetReader, quality: int | None) -> tuple[list[int], str | None]:
    """Return the bands to draw and the reason. The reason is None if they are the default."""
    alpha = alpha_band(dataset, "alpha", "doubtful")
    others = [band for band in dataset.indexes if band not in (alpha, quality)] or [1]
    if len(others) < 3:
        return others[:1], "the first of two bands" if others[1:] else None
    tagged, described = tagged_colours(dataset), _described(dataset)
    colours = list(described or tagged or others[:3])
    if len(others) == 3 and colours == list(tagged or others):
        return colours, None
    rest = [band for band in others if band not in colours]
    if len(rest) == 1 and not alpha and _is_a_mask(dataset, rest[0]):
        return [*colours, *rest], f"red, green and blue; band {rest[0]} looks like alpha"
    known = "red, green and blue" if described or tagged else "taken for red, green and blue"
    if len(rest) == 1:
        return colours, f"{known}; band {rest[0]} is not alpha, and may be near infrared"
    return colours, f"{known}, of {dataset.count} bands"


def _described(dataset: DatasetReader) -> tuple[int, ...] | None:
    """Return the bands whose descriptions say that they are red, green and blue."""
    names = [name.strip().lower() for name in labels(dataset, "descriptions")]
    for patterns in _DESCRIPTIONS:
        found = [
            [band for band, name in enumerate(names, 1) if re.fullmatch(pattern, name)]
            for pattern in patterns
        ]
        if all(found):
            return tuple(bands[0] for bands in found)
    return None


def _is_a_mask(dataset: DatasetReader, band: int) -> bool:
    """Return whether the band looks like alpha. An all-zero band does not, since it hides all."""
    shape = min(dataset.height, 64), min(dataset.width, 64)
    shown = dataset.read(band, out_shape=shape).any()
    return bool(shown) and judge_opacity(dataset, band).verdict == "alpha"
