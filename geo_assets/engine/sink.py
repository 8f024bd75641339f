"""Storing tiles' objects. Workers do this themselves, so that no pixel crosses a pipe."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.checkpoints import Checkpoint
from geo_assets.ledger.plans import EncodedTile, Job, Plan, PlannedTile, TileContent
from geo_assets.storage.store import Store, StoreObject, has_map, objects_of

Contents = dict[Tile, TileContent]


@dataclass(frozen=True)
class Sink:
    store: Store
    layer: str
    recipe: Recipe
    layout: Layout

    def put_job(self, job: Job, wanted: Plan, checkpoint: Checkpoint) -> tuple[Contents, bool]:
        """The wanted tiles' contents, and whether a checkpoint spared rendering them."""
        finished = checkpoint.resume()
        if all(planned.work_key in finished for planned in wanted.values()):
            return {tile: finished[planned.work_key] for tile, planned in wanted.items()}, True
        contents, sizes = self.put(job.make(wanted), wanted)
        checkpoint.save({wanted[tile].work_key: one for tile, one in contents.items()}, sizes)
        return contents, False

    def put(self, tiles: Iterable[EncodedTile], plan: Plan) -> tuple[Contents, dict[str, int]]:
        """Returns what each tile holds, and each object's size."""
        contents: Contents = {}
        sizes: dict[str, int] = {}

        def objects() -> Iterator[StoreObject]:
            for made in tiles:
                contents[made.tile], stored = made.content, self._objects(made, plan[made.tile])
                sizes.update((one.name, len(one.data)) for one in stored)
                yield from stored

        self.store.put(objects())
        return contents, sizes

    def still_held(self, contents: Mapping[Tile, TileContent], plan: Plan) -> Contents:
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

    def _names(self, tile: Tile, key: bytes, content: TileContent) -> list[str]:
        if content.sha256 is None:
            return []
        mapped = has_map(len(content.used), content.valid_percent)
        extension = self.recipe.extension
        return objects_of(self.layer, tile, key, extension, self.layout.top_zoom, mapped)

    def _objects(self, made: EncodedTile, planned: PlannedTile) -> list[StoreObject]:
        metadata = {
            "source-digest": planned.source_digest.hex(),
            "recipe-version": self._recipe_version,
        }
        names = self._names(made.tile, planned.work_key, made.content)
        return [StoreObject(*pair, metadata) for pair in zip(names, made.data, strict=True)]
