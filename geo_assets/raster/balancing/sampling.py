"""Read each scene once, at the points where it meets its neighbours."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import shapely

from geo_assets.core.geometry.lonlat import Coordinates
from geo_assets.core.progress import Task
from geo_assets.project import ResolvedLayer
from geo_assets.raster.balancing.comparison import Comparison, compare
from geo_assets.raster.balancing.contacts import Contact
from geo_assets.raster.formats.inspection import examining
from geo_assets.raster.formats.reading import read_window, reading_errors
from geo_assets.raster.formats.values import Array, balanced, interpret
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Balance

_WINDOW = 512
_SCENES_AT_ONCE = 32
_MAX_THREADS = 4


def compare_scenes(
    layer: ResolvedLayer,
    scenes: Sequence[Scene],
    contacts: Sequence[Contact],
    fixed: Mapping[str, Balance | None],
) -> list[Comparison]:
    """Compare the two scenes of each contact, if enough of their points are valid in both.

    Scenes are read from north to south, so only the values along one front are in memory.
    """
    own = defaultdict[int, list[Contact]](list)
    points: dict[tuple[int, int], list[Coordinates]] = {}
    halves: dict[tuple[int, int], dict[int, tuple[Array, Array]]] = {}
    for contact in contacts:
        for number in contact.scenes:
            own[number].append(contact)
    order = sorted(own, key=lambda number: -shapely.from_wkb(scenes[number].facts.extent).bounds[3])
    channels = max(scene.facts.bands.channels for scene in scenes)

    def read(number: int) -> list[tuple[Array, Array]]:
        places = [points[contact.scenes][contact.scenes.index(number)] for contact in own[number]]
        values, valid = _values_at(layer, scenes[number], np.concatenate(places))
        if balance := fixed.get(scenes[number].name):
            values = balanced(values[None], balance)[0] if len(values) else values
        ends = np.cumsum([*map(len, places)])[:-1]
        return list(zip(np.split(values, ends), np.split(valid, ends), strict=True))

    task, comparisons = Task(f"Comparing the scenes of {layer.name}", len(order)), []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        for start in range(0, len(order), _SCENES_AT_ONCE):
            batch = order[start : start + _SCENES_AT_ONCE]
            for contact in (contact for number in batch for contact in own[number]):
                if contact.scenes not in points:
                    points[contact.scenes] = contact.points()
            for number, samples in zip(batch, list(pool.map(read, batch)), strict=True):
                for contact, sample in zip(own[number], samples, strict=True):
                    sides = halves.setdefault(contact.scenes, {})
                    sides[number] = sample
                    if len(sides) == 2:
                        del halves[contact.scenes], points[contact.scenes]
                        (first, a), (second, b) = map(sides.__getitem__, contact.scenes)
                        comparisons.append(
                            compare(contact.scenes, first[a & b], second[a & b], channels)
                        )
                task.advance()
    return [comparison for comparison in comparisons if comparison]


def _values_at(layer: ResolvedLayer, scene: Scene, points: Coordinates) -> tuple[Array, Array]:
    """Return the scene's values at points on the grid, and whether each is valid."""
    facts, recipe = scene.facts, layer.recipe
    located = np.floor(facts.georeference.locate(recipe.load_grid().crs, *points.T))
    valid = np.asarray(((located >= 0) & (located < [[facts.width], [facts.height]])).all(axis=0))
    columns, rows = np.where(valid, located, 0).astype(np.int64)
    windows = np.where(valid, rows // _WINDOW * facts.width + columns // _WINDOW, -1)
    values = np.zeros((len(points), facts.bands.channels), np.uint8)
    with reading_errors(scene.files), examining(scene.files, layer) as opened:
        for window in np.unique(windows[valid]):
            row, column = rows[here := windows == window], columns[here]
            spans = ((int(axis.min()), int(axis.max()) + 1) for axis in (row, column))
            raw = read_window(opened, facts.bands, recipe, *spans)
            image, alpha = interpret(raw, facts.bands, recipe.style)
            row, column = row - row.min(), column - column.min()
            values = values.astype(image.dtype, copy=False)
            values[here] = image[row, column]
            valid[here] = True if alpha is None else alpha[row, column] == 255
    return values, valid
