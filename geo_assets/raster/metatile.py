"""Render one metatile, which is the unit of work that a worker process is given."""

from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from affine import Affine
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import LONLAT, transformer
from geo_assets.core.grid import Bounds, Grid, Tile
from geo_assets.core.styles import Hillshade
from geo_assets.ledger.tile_store import has_contributor_map
from geo_assets.raster.formats.opening import reading_settings
from geo_assets.raster.formats.reading import SceneReader
from geo_assets.raster.render.clips import Clip, centres_outside
from geo_assets.raster.render.compositing import Compositor
from geo_assets.raster.render.compositing.feather import Feather
from geo_assets.raster.render.downsample import downsample
from geo_assets.raster.render.mosaic import Mosaic
from geo_assets.raster.render.patch import Gaps, Patch
from geo_assets.raster.render.pixels import ContributorMap, Mask, Pixels, as_bytes
from geo_assets.raster.render.placement import Canvas
from geo_assets.raster.render.redacting import TileRedaction, redact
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
    clips: Mapping[tuple[Tile, int], Clip]
    """The part of a scene's cutline that is near a tile, wherever that excludes something."""
    redactions: Mapping[Tile, TileRedaction]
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
        top_zoom, feather = next(iter(self.top_tiles)).z, None
        if distance := self.reader.recipe.feather:
            scenes = {number: scene.facts for number, (scene, _) in self.scenes.items()}
            feather = Feather(scenes, self.grid, self.border, distance)
        occupied = {
            tile.ancestor(zoom)
            for tile in self.top_tiles
            for zoom in range(self.root.z, top_zoom + 1)
        }

        def descend(tile: Tile) -> Generator[RenderedTile, None, RenderedTile]:
            if tile not in occupied:
                return RenderedTile(tile, None)
            if tile.z == top_zoom:
                rendered = self._top_tile(tile, windows, feather)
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

    def _top_tile(self, tile: Tile, windows: SceneWindows, feather: Feather | None) -> RenderedTile:
        inside = self._inside_cutline(tile)
        if inside is not None and not inside.any():
            return RenderedTile(tile, None)
        taken, records_gaps = list[tuple[int, Patch]](), self.reader.recipe.records_gaps
        hidden = {number: self._hidden(tile, number) for number in reversed(self.top_tiles[tile])}

        def patches(numbers: Iterable[int]) -> Iterator[tuple[int, Patch]]:
            for number in numbers:
                for patch in windows.patches(tile, number, hidden[number]):
                    taken.extend([(number, patch)] if records_gaps else ())
                    yield number, patch

        mosaic = self.compositor.combine(patches(hidden))
        if mosaic and feather:
            draw = cache(lambda numbers: self.compositor.combine(patches(numbers)))
            mosaic = feather.blend(tile, mosaic, hidden, draw)
        mosaic = mosaic and self._without_border(tile, mosaic)
        if mosaic and (redaction := self.redactions.get(tile)):
            mosaic = redact(mosaic, self.grid, tile, redaction, self.reader.recipe.style)
        if mosaic and inside is not None and not inside.all():
            mosaic = mosaic.masked(inside)
        if mosaic is None:
            return RenderedTile(tile, None)
        used, contributors = mosaic.contributions, None
        if has_contributor_map(len(used), mosaic.pixels.valid_percent, records_gaps):
            whole = np.ones(mosaic.pixels.values.shape[:2], np.bool_)
            gave = [whole if mask is None else mask for _, mask in sorted(used.items())]
            contributors = ContributorMap(gave, *(self._gaps(tile, taken) if records_gaps else ()))
            if weights := mosaic.weights:
                shares = [as_bytes(255 * weights[number]) for number in sorted(used)]
                contributors = contributors._replace(weights=shares)
        return RenderedTile(tile, mosaic.pixels, frozenset(used), contributors)

    def _without_border(self, tile: Tile, mosaic: Mosaic) -> Mosaic | None:
        cropped = mosaic.cropped(self.compositor.margin)
        if cropped and isinstance(style := self.reader.recipe.style, Hillshade):
            canvas = Canvas.of(tile, self.grid, halo_of(style))
            return with_slopes(cropped, canvas, transformer(self.grid.crs, LONLAT))
        return cropped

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

    def _hidden(self, tile: Tile, number: int) -> BaseGeometry | None:
        """Return the ground near the tile on which a scene's own cutline hides it."""
        clip, facts = self.clips.get((tile, number)), self.scenes[number][0].facts
        if not (clip and clip.is_own and facts.treatment):
            return None
        return clip.hidden(facts.largest_pixel, facts.treatment.reach)

    def _inside_cutline(self, tile: Tile) -> Mask | None:
        """Return the pixels whose centres lie inside the layer's cutline, or None if all do."""
        clips = (self.clips.get((tile, number)) for number in self.top_tiles[tile])
        if not (areas := {clip.excluded for clip in clips if clip and not clip.is_own}):
            return None
        left, top, pixel, size = Canvas.of(tile, self.grid)
        transform = Affine(pixel, 0, left, 0, -pixel, top)
        masks = [centres_outside(area, (size, size), transform) for area in areas]
        return np.asarray(np.logical_and.reduce(masks))
