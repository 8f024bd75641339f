"""The tile store, which is the only code that knows where a tile's bytes are.

A tile that is not empty has one object with its bytes. An image tile may also have extra objects:
a lossless array, from which lower zooms are rendered, and a map of the scenes that gave each pixel.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from geo_assets.core.formats import FORMATS, Format
from geo_assets.core.grid import Tile, metatile_zoom
from geo_assets.storage.store import Store, StoreObject, check_digest

Extra = Literal["arrays", "contributors"]

_TILES_READ_AT_ONCE = 128


class TileRef(NamedTuple):
    """Identifies the stored bytes of one version of a tile."""

    tile: Tile
    work_key: bytes
    format: Format
    sha256: bytes
    size: int
    extras: tuple[Extra, ...] = ()
    """Its extra objects, for a caller that needs them."""


class NewTile(NamedTuple):
    """A tile to be stored."""

    ref: TileRef
    objects: Sequence[bytes]
    """The tile's bytes, followed by one object for each of `ref.extras`."""
    metadata: Mapping[str, str] | None = None


def has_contributor_map(used_scenes: int, valid_percent: float) -> bool:
    """Return whether a top-zoom tile has such a map. It does unless one scene gave every pixel."""
    return used_scenes > 1 or 0 < valid_percent < 100


def extras_of(
    tile: Tile, format_: Format, top_zoom: int, used_scenes: int, valid_percent: float
) -> tuple[Extra, ...]:
    """Return the extra objects that are stored with a tile that is not empty."""
    if not FORMATS[format_].is_image:
        return ()
    extras = list[Extra]()
    if tile.z <= metatile_zoom(top_zoom):
        extras.append("arrays")
    if tile.z == top_zoom and has_contributor_map(used_scenes, valid_percent):
        extras.append("contributors")
    return tuple(extras)


@dataclass(frozen=True, slots=True)
class TileStore:
    """The tiles of one layer in a store. Every method raises StoreError if the store fails."""

    store: Store
    layer_name: str

    def put(self, tiles: Iterable[NewTile]) -> dict[str, int]:
        """Store the tiles as they are produced, and return the size of each object by its name."""
        sizes = {}

        def objects() -> Iterator[StoreObject]:
            for ref, contents, metadata in tiles:
                for name, data in zip(self.names(ref), contents, strict=True):
                    sizes[name] = len(data)
                    yield StoreObject(name, data, metadata)

        self.store.put(objects())
        return sizes

    def get(self, ref: TileRef) -> bytes:
        """Return the tile's bytes, after checking them against its digest."""
        name = self.name(ref)
        return check_digest(self.store, name, self.store.get(name), ref.sha256)

    def read(self, refs: Iterable[TileRef]) -> Iterator[bytes]:
        """Yield the checked bytes of many tiles in order, holding few in memory at once."""
        waiting = iter(refs)
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            while batch := list(islice(waiting, _TILES_READ_AT_ONCE)):
                yield from pool.map(self.get, batch)

    def copy_to(self, ref: TileRef, path: Path) -> None:
        """Copy the tile's bytes to a local file in the quickest way, without checking them."""
        self.store.copy_to(self.name(ref), path)

    def get_extra(self, extra: Extra, tile: Tile, work_key: bytes) -> bytes:
        """Return one of a tile's extra objects."""
        return self.store.get(self._extra_name(extra, tile, work_key))

    def missing(self, refs: Sequence[TileRef]) -> list[TileRef]:
        """Return the tiles that lack an object, or whose bytes have the wrong size."""
        sizes = iter(self.store.sizes([name for ref in refs for name in self.names(ref)]))
        found = ((ref, list(islice(sizes, 1 + len(ref.extras)))) for ref in refs)
        return [ref for ref, own in found if not all(own) or own[0] != ref.size]

    def name(self, ref: TileRef) -> str:
        """Return the name of the object that holds the tile's bytes."""
        extension = FORMATS[ref.format].extension
        return f"layers/{self.layer_name}/tiles/{ref.tile}-{ref.work_key.hex()}.{extension}"

    def names(self, ref: TileRef) -> list[str]:
        """Return the names of the tile's own object and of its extra objects, in that order."""
        extras = (self._extra_name(extra, ref.tile, ref.work_key) for extra in ref.extras)
        return [self.name(ref), *extras]

    def _extra_name(self, extra: Extra, tile: Tile, work_key: bytes) -> str:
        return f"layers/{self.layer_name}/{extra}/{tile}-{work_key.hex()}.npz.zst"
