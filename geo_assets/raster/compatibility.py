"""Check that a layer's scenes can be combined into one mosaic."""

from collections import Counter
from collections.abc import Sequence

from geo_assets.core.styles import AnyStyle, Python, Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Bands


def misfits(layer: ResolvedLayer, scenes: Sequence[Scene]) -> list[str]:
    """Return a message for each scene whose bands differ from most, or that cannot be ordered."""
    style, table = layer.recipe.style, f"[layers.{layer.name}]"
    kinds = [_kind(scene.facts.bands, style) for scene in scenes]
    faults = []
    for usual, _ in Counter(kinds).most_common(1):
        example = scenes[kinds.index(usual)].name
        faults += [
            f"{scene.files.label} has {kind}, which do not fit with the {usual} of {example}.\n"
            f"Convert it, give it a layer of its own, or add it to exclude under {table}."
            for scene, kind in zip(scenes, kinds, strict=True)
            if kind != usual
        ]
    if layer.settings.period or layer.settings.order == "newest":
        setting = "period" if layer.settings.period else 'order = "newest"'
        faults += [
            f"{scene.files.label} has no time of acquisition, which {setting} needs.\n"
            f'If its name holds one, set acquired, such as "%Y%m%d", under {table}. Otherwise give '
            "it a datetime in its tags or its STAC item, or exclude it."
            for scene in scenes
            if not scene.acquired_at
        ]
    if layer.settings.order == "clearest":
        faults += [
            f'{scene.files.label} has no eo:cloud_cover, which order = "clearest" needs.\n'
            f"Give it one in its STAC item, exclude it, or change order under {table}."
            for scene in scenes
            if scene.facts.cloud_cover is None
        ]
    return faults


def _kind(bands: Bands, style: AnyStyle) -> str:
    """Describe what must agree between scenes. The data type matters only for brightness values."""
    if not isinstance(style, Rgb | Python):
        return "values"
    if isinstance(style, Rgb):  # Grey scenes fit among colour ones.
        return f"{bands.depth} values"
    return f"{bands.depth} values in {bands.channels} band{'s' * (bands.channels > 1)}"
