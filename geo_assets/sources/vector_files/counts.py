"""Correct a wrong feature count in a file's header, and refuse a file that is truncated.

GDAL trusts the count in the header. It also reads the missing part of a truncated file as features
without geometries or values. Correcting a count writes to the file, so pass only a copy.
"""

import math
import mmap
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np

from geo_assets.sources.scene_errors import UnusableScene

_CUT_SHORT = "is cut short.\nDeliver it again, or exclude it."
_SHAPEFILE_HEADER = 100
_RECORD_HEADER = _INDEX_ENTRY = 8
_FGB_COUNT, _FGB_NODE_SIZE = 8, 9
"""The numbers of the fields `features_count` and `index_node_size` in FlatGeobuf's header."""
_FGB_NODE_BYTES = 40


def correct_count(path: Path) -> None:
    """Overwrite the count in the file's header with the number of features that the file holds.

    A GeoPackage is only checked for truncation, because `OgrLayer.read` does not use its count.

    Raises:
        UnusableScene: If the file is truncated, or if a shapefile's parts do not belong together.
    """
    try:
        if path.suffix == ".shp":
            _correct_shapefile(path)
        elif path.suffix == ".fgb":
            _correct_flatgeobuf(path)
        elif path.suffix == ".gpkg":
            _check_last_page(path)
    except struct.error:  # The file ends inside its header.
        raise UnusableScene(_CUT_SHORT) from None


def check_database(path: Path) -> None:
    """Raise UnusableScene if a GeoPackage is damaged. The check reads the whole file."""
    try:
        with closing(sqlite3.connect(path)) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    # SQLite also reports values that break a constraint. Those are ignored, as no feature is lost.
    if verdict.startswith("***") or "malformed" in verdict:
        raise UnusableScene("is a damaged GeoPackage.\nDeliver it again, or exclude it.")


def _check_last_page(path: Path) -> None:
    """Refuse a file that ends within a page. SQLite notices only when whole pages are missing."""
    header = _head(path, 32)
    if header.startswith(b"SQLite format 3"):
        page_size, pages = struct.unpack_from(">H10xI", header, 16)
        page_size, size = (65536 if page_size == 1 else page_size), path.stat().st_size
        if size < pages * page_size and size % page_size:
            raise UnusableScene(_CUT_SHORT)


def _correct_shapefile(path: Path) -> None:
    """Work out a shapefile's true count, and write it to the headers of the .shx and the .dbf.

    The two headers are trusted if they agree and both files are long enough. Otherwise the count is
    computed from the lengths of the files.
    """
    index_path, table_path = path.with_suffix(".shx"), path.with_suffix(".dbf")
    if not index_path.exists():
        return
    index = index_path.read_bytes()
    declared = {(_declared_size(index) - _SHAPEFILE_HEADER) // _INDEX_ENTRY}
    present = {(len(index) - _SHAPEFILE_HEADER) // _INDEX_ENTRY}
    count, table_count, rows = min(present), None, None
    if table_path.exists():
        table_count, start, width = struct.unpack_from("<IHH", _head(table_path, 12), 4)
        rows = (table_path.stat().st_size - start) // max(width, 1)
        declared.add(table_count)
        present.add(rows)
    headers_agree, lengths_agree = len(declared) == 1, len(present) == 1
    table_confirms_index = table_count == count <= min(present)
    if rows is not None and headers_agree and 0 <= min(declared) <= min(present):
        count = min(declared)
    elif count < 0 or not (lengths_agree or table_confirms_index):
        if headers_agree or count < 0:
            raise UnusableScene(_CUT_SHORT)
        raise UnusableScene("has parts from different deliveries.\nDeliver them all again.")

    entries = np.frombuffer(index, ">u4", 2 * count, _SHAPEFILE_HEADER).reshape(-1, 2)
    ends = 2 * entries.sum(axis=1, dtype=np.int64) + _RECORD_HEADER
    end, size = int(ends.max(initial=_SHAPEFILE_HEADER)), path.stat().st_size
    # Some writers include a record's header in the length that they put in the index.
    lacks_shapes = size < max(end - _RECORD_HEADER, min(end, _declared_size(_head(path, 28))))
    lacks_entries = min(declared) > count and size > end
    if lacks_shapes or lacks_entries:
        raise UnusableScene(_CUT_SHORT)
    _overwrite(index_path, 24, struct.pack(">I", (_SHAPEFILE_HEADER + count * _INDEX_ENTRY) // 2))
    if table_path.exists():
        _overwrite(table_path, 4, struct.pack("<I", count))


def _declared_size(header: bytes) -> int:
    """Return the size in bytes that the header of a .shp or .shx gives."""
    return 2 * int(struct.unpack_from(">I", header, 24)[0])


def _correct_flatgeobuf(path: Path) -> None:
    """Count a FlatGeobuf's features, and correct its header if the file has no spatial index."""
    if _head(path, 3) != b"fgb":
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        count_at, node_size_at = _field_at(data, _FGB_COUNT), _field_at(data, _FGB_NODE_SIZE)
        declared = struct.unpack_from("<Q", data, count_at)[0] if count_at else 0
        node_size = struct.unpack_from("<H", data, node_size_at)[0] if node_size_at else 16
        index_size = _index_size(declared, node_size)
        start = 12 + struct.unpack_from("<I", data, 8)[0] + index_size
        count, ends_cleanly = _count_features(data, start)
    is_unknown = declared == 0
    if (index_size and count == declared) or (ends_cleanly and is_unknown):
        return
    if index_size:  # The count decides where the index ends, so no feature can be located.
        raise UnusableScene(
            "is cut short, or its header does not match its spatial index.\n"
            "Deliver it again, or exclude it."
        )
    if not ends_cleanly:
        raise UnusableScene(_CUT_SHORT)
    _overwrite(path, count_at, struct.pack("<Q", count))


def _field_at(data: mmap.mmap, field: int) -> int:
    """Return the position of a field in the FlatBuffers header, or 0 if the field is omitted."""
    table = 12 + struct.unpack_from("<I", data, 12)[0]
    offsets = table - struct.unpack_from("<i", data, table)[0]
    if 4 + 2 * field >= struct.unpack_from("<H", data, offsets)[0]:
        return 0
    (offset,) = struct.unpack_from("<H", data, offsets + 4 + 2 * field)
    return int(offset and table + offset)


def _index_size(count: int, node_size: int) -> int:
    """Return the size in bytes of FlatGeobuf's packed R-tree."""
    if not count or not node_size:
        return 0
    levels = [count]
    while len(levels) == 1 or levels[-1] > 1:
        levels.append(math.ceil(levels[-1] / max(node_size, 2)))
    return sum(levels) * _FGB_NODE_BYTES


def _count_features(data: mmap.mmap, position: int) -> tuple[int, bool]:
    """Count the complete features that follow a position in a FlatGeobuf file.

    Return the count, and whether the file ends exactly where the last feature does.
    """
    count, end, unpack = 0, len(data), struct.Struct("<I").unpack_from
    while position + 4 < end:
        (size,) = unpack(data, position)
        position += 4 + size
        if not size or position > end:
            return count, False
        count += 1
    return count, position == end


def _head(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def _overwrite(path: Path, position: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)
