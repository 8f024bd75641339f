"""Save and resume checkpoints, which record the metatiles that a run finished within a block.

Losing a checkpoint only costs time, so errors from the store are ignored.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from geo_assets.core.errors import StoreError
from geo_assets.core.grid import Tile
from geo_assets.core.keys import canonical_json
from geo_assets.ledger.plans import TileContent
from geo_assets.storage.store import CHECKPOINTS, Store, StoreObject, checkpoint_name

LIFE_IN_DAYS = 7


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """The checkpoint of one metatile. It is handed to the worker that renders the metatile."""

    store: Store
    name: str
    earlier: tuple[str, ...]
    """The names of the checkpoints that other runs left for the same metatile."""

    def save(self, contents: Mapping[bytes, TileContent], objects: Mapping[str, int]) -> None:
        """Save the content of each work key, and the size of every object that was stored."""
        tiles = {
            key.hex(): [content.sha256 and content.sha256.hex(), *content[1:]]
            for key, content in contents.items()
        }
        with suppress(StoreError):
            self.store.put([StoreObject(self.name, canonical_json([tiles, objects]))])

    def resume(self) -> dict[bytes, TileContent]:
        """Return what earlier runs finished, by work key, if its objects still have their sizes."""
        contents = {}
        for name in self.earlier:
            with suppress(StoreError, ValueError):  # It has gone, or a power cut emptied it.
                tiles, objects = json.loads(self.store.get(name))
                if self.store.sizes(list(objects)) == list(objects.values()):
                    for key, (digest, size, valid, used, left_out) in tiles.items():
                        digest = digest and bytes.fromhex(digest)
                        content = TileContent(digest, size, valid, tuple(used), left_out)
                        contents[bytes.fromhex(key)] = content
        return contents


@dataclass(frozen=True, slots=True)
class Checkpoints:
    """The checkpoints of one run, and those that were in the store when it began."""

    store: Store
    run_id: str
    _found: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @classmethod
    def open(cls, store: Store, run_id: str) -> "Checkpoints":
        checkpoints = cls(store, run_id)
        with suppress(StoreError):
            for name in store.listing(CHECKPOINTS):
                checkpoints._found[_without_run(name)].append(name)
        return checkpoints

    def of(self, layer_name: str, metatile: Tile) -> Checkpoint:
        name = checkpoint_name(self.run_id, layer_name, metatile)
        return Checkpoint(self.store, name, tuple(self._found.get(_without_run(name), ())))

    def discard(self, checkpoints: Iterable[Checkpoint]) -> None:
        """Delete checkpoints. Call it after their block has been committed."""
        if names := [name for saved in checkpoints for name in (saved.name, *saved.earlier)]:
            with suppress(StoreError):
                self.store.delete(names)


def _without_run(name: str) -> str:
    return name.split("/", 2)[-1]
