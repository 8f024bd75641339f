"""Encode rendered tiles into the objects that are stored for them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from geo_assets.core.grid import Tile
from geo_assets.core.keys import Recipe, sha256
from geo_assets.ledger.plans import EncodedTile, Plan, TileContent
from geo_assets.raster.metatile import Metatile, RenderedTile
from geo_assets.raster.render.downsample import downsample
from geo_assets.raster.render.encoding import encode
from geo_assets.raster.render.painting import Painter
from geo_assets.raster.render.pixels import Pixels, pack_contributors, pack_pixels


@dataclass(frozen=True, slots=True)
class TileEncoder:
    """Paints and encodes a layer's tiles."""

    painter: Painter
    recipe: Recipe
    metatile_zoom: int

    def encode(self, rendered: RenderedTile, scenes: Sequence[int]) -> EncodedTile:
        """Encode a tile, with the extra objects that its parents and `explain` need.

        `scenes` are the numbers of the scenes that touch the tile.
        """
        if (pixels := rendered.pixels) is None:
            return EncodedTile(rendered.tile, TileContent(), [])
        image = encode(self.painter.paint(pixels), self.recipe)
        used = tuple(position for position, scene in enumerate(scenes) if scene in rendered.used)
        data = [image]
        if rendered.tile.z <= self.metatile_zoom:
            data.append(pack_pixels(pixels))
        if rendered.contributors:
            data.append(pack_contributors(rendered.contributors))
        content = TileContent(sha256(image), len(image), pixels.valid_percent, used)
        return EncodedTile(rendered.tile, content, data)

    def from_children(self, tile: Tile, children: Sequence[Pixels | None]) -> EncodedTile:
        """Downsample four children's pixels, and encode the result."""
        return self.encode(RenderedTile(tile, downsample(children, self.recipe.style)), ())


@dataclass(frozen=True, slots=True)
class MetatileJob:
    """Renders and encodes one metatile in a worker. See `ledger.plans.Job`."""

    metatile: Metatile
    encoder: TileEncoder
    runs_in_database: bool = False

    def render(self, wanted: Plan) -> Iterator[EncodedTile]:
        """Render the whole metatile, and encode only the wanted tiles."""
        for rendered in self.metatile.render():
            if rendered.tile in wanted:
                yield self.encoder.encode(rendered, wanted[rendered.tile].scenes)
