"""Make a MapLibre style that draws every layer of a vector tileset."""

import html
from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import Any

STYLE_NAME = "style.json"
COLOURS = (
    ("#8cc5c3", "#17545b"),
    ("#e9b872", "#8a5410"),
    ("#e79a9a", "#a3262a"),
    ("#a9b8e8", "#33479c"),
    ("#b4d48b", "#46701c"),
    ("#d3a8dc", "#7a3489"),
    ("#d9cfa3", "#6e6120"),
    ("#b8c0c6", "#3f4b54"),
)
"""For each sublayer in turn, the colour of its areas and that of its lines and points."""
_SOURCE_KEYS = ("tiles", "minzoom", "maxzoom", "bounds", "attribution")


def style_for(tilejson: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the style, or None if MapLibre cannot draw the tiles as vectors on Web Mercator."""
    if "vector_layers" not in tilejson or "tileMatrixSet" in tilejson:
        return None
    source = {key: tilejson[key] for key in _SOURCE_KEYS if key in tilejson}
    if "attribution" in source:  # MapLibre takes it for HTML.
        source["attribution"] = html.escape(source["attribution"])
    background = {
        "id": "background",
        "type": "background",
        "paint": {"background-color": "#f6f5f1"},
    }
    return {
        "version": 8,
        "name": tilejson["name"],
        "metadata": {"generator": tilejson["generator"]},
        "center": tilejson["center"][:2],
        "zoom": tilejson["center"][2],
        "sources": {tilejson["name"]: {"type": "vector", **source}},
        "layers": [background, *drawing_layers(tilejson)],
    }


def drawing_layers(tilejson: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the style's layers. Areas come first, then lines and then points, to hide none."""
    parts = zip(tilejson["vector_layers"], cycle(COLOURS), strict=False)
    layers = [
        {"source": tilejson["name"], "source-layer": part["id"], **layer}
        for part, (light, dark) in parts
        for layer in _layers_of(part["id"], light, dark)
    ]
    return sorted(layers, key=lambda layer: ("fill", "line", "circle").index(layer["type"]))


def _layers_of(name: str, light: str, dark: str) -> Iterator[dict[str, Any]]:
    def is_a(kind: str) -> list[object]:
        return ["match", ["geometry-type"], [kind, f"Multi{kind}"], True, False]

    fill = {"fill-color": light, "fill-opacity": 0.75}
    yield {"id": f"{name} areas", "type": "fill", "filter": is_a("Polygon"), "paint": fill}
    line = {"line-color": dark, "line-width": ["case", is_a("Polygon"), 0.8, 1.8]}
    yield {"id": f"{name} lines", "type": "line", "filter": ["!", is_a("Point")], "paint": line}
    dots = {
        "circle-color": dark,
        "circle-radius": 4,
        "circle-stroke-color": "#fff",
        "circle-stroke-width": 1,
    }
    yield {"id": f"{name} points", "type": "circle", "filter": is_a("Point"), "paint": dots}
