"""Checkpoints: how far a run got in a block. Losing one, at any moment, costs only time."""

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
    """One metatile's, for the worker that is given it."""

    store: Store
    name: str
    earlier: tuple[str, ...]
    """The names of those that other runs left for the same metatile."""

    def save(self, contents: Mapping[bytes, TileContent], objects: Mapping[str, int]) -> None:
        """What each work key holds, and the size of every object that was stored for them."""
        tiles = {
            key.hex(): [one.sha256 and one.sha256.hex(), *one[1:]] for key, one in contents.items()
        }
        with suppress(StoreError):
            self.store.put([StoreObject(self.name, canonical_json([tiles, objects]))])

    def resume(self) -> dict[bytes, TileContent]:
        """What earlier runs finished, by work key, provided that their objects are still whole."""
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
    """One run's, and those that it found when it began."""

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

    def of(self, layer: str, metatile: Tile) -> Checkpoint:
        name = checkpoint_name(self.run_id, layer, metatile)
        return Checkpoint(self.store, name, tuple(self._found.get(_without_run(name), ())))

    def discard(self, checkpoints: Iterable[Checkpoint]) -> None:
        """Once their block has committed."""
        if names := [name for one in checkpoints for name in (one.name, *one.earlier)]:
            with suppress(StoreError):
                self.store.delete(names)


def _without_run(name: str) -> str:
    return name.split("/", 2)[-1]
