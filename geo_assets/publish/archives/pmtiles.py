"""Write PMTiles version 3.

The `pmtiles` package has a writer, but it holds every directory entry in memory.
"""

import gzip
import json
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, cast

from pmtiles.tile import (
    Compression,
    Entry,
    HeaderDict,
    TileType,
    serialize_directory,
    serialize_header,
    zxy_to_tileid,
)

from geo_assets.publish.archives.contents import Contents
from geo_assets.publish.archives.index import Index, indexing
from geo_assets.publish.archives.writer import ArchiveWriter

_HEADER = 127
_ROOT_ENTRIES = 1_200
"""The root directory must end within the first 16 kB, however badly it compresses."""
_LEAF_ENTRIES = 4_096
_TYPES = {"png": TileType.PNG, "jpg": TileType.JPEG, "webp": TileType.WEBP, "mvt": TileType.MVT}


def write_pmtiles(path: Path, contents: Contents, metadata: Mapping[str, Any]) -> None:
    """Write a clustered archive in which equal tiles are stored once."""
    with (
        indexing(path, contents) as index,
        path.with_name("leaves").open("w+b") as leaves,
        path.open("wb") as file,
    ):
        entries = _runs(index.lay_out(lambda tile: zxy_to_tileid(*tile)))
        root, count = _directories(entries, index, leaves)
        metadata = index.with_actual_zooms(metadata)
        described = gzip.compress(json.dumps(metadata).encode(), mtime=0)
        lengths = {
            "root": len(root),
            "metadata": len(described),
            "leaf_directory": leaves.tell(),
            "tile_data": index.length,
        }
        header = _header(lengths, index, count, metadata)
        if contents.release.recipe.gzip:
            header["tile_compression"] = Compression.GZIP
        file.write(serialize_header(header) + root + described)
        leaves.seek(0)
        shutil.copyfileobj(leaves, file)
        file.writelines(data for _, data in index.data())


WRITER = ArchiveWriter(write_pmtiles, "application/vnd.pmtiles")


def _runs(tiles: Iterable[tuple[int, int, int]]) -> Iterator[Entry]:
    """Yield directory entries. Consecutive tile ids that have the same bytes share an entry."""
    run = None
    for number, start, size in tiles:
        if run and (run.tile_id + run.run_length, run.offset) == (number, start):
            run.run_length += 1
            continue
        if run:
            yield run
        run = Entry(number, start, size, 1)
    if run:
        yield run


def _directories(entries: Iterator[Entry], index: Index, leaves: BinaryIO) -> tuple[bytes, int]:
    """Write any leaf directories, and return the root directory and the number of entries."""
    first = list(islice(entries, _ROOT_ENTRIES + 1))
    if len(first) <= _ROOT_ENTRIES:
        return serialize_directory(first), len(first)
    rest, pointers, count = chain(first, entries), [], 0
    size = max(_LEAF_ENTRIES, -(-index.tiles // _ROOT_ENTRIES))
    while leaf := list(islice(rest, size)):
        start, count = leaves.tell(), count + len(leaf)
        pointers.append(Entry(leaf[0].tile_id, start, leaves.write(serialize_directory(leaf)), 0))
    return serialize_directory(pointers), count


def _header(
    lengths: Mapping[str, int], index: Index, entries: int, metadata: Mapping[str, Any]
) -> HeaderDict:
    """Build the header. `lengths` gives the size of each section, in the order of the file."""
    header: dict[str, Any] = {
        "addressed_tiles_count": index.tiles,
        "tile_entries_count": entries,
        "tile_contents_count": index.distinct_tiles,
        "clustered": True,
        "internal_compression": Compression.GZIP,
        "tile_compression": Compression.NONE,
        "tile_type": _TYPES[metadata["format"]],
        "min_zoom": metadata["minzoom"],
        "max_zoom": metadata["maxzoom"],
        "center_zoom": metadata["center"][2],
    }
    places = ("min_lon", "min_lat", "max_lon", "max_lat", "center_lon", "center_lat")
    for place, degrees in zip(places, metadata["bounds"] + metadata["center"][:2], strict=True):
        header[f"{place}_e7"] = round(degrees * 1e7)
    for axis, limit in (("lon", 180e7), ("lat", 90e7)):
        # `pmtiles verify` rejects bounds with no area, as a single point has.
        low, high = f"min_{axis}_e7", f"max_{axis}_e7"
        if header[low] == header[high]:
            header[low] -= header[low] > -limit
            header[high] += header[high] < limit
    start = _HEADER
    for section, length in lengths.items():
        header[f"{section}_offset"], header[f"{section}_length"] = start, length
        start += length
    return cast(HeaderDict, header)
