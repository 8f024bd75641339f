"""Storing tiles' objects. Workers do this themselves, so that no pixel crosses a pipe."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from geo_assets.grid import Layout, Tile
from geo_assets.keys import Recipe, sha256
from geo_assets.render.encoding import encode
from geo_assets.render.painting import Painter
from geo_assets.render.pixels import pack_contributors, pack_pixels
from geo_assets.state.checkpoints import Checkpoint
from geo_assets.store import Store, StoreObject, has_map, objects_of
from geo_assets.tiling.content import Content
from geo_assets.tiling.metatile import Metatile, RenderedTile
from geo_assets.tiling.plan import Plan, PlannedTile

Contents = dict[Tile, Content]


@dataclass(frozen=True)
class Sink:
    store: Store
    layer: str
    recipe: Recipe
    layout: Layout
    painter: Painter

    def put_metatile(
        self, metatile: Metatile, wanted: Plan, checkpoint: Checkpoint
    ) -> tuple[Contents, bool]:
        """The wanted tiles' contents, and whether a checkpoint spared rendering them."""
        finished = checkpoint.resume()
        if all(planned.work_key in finished for planned in wanted.values()):
            return {tile: finished[planned.work_key] for tile, planned in wanted.items()}, True
        # All of it is computed, but only the wanted tiles are encoded and stored.
        contents, sizes = self.put((one for one in metatile.render() if one.tile in wanted), wanted)
        checkpoint.save({wanted[tile].work_key: one for tile, one in contents.items()}, sizes)
        return contents, False

    def put(self, tiles: Iterable[RenderedTile], plan: Plan) -> tuple[Contents, dict[str, int]]:
        """Returns what each tile holds, and each object's size."""
        contents: Contents = {}
        sizes: dict[str, int] = {}

        def objects() -> Iterator[StoreObject]:
            for rendered in tiles:
                contents[rendered.tile], made = self._encode(rendered, plan[rendered.tile])
                sizes.update((one.name, len(one.data)) for one in made)
                yield from made

        self.store.put(objects())
        return contents, sizes

    def still_held(self, contents: Mapping[Tile, Content], plan: Plan) -> Contents:
        """Those for which everything that `put` once stored is still there."""
        names = {
            tile: self._names(tile, plan[tile].work_key, one) for tile, one in contents.items()
        }
        sizes = iter(self.store.sizes([name for some in names.values() for name in some]))
        found = {tile: list(islice(sizes, len(some))) for tile, some in names.items()}
        return {
            tile: content
            for tile, content in contents.items()
            if not content.sha256 or (all(found[tile]) and found[tile][0] == content.size)
        }

    @cached_property
    def _recipe_version(self) -> str:
        return self.recipe.digest().hex()

    def _names(self, tile: Tile, key: bytes, content: Content) -> list[str]:
        if content.sha256 is None:
            return []
        mapped = has_map(len(content.used), content.valid_percent)
        extension = self.recipe.extension
        return objects_of(self.layer, tile, key, extension, self.layout.top_zoom, mapped)

    def _encode(
        self, rendered: RenderedTile, planned: PlannedTile
    ) -> tuple[Content, list[StoreObject]]:
        if (pixels := rendered.pixels) is None:
            return Content(), []
        picture = encode(self.painter.paint(pixels), self.recipe)
        used = tuple(at for at, scene in enumerate(planned.scenes) if scene in rendered.used)
        content = Content(sha256(picture), len(picture), pixels.valid_percent, used)
        data = [picture]
        if rendered.tile.z <= self.layout.metatile_zoom:
            data.append(pack_pixels(pixels))
        if rendered.contributors:
            data.append(pack_contributors(rendered.contributors))
        metadata = {
            "source-digest": planned.source_digest.hex(),
            "recipe-version": self._recipe_version,
        }
        names = self._names(rendered.tile, planned.work_key, content)
        return content, [StoreObject(*pair, metadata) for pair in zip(names, data, strict=True)]
