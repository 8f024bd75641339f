"""Read a CSV file whose rows have coordinates or WKT, as spreadsheets save it.

The header is the first row that has the geometry's columns, which also settles the delimiter. The
file is read twice, because a column's type depends on all its cells.
"""

import csv
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core.feature_properties import column_names
from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.project import Layer
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.vector.formats.csv_numbers import ColumnGuess, decimal_marks, parse_number
from geo_assets.vector.formats.rows import ROWS_AT_ONCE, Rows, as_objects

MAX_CELL = 100_000_000
"""The most characters in a cell, which has room for the WKT of a very large polygon."""
_MAX_TITLE_LINES = 100
_IN_DEGREES = [("longitude", "latitude"), ("lon", "lat"), ("lng", "lat"), ("long", "lat")]
_USUAL = [
    *_IN_DEGREES,
    ("easting", "northing"),
    ("east", "north"),
    ("x", "y"),
    ("wkt",),
    ("geometry",),
    ("geom",),
]


class _Header(NamedTuple):
    delimiter: str
    line: int
    names: list[str]
    geometry: list[str]
    """The names of the two columns of coordinates, or of the one of WKT."""


def read_csv(path: Path, layer: Layer) -> Iterator[Rows]:
    """Yield the rows of a CSV file. Raises UnusableScene, or UnicodeError if it is not text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    settings, section = layer.settings, f"[layers.{layer.name}]"
    header = _find_header(path, layer)
    in_degrees = tuple(name.lower() for name in header.geometry) in _IN_DEGREES
    if not (crs := settings.crs or (LONLAT if in_degrees else None)):
        raise UnusableScene(
            f"does not say which coordinate system its {' and '.join(header.geometry)} are in.\n"
            f'Set crs under {section}, such as "EPSG:4326" for longitudes and latitudes.'
        )
    guesses = {name: ColumnGuess() for name in header.names}
    for _, cells in _batches(path, layer, header):
        for name, column in cells.items():
            guesses[name].see(column)
    for name in header.geometry if in_degrees else ():  # Degrees have no separator of thousands.
        if len((guess := guesses[name]).marks) == 2 and guess.example:
            guess.marks = {mark for mark in guess.marks if mark in guess.example}
    if settings.key in guesses and guesses[settings.key].example:  # Parcel 12.10 is not 12.1.
        del guesses[settings.key]
    # If the coordinates show the file's mark, a column that needs the other one holds codes.
    proofs = (guesses[name].marks for name in header.geometry if name in guesses)
    proven = {mark for marks in proofs if len(marks) == 1 for mark in marks}
    decimal = settings.decimal or (min(proven) if len(proven) == 1 else None)
    marks = decimal_marks(guesses, header.delimiter, decimal, section)
    dtypes = {name: "float64" if name in marks else "object" for name in header.names}
    for lines, cells in _batches(path, layer, header):
        columns = {
            name: as_objects(
                [parse_number(cell, marks[name]) for cell in column] if name in marks else column
            )
            for name, column in cells.items()
        }
        geometry = [(name, cells[name], marks.get(name)) for name in header.geometry]
        shapes = _points(geometry, lines) if geometry[1:] else _from_wkt(*geometry[0][:2], lines)
        wkb = np.asarray(shapely.to_wkb(shapes), object)
        yield Rows("text/csv", crs, wkb, columns, dtypes, technical=header.geometry)


def _lines(path: Path, layer: Layer) -> Iterator[str]:
    with path.open(encoding=layer.settings.encoding or "utf-8", newline="") as file:
        yield file.readline().removeprefix("\ufeff")
        yield from file


def _find_header(path: Path, layer: Layer) -> _Header:
    settings = layer.settings
    given = settings.xy or (settings.wkt and [settings.wkt])
    wanted = [tuple(name.strip().lower() for name in given)] if given else _USUAL
    for number, line in enumerate(islice(_lines(path, layer), _MAX_TITLE_LINES)):
        for delimiter in ",;\t|":
            (cells,) = csv.reader([line[:1_000_000].rstrip("\r\n")], delimiter=delimiter)
            lower = [cell.strip().lower() for cell in cells]
            found, *others = [names for names in wanted if set(names) <= set(lower)] or [()]
            if others:
                first, second = map(" and ".join, (found, others[0]))
                raise UnusableScene(
                    f"has geometries both in {first} and in {second}.\n"
                    f"Choose with xy or wkt under [layers.{layer.name}]."
                )
            if found:
                # A quoted name may hold a line break, so the header is read again from the file.
                rest = csv.reader(islice(_lines(path, layer), number, None), delimiter=delimiter)
                cells = [cell.strip() for cell in next(rest)]
                names = column_names(cell or f"column_{at}" for at, cell in enumerate(cells, 1))
                last = max(at for at, cell in enumerate(cells, 1) if cell)
                return _Header(
                    delimiter, number, names[:last], [names[lower.index(name)] for name in found]
                )
    columns = " and ".join(given) if given else "coordinates or WKT under a usual name"
    raise UnusableScene(
        f"has no header with {columns} in its first {_MAX_TITLE_LINES} lines.\nName the columns "
        f'under [layers.{layer.name}], as xy = ["EAST", "NORTH"] or wkt = "NAME".'
    )


def _batches(
    path: Path, layer: Layer, header: _Header
) -> Iterator[tuple[list[int], dict[str, list[str]]]]:
    """Yield the line numbers and the columns of the rows that are not empty."""
    lines = islice(_lines(path, layer), header.line, None)
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    width, needed = len(header.names), 1 + max(map(header.names.index, header.geometry))

    def rows() -> Iterator[tuple[int, list[str]]]:
        line = header.line
        try:
            for cells in islice(reader, 1, None):
                line = header.line + reader.line_num
                if any(map(str.strip, cells[width:])):
                    raise UnusableScene(
                        f"has more cells in line {line} than its header has names.\nName every "
                        f"column, and quote any text or number that holds {header.delimiter!r}."
                    )
                if len(cells) < needed and any(map(str.strip, cells)):
                    raise UnusableScene(
                        f"has only {len(cells)} cell(s) in line {line}, and so no geometry.\n"
                        "Complete that line, or remove it."
                    )
                if any(map(str.strip, cells)):
                    yield line, cells + [""] * (width - len(cells))
        except csv.Error as error:
            raise UnusableScene(
                f"is not valid CSV after line {line}: {error}.\nCorrect the quotation marks there."
            ) from None

    waiting = rows()
    while True:
        batch = list(islice(waiting, ROWS_AT_ONCE))
        columns = {name: [cells[at] for _, cells in batch] for at, name in enumerate(header.names)}
        yield [line for line, _ in batch], columns
        if len(batch) < ROWS_AT_ONCE:
            return


def _points(axes: list[tuple[str, list[str], str | None]], lines: list[int]) -> NDArray[np.object_]:
    """Return a point for each row, or None if both its coordinates are empty."""
    coordinates = np.full((len(lines), 2), np.nan)
    for axis, (name, cells, mark) in enumerate(axes):
        for row, cell in enumerate(cells):
            try:
                number = parse_number(cell, mark or ("," if "," in cell else "."))
            except ValueError:
                raise UnusableScene(
                    f"has {cell[:40]!r} for {name} in line {lines[row]}, which is not a number.\n"
                    "Correct it, or leave both coordinates empty."
                ) from None
            coordinates[row, axis] = np.nan if number is None else number
    given = np.isfinite(coordinates)
    if (halves := given[:, 0] != given[:, 1]).any():
        raise UnusableScene(
            f"has only one coordinate in line {lines[halves.argmax()]}.\nGive both, or neither."
        )
    points = np.asarray(shapely.points(np.nan_to_num(coordinates)), object)
    points[~given[:, 0]] = None
    return points


def _from_wkt(name: str, cells: list[str], lines: list[int]) -> NDArray[np.object_]:
    texts = as_objects([cell.strip() or None for cell in cells])
    try:
        shapes: NDArray[np.object_] = shapely.from_wkt(texts, on_invalid="fix")
    except NotImplementedError:
        raise UnusableScene(
            f"has curves in {name}.\nSave them as lines or polygons, or as a GeoPackage."
        ) from None
    if (bad := shapely.is_missing(shapes) & texts.astype(bool)).any():
        raise UnusableScene(
            f"has {cells[bad.argmax()][:40]!r} for {name} in line {lines[bad.argmax()]}, which is "
            "not WKT.\nCorrect it. A spreadsheet may have cut a long cell short."
        )
    return shapes
