"""Read the scenes under a metatile in windows that serve many tiles, within a limit of memory."""

import math
from collections.abc import Mapping
from functools import partial, reduce
from itertools import chain
from operator import or_

import numpy as np
import shapely
from affine import Affine
from shapely.geometry.base import BaseGeometry

from geo_assets.core.grid import Bounds, Grid, Tile
from geo_assets.raster.formats.reading import SceneReader, bytes_per_pixel
from geo_assets.raster.formats.values import Raw
from geo_assets.raster.render.clips import centres_outside
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import Bytes, Pixels
from geo_assets.raster.render.placement import Canvas, Frame, Placement, place
from geo_assets.raster.render.planes import Source
from geo_assets.raster.render.relief import is_elevation
from geo_assets.raster.render.warp import Matrix
from geo_assets.raster.render.window import Window
from geo_assets.sources.scene import Scene

_WINDOW_BYTES = 128 << 20
"""The memory for the windows that are kept. A scene that does not fit is read for each tile."""
_STACK_WINDOW_BYTES = 320 << 20
"""The same, for a compositing rule that reads every scene."""


class SceneWindows:
    """Gives the patches of a metatile's tiles, which must be asked for in Morton order.

    Each scene is read in one window for a whole square of tiles. The square is the metatile, unless
    every scene is needed and their windows would not fit.
    """

    def __init__(
        self,
        reader: SceneReader,
        root: Tile,
        top_tiles: Mapping[Tile, tuple[int, ...]],
        scenes: Mapping[int, tuple[Scene, Bounds]],
        border: int,
        *,
        reads_every_scene: bool,
    ) -> None:
        self._top_tiles, self._border, self._grid = top_tiles, border, reader.recipe.load_grid()
        self._scenes = {
            number: _SceneWindow(reader, self._grid, *scenes[number]) for number in scenes
        }
        self._budget = _STACK_WINDOW_BYTES if reads_every_scene else _WINDOW_BYTES
        self._square_zoom, self._square = root.z, root
        top_zoom = next(iter(top_tiles)).z
        while (
            reads_every_scene and self._square_zoom < top_zoom and self._estimate() > self._budget
        ):
            self._square_zoom += 1

    def patches(self, tile: Tile, number: int, hidden: BaseGeometry | None) -> list[Patch]:
        """Return one scene's patches of a tile. There is usually one.

        `hidden` is where the scene's own cutline keeps it from being drawn, in the grid's CRS.
        """
        if (square := tile.ancestor(self._square_zoom)) != self._square:
            self._square = square
            for other in self._scenes.values():
                other.forget()
        scene = self._scenes[number]
        if tile not in scene.placements:
            canvases = {
                near: Canvas.of(near, self._grid, self._border)
                for near, numbers in self._top_tiles.items()
                if number in numbers and near.ancestor(square.z) == square
            }
            scene.prepare(canvases, self._budget - sum(each.held for each in self._scenes.values()))
        return scene.patches(tile, hidden)

    def _estimate(self) -> float:
        """Return about how many bytes the windows of all the scenes take for one square."""
        span = self._grid.span(self._square_zoom)
        return sum(
            bytes_per_pixel(facts.bands)
            * min(facts.width * facts.height, 1.1 * (span / facts.pixel_size) ** 2)
            for facts in (window.scene.facts for window in self._scenes.values())
        )


class _SceneWindow:
    """Places one scene on some tiles, and keeps its pixels for them if there is room."""

    def __init__(self, reader: SceneReader, grid: Grid, scene: Scene, bounds: Bounds) -> None:
        self._reader, self.scene, raster = reader, scene, scene.facts
        where, tracing = raster.georeference, raster.treatment and raster.treatment.tracing
        self._picture = shapely.from_wkb(tracing.picture if tracing else None)
        shapely.prepare(self._picture)
        pixels = Window(0, 0, raster.width, raster.height)
        self._frame = Frame(pixels, partial(where.locate, grid.crs), where.lap, bounds)
        self.placements: dict[Tile, list[Placement]] = {}
        self._kept: tuple[Window, Raw] | None = None
        self.held = 0
        """The size in bytes of the window that is kept in memory."""

    def prepare(self, canvases: Mapping[Tile, Canvas], room: int) -> None:
        recipe = self._reader.recipe
        precise = is_elevation(recipe.style)
        self.placements = {
            tile: list(place(self._frame, canvas, recipe.resampling, precise=precise))
            for tile, canvas in canvases.items()
        }
        if windows := [placement.window for placement in chain(*self.placements.values())]:
            window = reduce(or_, windows) & self._frame.pixels
            size = math.prod(window.shape) * bytes_per_pixel(self.scene.facts.bands)
            if size <= room:
                self._kept, self.held = (window, self._read_stored(window)), size

    def forget(self) -> None:
        self.placements, self._kept, self.held = {}, None, 0

    def patches(self, tile: Tile, hidden: BaseGeometry | None) -> list[Patch]:
        recipe, striped = self._reader.recipe, self.scene.facts.striped
        read_masked = self._read_masked if recipe.records_gaps else None
        patches = []
        for placement in self.placements[tile]:
            area = self._in_pixels(hidden, placement.window) if hidden else None
            source = Source(self._frame.pixels, partial(self._read, area), striped, read_masked)
            patches.append(Patch(placement, source, recipe.resampling))
        return patches

    def _in_pixels(self, area: BaseGeometry, window: Window) -> BaseGeometry:
        """Convert an area on the grid to the scene's pixels, on the turn nearest to the window."""
        lap, centre = self._frame.lap, np.add(window[:2], window[2:]) / 2

        def locate(points: Matrix) -> Matrix:
            pixels = np.nan_to_num(self._frame.locate(*points.T).T)
            turns = np.rint((pixels - centre) @ lap / np.dot(lap, lap)) if lap else 0
            return np.asarray(pixels - np.multiply.outer(turns, lap or (0, 0)))

        west, south, east, north = area.bounds
        dense = area.segmentize(max(east - west, north - south) / 8)
        return shapely.make_valid(shapely.transform(dense, locate), method="structure")

    def _read(self, hidden: BaseGeometry | None, window: Window) -> Pixels:
        """Read a window. The collar and the hidden area, in the scene's pixels, are transparent."""
        values, alpha = self._reader.values(self.scene, self._read_stored(window))
        corner, masks = Affine.translation(window.left, window.top), []
        if self._picture is not None:
            masks.append(~centres_outside(self._picture, window.shape, corner))
        if hidden:
            masks.append(centres_outside(hidden, window.shape, corner))
        for kept in masks:
            if not kept.all():
                alpha = kept * (np.uint8(255) if alpha is None else alpha)
        return Pixels(values, alpha)

    def _read_masked(self, window: Window) -> Bytes:
        masked = self._read_stored(window).masked if self._reader.recipe.mask else None
        return np.zeros(window.shape, np.uint8) if masked is None else masked.view(np.uint8)

    def _read_stored(self, window: Window) -> Raw:
        if self._kept:
            kept, raw = self._kept
            return raw.crop(*window.within(kept))
        columns, rows = (window.left, window.right), (window.top, window.bottom)
        return self._reader.read(self.scene, columns, rows)
