"""Rendering one metatile: the work that a worker process is given."""

from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from affine import Affine

from geo_assets.gdal import gdal_settings
from geo_assets.grid import Bounds, Grid, Tile
from geo_assets.keys import Resampling
from geo_assets.locations import S3Access
from geo_assets.render.downsample import downsample
from geo_assets.render.mosaic import composite
from geo_assets.render.patch import Patch
from geo_assets.render.pixels import Mask, Pixels
from geo_assets.render.placement import Frame, Placement, Window, place
from geo_assets.sources.footprint import transformer
from geo_assets.sources.reading import read_window
from geo_assets.sources.scene import Scene
from geo_assets.store import has_map

_GDAL: dict[str, Any] = {
    "GDAL_CACHEMAX": 64 << 20,
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # Or a JPEG that is cut short reads as grey.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": False,  # Or a PNG that is cut short reads as noise.
    "INSERT_CENTER_LONG": False,  # Placements do the wrapping at 180°.
}
_WINDOW_BYTES = 96 << 20
"""For the scenes' windows over a metatile. Those that do not fit are read tile by tile."""


@dataclass(frozen=True, slots=True)
class RenderedTile:
    tile: Tile
    pixels: Pixels | None
    """None if the tile is empty."""
    used: frozenset[int] = frozenset()
    """The scenes that gave it a pixel."""
    contributors: list[Mask] | None = None
    """At the top zoom, the pixels that each used scene gave, bottom first."""


@dataclass(frozen=True, slots=True)
class Metatile:
    """Everything needed to render it. Scenes are known by their positions in the revision."""

    root: Tile
    grid: Grid
    resampling: Resampling
    top_tiles: Mapping[Tile, tuple[int, ...]]
    scenes: Mapping[int, tuple[Scene, Bounds]]
    access: S3Access

    def render(self) -> Iterator[RenderedTile]:
        """Every tile, children first. Raises SceneChanged rather than yield suspect pixels."""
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
                rendered = RenderedTile(tile, downsample([one.pixels for one in children]), used)
            yield rendered
            return rendered

        with gdal_settings(**_GDAL):
            yield from descend(self.root)

    def _top_tile(self, tile: Tile, readers: Mapping[int, "_Reader"]) -> RenderedTile:
        room = _WINDOW_BYTES - sum(reader.held for reader in readers.values())
        patches = (
            (number, patch)
            for number in reversed(self.top_tiles[tile])
            for patch in readers[number].patches(tile, room)
        )
        mosaic = composite(patches, self.resampling)
        if mosaic is None:
            return RenderedTile(tile, None)
        masks = [mask for _, mask in sorted(mosaic.gave.items()) if mask is not None]
        contributors = masks if has_map(len(mosaic.gave), mosaic.pixels.valid_percent) else None
        return RenderedTile(tile, mosaic.pixels, frozenset(mosaic.gave), contributors)


class _Reader:
    """One scene's pixels for one metatile, read in a single window where that fits."""

    def __init__(self, metatile: Metatile, number: int) -> None:
        self._metatile, self._number = metatile, number
        self._scene, bounds = metatile.scenes[number]
        raster = self._scene.raster
        self._frame = Frame(
            raster.crs,
            Affine(*raster.transform),
            Window(0, 0, raster.width, raster.height),
            raster.period,
            bounds,
            transformer(metatile.grid.crs, raster.crs).transform,
        )
        self._placements: dict[Tile, list[Placement]] | None = None
        self._kept: tuple[Window, Pixels] | None = None

    @property
    def held(self) -> int:
        return self._kept[1].values.nbytes if self._kept else 0

    def patches(self, tile: Tile, room: int) -> list[Patch]:
        if self._placements is None:
            self._placements = self._place_all()
            self._keep_window([one for many in self._placements.values() for one in many], room)
        return [Patch(one, self._frame.pixels, self._read) for one in self._placements[tile]]

    def _place_all(self) -> dict[Tile, list[Placement]]:
        metatile = self._metatile
        return {
            tile: list(place(self._frame, tile, metatile.grid, metatile.resampling))
            for tile, scenes in metatile.top_tiles.items()
            if self._number in scenes
        }

    def _keep_window(self, placements: list[Placement], room: int) -> None:
        if not placements:
            return
        window = placements[0].window
        for placement in placements:
            window |= placement.window
        window &= self._frame.pixels
        rows, columns = window.shape
        if 4 * rows * columns <= room:
            self._kept = window, self._read(window)

    def _read(self, window: Window) -> Pixels:
        if self._kept:
            kept, pixels = self._kept
            return pixels.crop(*window.within(kept))
        columns, rows = (window.left, window.right), (window.top, window.bottom)
        return Pixels(*read_window(self._scene, columns, rows, self._metatile.access))
