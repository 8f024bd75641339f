"""Define the name and the bytes of a pack.

A pack holds the bytes of its tiles, then their arrays, then their contributor maps, and then an
index. It ends with the length of the index and a signature.
"""

import json
import re
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from geo_assets.core.grid import METATILE_LEVELS, Tile
from geo_assets.core.keys import sha256
from geo_assets.ledger.plans import TileContent

Extra = Literal["arrays", "contributors"]
ObjectKind = Literal["tiles", Extra]
KINDS: tuple[ObjectKind, ...] = ("tiles", "arrays", "contributors")

PACK_NAME = re.compile(r"layers/[^/]+/packs/([12]?\d)/(\d{1,9})/(\d{1,9})-([0-9a-f]{64})\.pack")
_TRAILER, _SIGNATURE = struct.Struct("<I8s"), b"geopack2"


class DamagedPack(ValueError):
    """The bytes are not those of a whole pack."""


class PackedTile(NamedTuple):
    """A tile in a pack. An empty one has no objects, and `gc` may have removed some of another."""

    tile: Tile
    work_key: bytes
    content: TileContent
    objects: Mapping[ObjectKind, bytes]


class PackId(NamedTuple):
    """Identifies one of a layer's packs."""

    root: Tile
    """An ancestor of all its tiles, at most `METATILE_LEVELS` zooms above any of them."""
    digest: bytes

    @classmethod
    def of_job(cls, root: Tile, work_keys: Iterable[bytes]) -> "PackId":
        """Identify the pack that has all the objects of these tiles."""
        return cls(root, sha256(b"".join(sorted(work_keys))))

    @classmethod
    def of_part(cls, root: Tile, tiles: Iterable[PackedTile]) -> "PackId":
        """Identify a pack that may lack some objects of its tiles."""
        held = (tile.work_key + kind.encode() for tile in tiles for kind in tile.objects)
        return cls(root, sha256(b"".join(sorted(held))))

    @classmethod
    def parse(cls, name: str) -> "PackId | None":
        if not (match := PACK_NAME.fullmatch(name)):
            return None
        return cls(Tile(*map(int, match.group(1, 2, 3))), bytes.fromhex(match[4]))

    def name(self, layer_name: str) -> str:
        return f"layers/{layer_name}/packs/{self.root}-{self.digest.hex()}.pack"


class Pack(NamedTuple):
    """Where the objects lie in a pack. This is a row of the table `pack`."""

    id: PackId
    size: int
    keys: Sequence[bytes]
    """The work keys of the tiles that have an object."""
    sizes: Sequence[Sequence[int]]
    """For each of `KINDS`, the size of each tile's object, or 0 if it has none."""

    def objects(self) -> Iterator[tuple[bytes, ObjectKind, int, int]]:
        """Yield the work key, the kind, the offset and the size of each object."""
        start = 0
        for kind, sizes in zip(KINDS, self.sizes, strict=True):
            for key, size in zip(self.keys, sizes, strict=True):
                if size:
                    yield key, kind, start, size
                    start += size


def root_for(tile: Tile) -> Tile:
    """Return the root of the pack for a tile that no job renders."""
    return tile.ancestor(tile.z - tile.z % (METATILE_LEVELS + 1))


def encode_pack(id_: PackId, tiles: Iterable[PackedTile]) -> tuple[Pack, bytes]:
    """Return the layout and the bytes of a pack."""
    ordered = sorted(tiles, key=lambda packed: packed.tile)
    pictures, *extras = ([packed.objects.get(kind, b"") for packed in ordered] for kind in KINDS)
    extra_bytes = b"".join(data for of_kind in extras for data in of_kind)
    index = {
        "tiles": [
            [*tile, key.hex(), content.sha256 and content.sha256.hex(), *content[1:]]
            for tile, key, content, _ in ordered
        ],
        "sizes": [list(map(len, of_kind)) for of_kind in (pictures, *extras)],
        "extras_crc32": zlib.crc32(extra_bytes),
    }
    packed_index = zlib.compress(json.dumps(index, separators=(",", ":")).encode(), 1)
    trailer = _TRAILER.pack(len(packed_index), _SIGNATURE)
    data = b"".join([*pictures, extra_bytes, packed_index, trailer])
    return _layout(id_, len(data), index), data


def tail_length(tail: bytes) -> int:
    """Return how many of a pack's last bytes `decode_layout` needs, given at least 12 of them."""
    if not tail.endswith(_SIGNATURE) or len(tail) < _TRAILER.size:
        raise DamagedPack
    return int(_TRAILER.unpack(tail[-_TRAILER.size :])[0]) + _TRAILER.size


def decode_layout(id_: PackId, size: int, tail: bytes) -> Pack:
    """Return the layout of a pack of that size from its last bytes. Raises DamagedPack."""
    return _layout(id_, size, _index(size, tail))


def decode_pack(data: bytes, *, check: bool) -> list[PackedTile]:
    """Return a pack's tiles. Raises DamagedPack if its index, or with `check` any byte, is bad."""
    index, start = _index(len(data), data), 0
    objects: list[dict[ObjectKind, bytes]] = [{} for _ in index["tiles"]]
    for kind, sizes in zip(KINDS, index["sizes"], strict=True):
        for own, size in zip(objects, sizes, strict=True):
            if size:
                own[kind], start = data[start : start + size], start + size
    tiles = [
        PackedTile(
            Tile(z, x, y),
            bytes.fromhex(key),
            TileContent(digest and bytes.fromhex(digest), size, valid, tuple(used), left_out),
            own,
        )
        for (z, x, y, key, digest, size, valid, used, left_out), own in zip(
            index["tiles"], objects, strict=True
        )
    ]
    if check:
        pictures = ((each.objects.get("tiles"), each.content.sha256) for each in tiles)
        if zlib.crc32(data[sum(index["sizes"][0]) : start]) != index["extras_crc32"] or any(
            picture and sha256(picture) != digest for picture, digest in pictures
        ):
            raise DamagedPack
    return tiles


def _index(size: int, tail: bytes) -> Any:
    length = tail_length(tail)
    try:
        index = json.loads(zlib.decompress(tail[-length : -_TRAILER.size]))
    except (zlib.error, ValueError):
        raise DamagedPack from None
    if sum(map(sum, index["sizes"])) + length != size:
        raise DamagedPack
    return index


def _layout(id_: PackId, size: int, index: Any) -> Pack:
    held = [at for at, sizes in enumerate(zip(*index["sizes"], strict=True)) if any(sizes)]
    keys = [bytes.fromhex(index["tiles"][at][3]) for at in held]
    return Pack(id_, size, keys, [[sizes[at] for at in held] for sizes in index["sizes"]])
