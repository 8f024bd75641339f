"""Trace a scene's collar and the outline of its data, once for each content and settings.

The scene is read in strips and reduced to a map of cells, so that memory does not grow with it.
"""

import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple
from functools import reduce

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from geo_assets.core.collars import Collar, CollarColour
from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.footprint import on_grid
from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.core.keys import Recipe, canonical_json, sha256
from geo_assets.core.progress import Task
from geo_assets.core.styles import Rgb
from geo_assets.project import ResolvedLayer
from geo_assets.raster.formats.alpha import bits_of
from geo_assets.raster.formats.inspection import examining
from geo_assets.raster.formats.opening import OpenScene
from geo_assets.raster.formats.reading import read_window, reading_errors
from geo_assets.raster.formats.values import Raw, limits_of
from geo_assets.raster.render.pixels import Bytes
from geo_assets.raster.treatment.collar import (
    PURE_TOLERANCE,
    as_levels,
    differences,
    find_collar,
    may_be_collar,
)
from geo_assets.raster.treatment.outlines import outline_of
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import Bands, RasterInfo, Tracing

_VERSION = 1
"""Raise this with any change to the code that alters an outline."""
_MAX_CELLS = 4096
"""The most cells along a side of the map."""
_STRIP_ROWS = 512
_MAX_THREADS = 4
_LOSSY = {"JPEG", "WEBP"}
_COLOUR_OF_NODATA: dict[float, CollarColour] = {0: "black", 255: "white"}


def trace_scenes(
    layer: ResolvedLayer, scenes: Sequence[Scene], known: Sequence[Scene]
) -> list[Tracing | None]:
    """Return each scene's tracing, or None if it needs none. Those of `known` are reused."""
    treated = ((scene, scene.facts.treatment) for scene in known)
    done = {
        (scene.digest, treatment.tracing.basis): treatment.tracing
        for scene, treatment in treated
        if treatment and treatment.tracing
    }
    keys = [(scene.digest, _basis(layer.recipe, scene.facts)) for scene in scenes]
    wanted = {key: scene for key, scene in zip(keys, scenes, strict=True) if key[1]}
    missing = [key for key in wanted if key not in done]
    task = Task(f"Tracing the outlines of {layer.name}", len(missing))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        tracings = pool.map(lambda key: _trace(layer, wanted[key], key[1]), missing)
        for key, tracing in zip(missing, tracings, strict=True):
            done[key] = tracing
            task.advance()
    return [done.get(key) for key in keys]


def white_of(opened: OpenScene, bands: Bands) -> int:
    """Return the stored number that is white in a scene of integers."""
    bits = bits_of(opened.dataset(), min(bands.colour[0], opened.dataset().count))
    return 2**bits - 1 if bits else int(np.iinfo(bands.dtype).max)


def _collar_of(recipe: Recipe, facts: RasterInfo) -> Collar | None:
    """Return the collar to look for. Lossy compression turns an area of nodata into one."""
    bands = facts.bands
    if recipe.collar or not (_is_lossy(facts) and isinstance(recipe.style, Rgb)):
        return recipe.collar
    colours = {_COLOUR_OF_NODATA.get(value) for value in bands.nodata or ()}
    colour = colours.pop() if len(colours) == 1 and bands.dtype == "uint8" else None
    return Collar(values=[colour], tolerance=PURE_TOLERANCE) if colour else None


def _is_lossy(facts: RasterInfo) -> bool:
    return any(codec in _LOSSY for codec, _ in facts.decoders)


def _needs_data_outline(recipe: Recipe, bands: Bands) -> bool:
    may_have_gaps = bands.nodata or bands.alpha or bands.masked or bands.quality
    return bool(recipe.feather and (may_have_gaps or np.dtype(bands.dtype).kind == "f"))


def _basis(recipe: Recipe, facts: RasterInfo) -> str:
    """Return a digest of what decides a scene's tracing, which is empty if it needs none."""
    collar, needs_outline = _collar_of(recipe, facts), _needs_data_outline(recipe, facts.bands)
    if not (collar or needs_outline):
        return ""
    reading = recipe.model_dump(mode="json", include={"mask", "variable", "bands", "resampling"})
    scene = [repr(astuple(facts.bands)), facts.decoders, facts.footprint, recipe.style.kind]
    settings = [_VERSION, collar and collar.model_dump(), needs_outline, reading, scene]
    return sha256(canonical_json(settings)).hex()[:32]


def _trace(layer: ResolvedLayer, scene: Scene, basis: str) -> Tracing:
    facts, recipe = scene.facts, layer.recipe
    collar, needs_outline = _collar_of(recipe, facts), _needs_data_outline(recipe, facts.bands)
    if collar and np.dtype(facts.bands.dtype).kind == "f":
        raise SourceError(
            f"{scene.files.label} holds real numbers, which have no black or white.\n"
            f"Under [layers.{layer.name}], remove collar and give the border's value as nodata."
        )
    with reading_errors(scene.files), examining(scene.files, layer) as opened:
        reader = _MapReader(opened, facts, recipe, collar)
        if not (needs_outline or reader.may_have_collar()):
            return Tracing(basis)
        levels, valid = reader.maps()
    found = find_collar(levels, reader.cell, is_lossy=_is_lossy(facts)) if levels else None
    picture = data = None
    if found is not None:
        picture = _in_pixels(1 - found, reader.cell, facts)
    if needs_outline and not valid.all():
        data = _in_pixels(valid if found is None else valid & (1 - found), reader.cell, facts)
    return Tracing(
        basis,
        None if picture is None else picture.wkb_hex,
        *(None if area is None else _on_grid(area, facts, recipe) for area in (picture, data)),
    )


def _in_pixels(cells: Bytes, cell: int, facts: RasterInfo) -> MultiPolygon:
    scaled = shapely.transform(outline_of(cells), lambda points: points * cell)
    return polygons_of(scaled & shapely.box(0, 0, facts.width, facts.height))


def _on_grid(area: MultiPolygon, facts: RasterInfo, recipe: Recipe) -> str:
    try:
        placed = on_grid(facts.georeference.extent_of(area), recipe.load_grid()) if area else area
    except ValueError:  # The outline leaves the Earth, as that of a whole hemisphere does.
        return facts.footprint
    return str(polygons_of(placed.simplify(facts.pixel_size / 50)).wkb_hex)


class _MapReader:
    """Reduces a scene to maps of cells, each of which is a square of `cell` pixels."""

    def __init__(
        self, opened: OpenScene, facts: RasterInfo, recipe: Recipe, collar: Collar | None
    ) -> None:
        self._opened, self._facts, self._recipe, self._collar = opened, facts, recipe, collar
        self._white = white_of(opened, facts.bands) if collar else 0
        self.cell = 2 ** max(math.ceil(math.log2(max(facts.width, facts.height) / _MAX_CELLS)), 0)

    def may_have_collar(self) -> bool:
        """Return whether any pixel on the edge has a collar's colour. This reads only the edge."""
        width, height = self._facts.width, self._facts.height
        sides = [((row, row + 1), (0, width)) for row in (0, height - 1)]
        sides += [((0, height), (column, column + 1)) for column in (0, width - 1)]
        edges = (self._read(*side) for side in sides)
        return any(may_be_collar(plane) for raw in edges for plane in self._levels(raw).values())

    def maps(self) -> tuple[dict[CollarColour, Bytes], Bytes]:
        """Return each colour's map of levels, and a map that is 1 where all pixels are valid."""
        facts, step = self._facts, max(_STRIP_ROWS, self.cell)
        levels, valid = dict[CollarColour, list[Bytes]](), list[Bytes]()
        for top in range(0, facts.height, step):
            raw = self._read((top, min(top + step, facts.height)), (0, facts.width))
            limits = limits_of(raw, facts.bands, self._recipe.style)
            invalid = (reduce(np.minimum, limits) == 0).view(np.uint8) if limits else None
            for colour, plane in self._levels(raw).items():
                ends = top == 0, top + step >= facts.height
                levels.setdefault(colour, []).append(self._reduced_levels(plane, *ends))
            blank = np.zeros(raw.values.shape[:2], np.uint8)
            valid.append(1 - self._largest(blank if invalid is None else invalid))
        return {colour: np.vstack(strips) for colour, strips in levels.items()}, np.vstack(valid)

    def _read(self, rows: tuple[int, int], columns: tuple[int, int]) -> Raw:
        return read_window(self._opened, self._facts.bands, self._recipe, rows, columns)

    def _levels(self, raw: Raw) -> dict[CollarColour, Bytes]:
        if not (collar := self._collar):
            return {}
        return {
            colour: as_levels(differences(raw, colour, self._white), collar.tolerance)
            for colour in collar.values
        }

    def _reduced_levels(self, plane: Bytes, is_first: bool, is_last: bool) -> Bytes:
        """Reduce a strip. A cell on the scene's edge goes by the edge, so a thin frame is found."""
        cells = self._largest(plane)
        if self.cell > 1:
            cells[:, :1], cells[:, -1:] = self._largest(plane[:, :1]), self._largest(plane[:, -1:])
            if is_first:
                cells[:1] = self._largest(plane[:1])
            if is_last:
                cells[-1:] = self._largest(plane[-1:])
        return cells

    def _largest(self, plane: Bytes) -> Bytes:
        """Return the largest value in each cell."""
        if self.cell == 1:
            return plane
        spread = cv2.dilate(plane, np.ones((self.cell,) * 2, np.uint8), anchor=(0, 0))
        return np.array(spread[:: self.cell, :: self.cell], np.uint8)
