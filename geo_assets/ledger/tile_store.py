"""The tile store, which is the only code that knows where a tile's bytes are.

A tile that is not empty has one object with its bytes. An image tile may also have extra objects:
a lossless array, from which lower zooms are rendered, and a map of the scenes that gave each pixel.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Literal, NamedTuple

from geo_assets.core.files import DRAFT
from geo_assets.core.formats import EXTENSIONS, FORMATS, Format
from geo_assets.core.grid import Tile, metatile_zoom
from geo_assets.core.keys import sha256
from geo_assets.core.progress import Task
from geo_assets.storage.store import Store, StoreObject, check_digest

Extra = Literal["arrays", "contributors"]
ObjectKind = Literal["tiles", Extra]

Column = tuple[int, int]
"""The `z` and `x` that a column of tiles shares. Working by columns keeps memory bounded."""

_TILES_READ_AT_ONCE = 128
_TILES_CHECKED_AT_ONCE = 1024

_COLUMN_FOLDER = re.compile(r"layers/[^/]+/\w+/(?P<z>[12]?[0-9])/(?P<x>[0-9]{1,9})")
_OWN_NAME = re.compile(
    rf"{_COLUMN_FOLDER.pattern}/[0-9]+-[0-9a-f]{{64}}\.({'|'.join(EXTENSIONS.values())}|npz\.zst)"
    rf"|.*/{DRAFT.pattern}"
)
"""Matches the names of tiles' objects, and of the temporary files of interrupted writes."""


class TileRef(NamedTuple):
    """Identifies the stored bytes of one version of a tile."""

    tile: Tile
    work_key: bytes
    format: Format
    sha256: bytes
    size: int
    extras: tuple[Extra, ...] = ()
    """The tile's extra objects. A caller that needs only the tile's bytes may leave them out."""


class NewTile(NamedTuple):
    """A tile to be stored."""

    ref: TileRef
    objects: Sequence[bytes]
    """The tile's bytes, followed by one object for each of `ref.extras`."""
    metadata: Mapping[str, str] | None = None


class DamagedObject(NamedTuple):
    """An object of a tile that is missing from the store or has the wrong bytes."""

    ref: TileRef
    kind: ObjectKind
    name: str
    """The object's name in the store, for messages and reports."""
    missing: bool
    """True if the object does not exist, and False if it exists with the wrong bytes."""


class Collected(NamedTuple):
    """The number and the total size of the objects that a garbage collection deleted."""

    objects: int
    bytes: int


def has_contributor_map(used_scenes: int, valid_percent: float, records_gaps: bool) -> bool:
    """Return whether a top-zoom tile has a map of the scenes that gave each of its pixels.

    A tile needs no map if it is empty, or if one scene gave every pixel and the recipe does not
    record why the others gave none.
    """
    return used_scenes > 1 or 0 < valid_percent < 100 or (records_gaps and used_scenes > 0)


def extras_of(
    tile: Tile,
    format_: Format,
    top_zoom: int,
    used_scenes: int,
    valid_percent: float,
    records_gaps: bool,
) -> tuple[Extra, ...]:
    """Return the extra objects that are stored with a tile that is not empty."""
    if not FORMATS[format_].is_image:
        return ()
    extras = list[Extra]()
    if tile.z <= metatile_zoom(top_zoom):
        extras.append("arrays")
    if tile.z == top_zoom and has_contributor_map(used_scenes, valid_percent, records_gaps):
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

    def has_tiles(self) -> bool:
        """Return whether the store holds any tile of the layer."""
        return bool(self.store.folders(self._folder("tiles")))

    def missing(self, refs: Sequence[TileRef]) -> list[TileRef]:
        """Return the tiles that lack an object, or whose bytes have the wrong size."""
        sizes = iter(self.store.sizes([name for ref in refs for name in self.names(ref)]))
        found = ((ref, list(islice(sizes, 1 + len(ref.extras)))) for ref in refs)
        return [ref for ref, own in found if not all(own) or own[0] != ref.size]

    def first_damaged(self, refs: Iterable[TileRef]) -> TileRef | None:
        """Read the tiles, and return the first whose bytes are missing or differ from its digest.

        Extra objects are not checked.
        """

        def is_damaged(ref: TileRef) -> bool:
            name = self.name(ref)
            if self.store.sizes([name]) != [ref.size]:
                return True
            return sha256(self.store.get(name)) != ref.sha256

        waiting = iter(refs)
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            while batch := list(islice(waiting, _TILES_CHECKED_AT_ONCE)):
                if damaged := next(compress(batch, pool.map(is_damaged, batch)), None):
                    return damaged
        return None

    def check_sizes(self, refs: Iterable[TileRef]) -> list[DamagedObject]:
        """Return the tiles' objects that are missing, are empty or have the wrong size.

        No object is read. Each column is listed in full, so pass one column's tiles at a time.
        """
        expected = list(self._objects(refs))
        folders = {name.rpartition("/")[0] for _, _, name in expected}
        sizes = {
            name: listed.size
            for folder in folders
            for name, listed in self.store.listing(folder).items()
        }
        return [
            DamagedObject(ref, kind, name, missing=name not in sizes)
            for ref, kind, name in expected
            if not sizes.get(name) or (kind == "tiles" and sizes[name] != ref.size)
        ]

    def check_contents(
        self, refs: Sequence[TileRef], is_extra_intact: Callable[[TileRef, bytes], bool]
    ) -> list[DamagedObject]:
        """Return what `check_sizes` does, followed by the other objects that have wrong bytes.

        Args:
            is_extra_intact: Checks the bytes of an extra object, for which a ref has no digest.
        """

        def has_wrong_bytes(suspect: DamagedObject) -> bool:
            data = self.store.get(suspect.name)
            if suspect.kind == "tiles":
                return sha256(data) != suspect.ref.sha256
            return not is_extra_intact(suspect.ref, data)

        damaged = self.check_sizes(refs)
        reported = {damage.name for damage in damaged}
        suspects = [
            DamagedObject(ref, kind, name, missing=False)
            for ref, kind, name in self._objects(refs)
            if name not in reported
        ]
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            return [*damaged, *compress(suspects, pool.map(has_wrong_bytes, suspects))]

    def delete_damaged(self, damaged: Iterable[DamagedObject]) -> None:
        """Delete the damaged objects that exist."""
        if names := [damage.name for damage in damaged if not damage.missing]:
            self.store.delete(names)

    def collect(
        self,
        kinds: Collection[ObjectKind],
        keep: Callable[[Column], Iterable[TileRef]],
        *,
        dry_run: bool = False,
    ) -> Collected:
        """Delete the layer's objects of the given kinds, except those of the tiles to keep.

        Temporary files of interrupted writes are deleted too. Files with any other name are left.

        Args:
            keep: Returns the tiles to keep in one column, each with its extra objects.
            dry_run: Count the objects without deleting them.
        """
        zooms = (zoom for kind in kinds for zoom in self.store.folders(self._folder(kind)))
        folders = (folder for zoom in zooms for folder in self.store.folders(zoom))
        columns = list(filter(None, map(_COLUMN_FOLDER.fullmatch, folders)))
        task = Task(f"Looking through the objects of {self.layer_name}", len(columns))
        count = total_size = 0
        for column in columns:
            kept_refs = keep((int(column["z"]), int(column["x"])))
            kept_names = {name for ref in kept_refs for name in self.names(ref)}
            garbage = {
                name: listed.size
                for name, listed in self.store.listing(column[0]).items()
                if name not in kept_names and _OWN_NAME.fullmatch(name)
            }
            if garbage and not dry_run:
                self.store.delete(list(garbage))
            count += len(garbage)
            total_size += sum(garbage.values())
            task.advance()
        return Collected(count, total_size)

    def name(self, ref: TileRef) -> str:
        """Return the name of the object that holds the tile's bytes."""
        return f"{self._folder('tiles')}/{ref.tile}-{ref.work_key.hex()}.{EXTENSIONS[ref.format]}"

    def names(self, ref: TileRef) -> list[str]:
        """Return the names of the tile's own object and of its extra objects, in that order."""
        extras = (self._extra_name(extra, ref.tile, ref.work_key) for extra in ref.extras)
        return [self.name(ref), *extras]

    def _objects(self, refs: Iterable[TileRef]) -> Iterator[tuple[TileRef, ObjectKind, str]]:
        """Yield the tile, the kind and the name of every object that the tiles should have."""
        for ref in refs:
            yield ref, "tiles", self.name(ref)
            for extra in ref.extras:
                yield ref, extra, self._extra_name(extra, ref.tile, ref.work_key)

    def _extra_name(self, extra: Extra, tile: Tile, work_key: bytes) -> str:
        return f"{self._folder(extra)}/{tile}-{work_key.hex()}.npz.zst"

    def _folder(self, kind: ObjectKind) -> str:
        return f"layers/{self.layer_name}/{kind}"
