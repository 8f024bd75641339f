"""Storing tiles' objects. Workers do this themselves, so that no pixel crosses a pipe."""

from collections.abc import Mapping
from dataclasses import dataclass

from geo_assets.grid import Layout, Tile
from geo_assets.keys import Recipe, sha256
from geo_assets.render.pixels import pack_contributors, pack_pixels
from geo_assets.render.png import encode_png
from geo_assets.store import Store, array_name, contributors_name, tile_name
from geo_assets.tiling.metatile import Metatile, RenderedTile


@dataclass(frozen=True, slots=True)
class Content:
    """What a work key turned out to hold."""

    sha256: bytes | None = None
    """None if the tile is empty."""
    size: int = 0
    valid_percent: float = 0
    used: frozenset[int] = frozenset()
    """The scenes that gave it a pixel, by their positions in the revision."""


@dataclass(frozen=True, slots=True)
class Sink:
    store: Store
    layer: str
    recipe: Recipe
    layout: Layout

    def put_metatile(self, metatile: Metatile, wanted: Mapping[Tile, bytes]) -> dict[Tile, Content]:
        """Compute all of it, but encode and store only the wanted tiles, under their keys."""
        return {
            rendered.tile: self.put(rendered, wanted[rendered.tile])
            for rendered in metatile.render()
            if rendered.tile in wanted
        }

    def put(self, rendered: RenderedTile, key: bytes) -> Content:
        tile, pixels = rendered.tile, rendered.pixels
        if pixels is None:
            return Content()
        if tile.z <= self.layout.metatile_zoom:
            self.store.put(array_name(self.layer, tile, key), pack_pixels(pixels))
        if rendered.contributors:
            planes = pack_contributors(rendered.contributors)
            self.store.put(contributors_name(self.layer, tile, key), planes)
        encoded = encode_png(pixels)
        self.store.put(tile_name(self.layer, tile, key, self.recipe.format), encoded)
        return Content(sha256(encoded), len(encoded), pixels.valid_percent, rendered.used)

    def holds(self, tile: Tile, key: bytes, content: Content) -> bool:
        """Whether everything that `put` once stored for the key is still there."""
        if content.sha256 is None:
            return True
        others = []
        if tile.z <= self.layout.metatile_zoom:
            others.append(array_name(self.layer, tile, key))
        if tile.z == self.layout.top_zoom and len(content.used) > 1:
            others.append(contributors_name(self.layer, tile, key))
        size = self.store.size(tile_name(self.layer, tile, key, self.recipe.format))
        return size == content.size and all(map(self.store.size, others))
