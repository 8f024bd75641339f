"""The tile store, which is the only code that knows where a tile's bytes are.

A tile that is not empty has one object with its bytes. An image tile may also have extra objects:
a lossless array, from which lower zooms are rendered, and a map of the scenes that gave each pixel.
Objects lie in packs. One that no pack holds may be a file of its own, from format version 1.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from geo_assets.core.errors import StoreError
from geo_assets.core.formats import EXTENSIONS, FORMATS, Format
from geo_assets.core.grid import Tile, metatile_zoom
from geo_assets.core.keys import sha256
from geo_assets.ledger.packs.layout import (
    Extra,
    ObjectKind,
    PackedTile,
    PackId,
    root_for,
)
from geo_assets.ledger.packs.stored import StoredPacks
from geo_assets.ledger.packs.table import Span, find_spans
from geo_assets.ledger.plans import TileContent
from geo_assets.sql import Connection
from geo_assets.storage.store import Store, check_digest

Column = tuple[int, int]
"""The `z` and `x` that a column of tiles shares. Working by columns keeps memory bounded."""

_TILES_READ_AT_ONCE = 256
_LARGEST_GAP = 1 << 20
"""Reading this many unwanted bytes of a pack is cheaper than another request."""


class TileRef(NamedTuple):
    """Identifies the stored bytes of one version of a tile."""

    tile: Tile
    work_key: bytes
    format: Format
    sha256: bytes
    size: int
    extras: tuple[Extra, ...] = ()
    """The tile's extra objects. A caller that needs only the tile's bytes may leave them out."""

    @property
    def kinds(self) -> tuple[ObjectKind, ...]:
        return ("tiles", *self.extras)


class TileObject(NamedTuple):
    """One of a tile's objects, and its place in the store."""

    ref: TileRef
    kind: ObjectKind
    span: Span


class DamagedObject(NamedTuple):
    """An object of a tile that is missing from the store or has the wrong bytes."""

    ref: TileRef
    kind: ObjectKind
    name: str
    """The name of its pack or its own file, for messages and reports."""
    missing: bool
    """True if the object does not exist, and False if it exists with the wrong bytes."""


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


def read_spans(store: Store, spans: Sequence[Span]) -> list[bytes]:
    """Return the bytes of each span. Neighbours in a pack are read together."""
    runs, found = list[list[Span]](), dict[Span, bytes]()
    for span in sorted(set(spans)):
        last = runs[-1][-1] if runs else None
        if last and last.name == span.name and span.start - _end(last) <= _LARGEST_GAP:
            runs[-1].append(span)
        else:
            runs.append([span])
    for run in runs:
        name, start, size, _ = run[0]
        if size is None:
            found[run[0]] = store.get(name)
            continue
        data = store.get_range(name, start, _end(run[-1]) - start)
        found |= {span: data[span.start - start : _end(span) - start] for span in run}
    return [found[span] for span in spans]


def read_checked(store: Store, objects: Sequence[TileObject]) -> list[bytes]:
    """Return the bytes of tiles that have been located, after checking their digests."""
    contents = read_spans(store, [each.span for each in objects])
    for (ref, _, span), data in zip(objects, contents, strict=True):
        check_digest(store, span.name, data, ref.sha256)
    return contents


def by_pack(objects: Iterable[TileObject]) -> list[list[TileObject]]:
    """Group objects by the pack or the file that holds them."""
    groups = defaultdict(list)
    for each in objects:
        groups[each.span.name].append(each)
    return list(groups.values())


def _end(span: Span) -> int:
    return span.start + (span.size or 0)


@dataclass(frozen=True, slots=True)
class TileStore:
    """The tiles of one layer in a store. Every method raises StoreError if the store fails."""

    connection: Connection
    store: Store
    layer_name: str

    @property
    def packs(self) -> StoredPacks:
        return StoredPacks(self.connection, self.store, self.layer_name)

    def locate(self, refs: Sequence[TileRef]) -> list[TileObject]:
        """Return each tile's own object, followed by its extra ones. They may not exist."""
        spans = find_spans(
            self.connection, self.layer_name, {ref.work_key: ref.tile for ref in refs}
        )
        return [
            TileObject(ref, kind, spans.get((ref.work_key, kind)) or self._own_file(ref, kind))
            for ref in refs
            for kind in ref.kinds
        ]

    def get(self, ref: TileRef) -> bytes:
        """Return the tile's bytes, after checking them against its digest."""
        try:
            return read_checked(self.store, self.locate([ref])[:1])[0]
        except StoreError:  # `gc` may have just moved the tile to another pack.
            return read_checked(self.store, self.locate([ref])[:1])[0]

    def read(self, refs: Iterable[TileRef]) -> Iterator[bytes]:
        """Yield the checked bytes of many tiles in order. Hold the layer's objects lock."""
        waiting = iter(refs)
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            while batch := list(islice(waiting, _TILES_READ_AT_ONCE)):
                groups = by_pack(each for each in self.locate(batch) if each.kind == "tiles")
                contents = pool.map(lambda group: read_checked(self.store, group), groups)
                keys = (each.ref.work_key for each in chain(*groups))
                found = dict(zip(keys, chain.from_iterable(contents), strict=True))
                yield from (found[ref.work_key] for ref in batch)

    def get_extras(self, extra: Extra, keys: Mapping[Tile, bytes]) -> dict[Tile, bytes]:
        """Return one kind of extra object of the tiles that have these work keys."""
        refs = [TileRef(tile, key, "png", b"", 0, (extra,)) for tile, key in keys.items()]

        def attempt() -> dict[Tile, bytes]:
            spans = [each.span for each in self.locate(refs) if each.kind == extra]
            return dict(zip(keys, read_spans(self.store, spans), strict=True))

        try:
            return attempt()
        except StoreError:  # As in `get`.
            return attempt()

    def missing(self, refs: Sequence[TileRef]) -> list[TileRef]:
        """Return the tiles that lack an object, or have one in a file of the wrong size."""
        return list(dict.fromkeys(damaged.ref for damaged in self.check_sizes(refs)))

    def first_damaged(self, refs: Iterable[TileRef]) -> DamagedObject | None:
        """Read the tiles, and return the first that is missing or differs from its digest."""
        waiting = iter(refs)
        while batch := list(islice(waiting, 4 * _TILES_READ_AT_ONCE)):
            if damaged := self.check_contents(batch, lambda *_: True):
                return damaged[0]
        return None

    def check_sizes(self, refs: Sequence[TileRef]) -> list[DamagedObject]:
        """Return the objects whose file is missing or has the wrong size. None is read."""
        return self._wrong_sizes(self.locate(refs))

    def check_contents(
        self, refs: Sequence[TileRef], is_extra_intact: Callable[[TileRef, bytes], bool]
    ) -> list[DamagedObject]:
        """Return what `check_sizes` does, followed by the other objects that have wrong bytes.

        Args:
            is_extra_intact: Checks the bytes of an extra object, for which a ref has no digest.
        """

        def with_wrong_bytes(group: list[TileObject]) -> list[TileObject]:
            name, _, _, pack_size = group[0].span
            if (id_ := PackId.parse(name)) and not self.packs.read_layout(id_, pack_size or 0):
                return group
            contents = read_spans(self.store, [each.span for each in group])
            return [
                each
                for each, data in zip(group, contents, strict=True)
                if not (
                    sha256(data) == each.ref.sha256
                    if each.kind == "tiles"
                    else is_extra_intact(each.ref, data)
                )
            ]

        damaged = self._wrong_sizes(objects := self.locate(refs))
        reported = {damage.name for damage in damaged}
        groups = by_pack(each for each in objects if each.span.name not in reported)
        with ThreadPoolExecutor(self.store.concurrency) as pool:
            wrong = chain.from_iterable(pool.map(with_wrong_bytes, groups))
            return damaged + [
                DamagedObject(ref, kind, span.name, False) for ref, kind, span in wrong
            ]

    def delete_damaged(self, damaged: Iterable[DamagedObject]) -> None:
        """Remove the damaged objects that exist. Their packs must have been salvaged first."""
        by_name = defaultdict(set)
        for ref, kind, name, missing in damaged:
            if not missing:
                by_name[name].add((ref.work_key, kind))
        for name, objects in by_name.items():
            if id_ := PackId.parse(name):
                self.packs.rewrite(id_, objects)
            else:
                self.store.delete([name])

    def restore(self, tiles: Iterable[tuple[TileRef, bytes]]) -> None:
        """Store the bytes of tiles again, without their extra objects."""
        by_root = defaultdict(list)
        for ref, data in tiles:
            content = TileContent(ref.sha256, ref.size)
            by_root[root_for(ref.tile)].append(
                PackedTile(ref.tile, ref.work_key, content, {"tiles": data})
            )
        for root, packed in by_root.items():
            self.packs.add(root, packed)

    def _wrong_sizes(self, objects: Sequence[TileObject]) -> list[DamagedObject]:
        names = {each.span.name for each in objects if each.span.pack_size}
        own_files = {each.span.name for each in objects} - names
        # Most stores have no file from format version 1, which one request shows.
        if own_files and self.store.folders(f"layers/{self.layer_name}/tiles"):
            names |= own_files
        sizes, damaged = dict(zip(names, self.store.sizes(list(names)), strict=True)), []
        for ref, kind, span in objects:
            found = sizes.get(span.name)
            expected = span.pack_size or (ref.size if kind == "tiles" else found)
            if not found or found != expected:
                damaged.append(DamagedObject(ref, kind, span.name, missing=found is None))
        return damaged

    def _own_file(self, ref: TileRef, kind: ObjectKind) -> Span:
        return Span(own_file_name(self.layer_name, ref, kind))


def own_file_name(layer_name: str, ref: TileRef, kind: ObjectKind) -> str:
    """Return the name under which format version 1 stored one of a tile's objects."""
    suffix = EXTENSIONS[ref.format] if kind == "tiles" else "npz.zst"
    return f"layers/{layer_name}/{kind}/{ref.tile}-{ref.work_key.hex()}.{suffix}"
