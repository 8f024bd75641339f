"""Render one metatile, which is the unit of work that a worker process is given."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from operator import or_

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from shapely import MultiPolygon

from geo_assets.core.geometry.georeference import Georeference
from geo_assets.core.geometry.lonlat import LONLAT, polygons_of, transformer
from geo_assets.core.grid import Bounds, Grid, Tile
from geo_assets.core.styles import Hillshade
from geo_assets.ledger.tile_store import has_contributor_map
from geo_assets.raster.formats.opening import reading_settings
from geo_assets.raster.formats.reading import SceneReader
from geo_assets.raster.render.compositing import Compositor
from geo_assets.raster.render.downsample import downsample
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Patch
from geo_assets.raster.render.pixels import Mask, Pixels
from geo_assets.raster.render.placement import Canvas, Frame, Placement, place
from geo_assets.raster.render.planes import Source
from geo_assets.raster.render.relief import halo_of, is_elevation, with_slopes
from geo_assets.raster.render.window import Window
from geo_assets.sources.scene import Scene

_WINDOW_BYTES = 128 << 20
"""The memory for scenes' windows over one metatile. Scenes that do not fit are read per tile."""


@dataclass(frozen=True, slots=True)
class RenderedTile:
    """A tile's values before they are styled, and the scenes that they came from."""

    tile: Tile
    pixels: Pixels | None
    """The values and their alpha, or None if the tile is empty."""
    used: frozenset[int] = frozenset()
    """The numbers of the scenes that contributed at least one pixel."""
    contributors: list[Mask] | None = None
    """At the top zoom, a mask of the pixels that each used scene contributed to, bottom first."""


@dataclass(frozen=True, slots=True)
class Metatile:
    """Everything needed to render a metatile. Scenes are numbered as in the revision."""

    root: Tile
    grid: Grid
    top_tiles: Mapping[Tile, tuple[int, ...]]
    scenes: Mapping[int, tuple[Scene, Bounds]]
    reader: SceneReader
    cutline: MultiPolygon | None
    compositor: Compositor
    border: int
    """How many pixels are read beyond each side of a tile, for the compositor and for slopes."""

    def render(self) -> Iterator[RenderedTile]:
        """Yield every tile, children first. Raise SceneChanged if a scene changes meanwhile."""
        readers = {number: _Reader(self, number) for number in self.scenes}
        top_zoom = next(iter(self.top_tiles)).z
        occupied = {
            tile.ancestor(zoom)
            for tile in self.top_tiles
            for zoom in range(self.root.z, top_zoom + 1)
        }

        def descend(tile: Tile) -> Generator[RenderedTile, None, RenderedTile]:
            if tile not in occupied:
                return RenderedTile(tile, None)
            if tile.z == top_zoom:
                rendered = self._top_tile(tile, readers)
            else:
                children = []
                for child in tile.children():
                    children.append((yield from descend(child)))
                used = frozenset[int]().union(*(child.used for child in children))
                pixels = downsample([child.pixels for child in children], self.reader.recipe.style)
                rendered = RenderedTile(tile, pixels, used)
            yield rendered
            return rendered

        with reading_settings():
            yield from descend(self.root)

    def _top_tile(self, tile: Tile, readers: Mapping[int, "_Reader"]) -> RenderedTile:
        if self.cutline is None:
            mosaic = self._mosaic(tile, readers)
        elif (inside := self._inside(self.cutline, tile)).any():
            mosaic = self._mosaic(tile, readers)
            mosaic = mosaic if mosaic is None or inside.all() else mosaic.masked(inside)
        else:
            mosaic = None
        if mosaic is None:
            return RenderedTile(tile, None)
        masks = [mask for _, mask in sorted(mosaic.contributions.items()) if mask is not None]
        contributors = (
            masks
            if has_contributor_map(len(mosaic.contributions), mosaic.pixels.valid_percent)
            else None
        )
        return RenderedTile(tile, mosaic.pixels, frozenset(mosaic.contributions), contributors)

    def _mosaic(self, tile: Tile, readers: Mapping[int, "_Reader"]) -> Mosaic | None:
        def room() -> int:
            return _WINDOW_BYTES - sum(reader.held for reader in readers.values())

        patches = (
            (number, patch)
            for number in reversed(self.top_tiles[tile])
            for patch in readers[number].patches(tile, room)
        )
        mosaic = self.compositor.combine(patches)
        mosaic = mosaic and mosaic.cropped(self.compositor.margin)
        if mosaic and isinstance(style := self.reader.recipe.style, Hillshade):
            canvas = Canvas.of(tile, self.grid, halo_of(style))
            return with_slopes(mosaic, canvas, transformer(self.grid.crs, LONLAT))
        return mosaic

    def _inside(self, cutline: MultiPolygon, tile: Tile) -> Mask:
        """Return a mask of the pixels whose centres lie inside the cutline."""
        box, (left, top, pixel, size) = (
            shapely.box(*self.grid.bounds(tile)),
            Canvas.of(tile, self.grid),
        )
        if (whole := cutline.covers(box)) or (part := polygons_of(cutline & box)).is_empty:
            return np.full((size, size), whole)
        transform = Affine(pixel, 0, left, 0, -pixel, top)
        return np.asarray(geometry_mask([part], (size, size), transform, invert=True))


class _Reader:
    """Reads one scene's pixels for one metatile, in a single window if that fits in memory."""

    def __init__(self, metatile: Metatile, number: int) -> None:
        self._metatile, self._number = metatile, number
        self._scene, bounds = metatile.scenes[number]
        raster = self._scene.facts
        where = Georeference(
            raster.crs,
            Affine(*raster.transform),
            raster.width,
            raster.height,
            raster.control_points,
        )
        pixels = Window(0, 0, raster.width, raster.height)
        self._frame = Frame(pixels, partial(where.locate, metatile.grid.crs), where.lap, bounds)
        self._placements: dict[Tile, list[Placement]] | None = None
        self._kept: tuple[Window, Pixels] | None = None
        self.held = 0
        """The size in bytes of the window that is kept in memory."""

    def patches(self, tile: Tile, room: Callable[[], int]) -> list[Patch]:
        if self._placements is None:
            self._placements = self._place_all()
            self._keep_window([*chain.from_iterable(self._placements.values())], room())
        source = Source(self._frame.pixels, self._read, self._scene.facts.striped)
        resampling = self._metatile.reader.recipe.resampling
        return [Patch(placement, source, resampling) for placement in self._placements[tile]]

    def _place_all(self) -> dict[Tile, list[Placement]]:
        metatile, recipe = self._metatile, self._metatile.reader.recipe
        canvases = {
            tile: Canvas.of(tile, metatile.grid, metatile.border)
            for tile, scenes in metatile.top_tiles.items()
            if self._number in scenes
        }
        precise = is_elevation(recipe.style)
        return {
            tile: list(place(self._frame, canvas, recipe.resampling, precise=precise))
            for tile, canvas in canvases.items()
        }

    def _keep_window(self, placements: list[Placement], room: int) -> None:
        if not placements:
            return
        window = reduce(or_, (placement.window for placement in placements)) & self._frame.pixels
        size = math.prod(window.shape) * self._metatile.reader.bytes_per_pixel(self._scene)
        if size <= room:
            self._kept, self.held = (window, self._read(window)), size

    def _read(self, window: Window) -> Pixels:
        if self._kept:
            kept, pixels = self._kept
            return pixels.crop(*window.within(kept))
        columns, rows = (window.left, window.right), (window.top, window.bottom)
        return Pixels(*self._metatile.reader.read(self._scene, columns, rows))
