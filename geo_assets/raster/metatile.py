"""Render one metatile, which is the unit of work that a worker process is given."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask
from shapely import MultiPolygon

from geo_assets.core.geometry.lonlat import LONLAT, polygons_of, transformer
from geo_assets.core.grid import Bounds, Grid, Tile
from geo_assets.core.styles import Hillshade
from geo_assets.ledger.tile_store import has_contributor_map
from geo_assets.raster.formats.opening import reading_settings
from geo_assets.raster.formats.reading import SceneReader
from geo_assets.raster.render.compositing import Compositor
from geo_assets.raster.render.downsample import downsample
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Gaps, Patch
from geo_assets.raster.render.pixels import ContributorMap, Mask, Pixels
from geo_assets.raster.render.placement import Canvas
from geo_assets.raster.render.relief import halo_of, with_slopes
from geo_assets.raster.scene_windows import SceneWindows
from geo_assets.sources.scene import Scene


@dataclass(frozen=True, slots=True)
class RenderedTile:
    """A tile's values before they are styled, and the scenes that they came from."""

    tile: Tile
    pixels: Pixels | None
    """The values and their alpha, or None if the tile is empty."""
    used: frozenset[int] = frozenset()
    """The numbers of the scenes that contributed at least one pixel."""
    contributors: ContributorMap | None = None
    """At the top zoom, what each scene gave to each pixel."""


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
        windows = SceneWindows(
            self.reader,
            self.root,
            self.top_tiles,
            self.scenes,
            self.border,
            reads_every_scene=self.compositor.reads_every_scene,
        )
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
                rendered = self._top_tile(tile, windows)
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

    def _top_tile(self, tile: Tile, windows: SceneWindows) -> RenderedTile:
        inside = None if self.cutline is None else self._inside(self.cutline, tile)
        if inside is not None and not inside.any():
            return RenderedTile(tile, None)
        taken, records_gaps = list[tuple[int, Patch]](), self.reader.recipe.records_gaps

        def patches() -> Iterator[tuple[int, Patch]]:
            for number in reversed(self.top_tiles[tile]):
                for patch in windows.patches(tile, number):
                    taken.extend([(number, patch)] if records_gaps else ())
                    yield number, patch

        mosaic = self._mosaic(tile, patches())
        if mosaic and inside is not None and not inside.all():
            mosaic = mosaic.masked(inside)
        if mosaic is None:
            return RenderedTile(tile, None)
        used, contributors = mosaic.contributions, None
        if has_contributor_map(len(used), mosaic.pixels.valid_percent, records_gaps):
            whole = np.ones(mosaic.pixels.values.shape[:2], np.bool_)
            gave = [whole if mask is None else mask for _, mask in sorted(used.items())]
            contributors = ContributorMap(gave, *(self._gaps(tile, taken) if records_gaps else ()))
        return RenderedTile(tile, mosaic.pixels, frozenset(used), contributors)

    def _mosaic(self, tile: Tile, patches: Iterator[tuple[int, Patch]]) -> Mosaic | None:
        mosaic = self.compositor.combine(patches)
        mosaic = mosaic and mosaic.cropped(self.compositor.margin)
        if mosaic and isinstance(style := self.reader.recipe.style, Hillshade):
            canvas = Canvas.of(tile, self.grid, halo_of(style))
            return with_slopes(mosaic, canvas, transformer(self.grid.crs, LONLAT))
        return mosaic

    def _gaps(self, tile: Tile, taken: list[tuple[int, Patch]]) -> tuple[list[Mask], list[Mask]]:
        """Return where each of the tile's scenes was absent and masked, if it was read."""
        size, found = self.grid.tile_size, dict[int, Gaps]()
        inner = np.s_[self.border : self.border + size, self.border : self.border + size]
        for number, patch in taken:
            patch.free_memory()
            assert patch.gaps is not None
            absent, masked = (plane[inner] for plane in patch.gaps)
            earlier = found.get(number, Gaps(absent, masked))
            found[number] = Gaps(absent & earlier.absent, masked | earlier.masked)
        nowhere = np.zeros((size, size), np.bool_)
        gaps = [found.get(number, Gaps(nowhere, nowhere)) for number in self.top_tiles[tile]]
        return [gap.absent for gap in gaps], [gap.masked for gap in gaps]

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
