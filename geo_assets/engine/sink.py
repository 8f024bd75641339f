"""Store rendered tiles. Workers do this themselves, so that no pixels pass between processes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.checkpoints import Checkpoint
from geo_assets.ledger.plans import EncodedTile, Job, Plan, TileContent
from geo_assets.ledger.tile_store import NewTile, TileRef, TileStore, extras_of

Contents = dict[Tile, TileContent]


class JobResult(NamedTuple):
    """What a render job returns: the digest, size and coverage of each tile."""

    contents: Contents
    resumed: bool
    """Whether the tiles were found through a checkpoint instead of being rendered."""


@dataclass(frozen=True)
class Sink:
    """Stores the tiles of one revision under their work keys."""

    tiles: TileStore
    recipe: Recipe
    layout: Layout

    def put_job(self, job: Job, wanted: Plan, checkpoint: Checkpoint) -> JobResult:
        """Run a job and store its tiles, unless a checkpoint shows that they are stored."""
        finished = checkpoint.resume()
        if all(planned.work_key in finished for planned in wanted.values()):
            contents = {tile: finished[planned.work_key] for tile, planned in wanted.items()}
            return JobResult(contents, resumed=True)
        contents, sizes = self.put(job.render(wanted), wanted)
        by_key = {wanted[tile].work_key: content for tile, content in contents.items()}
        checkpoint.save(by_key, sizes)
        return JobResult(contents, resumed=False)

    def put(self, encoded: Iterable[EncodedTile], plan: Plan) -> tuple[Contents, dict[str, int]]:
        """Store the tiles. Return the content of each tile, and the size of each object."""
        contents: Contents = {}

        def new_tiles() -> Iterator[NewTile]:
            for tile, content, objects in encoded:
                contents[tile] = content
                if ref := self._ref(tile, plan[tile].work_key, content):
                    metadata = {
                        "source-digest": plan[tile].source_digest.hex(),
                        "recipe-version": self._recipe_version,
                    }
                    yield NewTile(ref, objects, metadata)

        return contents, self.tiles.put(new_tiles())

    def still_stored(self, contents: Mapping[Tile, TileContent], plan: Plan) -> Contents:
        """Return those of the tiles whose objects are all still in the store."""
        refs = (self._ref(tile, plan[tile].work_key, content) for tile, content in contents.items())
        missing = {ref.tile for ref in self.tiles.missing(list(filter(None, refs)))}
        return {tile: content for tile, content in contents.items() if tile not in missing}

    @cached_property
    def _recipe_version(self) -> str:
        return self.recipe.digest().hex()

    def _ref(self, tile: Tile, work_key: bytes, content: TileContent) -> TileRef | None:
        if content.sha256 is None:
            return None
        format_, top_zoom = self.recipe.format, self.layout.top_zoom
        extras = extras_of(
            tile,
            format_,
            top_zoom,
            len(content.used),
            content.valid_percent,
            self.recipe.records_gaps,
        )
        return TileRef(tile, work_key, format_, content.sha256, content.size, extras)
