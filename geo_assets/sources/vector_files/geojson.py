"""Parse GeoJSON in all its forms, and keep its properties and ids exactly as they are written.

GDAL is given only the geometries. If it read the rest, it would invent ids where they are missing
or repeated, and would turn a whole column into text because of one value.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.sources.scene_errors import UnusableScene

SUFFIXES = (
    *(".geojson", ".geojsonl", ".geojsons", ".geojsonseq", ".ndgeojson", ".ldgeojson"),
    *(".json", ".jsonl", ".ndjson", ".ldjson"),
)
MAX_NESTING = 500
"""The depth of arrays and objects that can always be read. Python's parser fails somewhat deeper.
"""

_GEOMETRIES = (
    *("Point", "LineString", "Polygon"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
_STARTS_AS_GEOMETRY = re.compile(
    rf'\W*"(type"\s*:\s*"({"|".join(_GEOMETRIES)})|coordinates|geometries)"'.encode()
)
_SEPARATORS = re.compile(r"[ \t\r\n\x1e\ufeff]*")
"""Matches what may lie between JSON texts.

That is white space, RFC 8142's record separator, and the byte order marks of concatenated files.
"""
_TOKENS = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')
_WGS84 = re.compile(r"(CRS:?84|EPSG\W+4326)\b")
_MAX_DIGITS = 600
"""Longer integers are kept as text, because Python can be configured to refuse over 640 digits."""


@dataclass(frozen=True, slots=True)
class Collection:
    """The features of a GeoJSON file, whatever its form."""

    geometries: list[str]
    """The geometry of each feature as JSON text. `write_shapes` empties this list."""
    columns: dict[str, NDArray[Any]]
    ids: NDArray[Any]
    crs: object
    """The `crs` member of GeoJSON 2008, or None."""

    def write_shapes(self, path: Path) -> None:
        """Write the geometries as a FeatureCollection without properties, for GDAL to read.

        This empties `geometries`, to free their memory.
        """
        crs = f'"crs":{_encode_geometry(self.crs)},' if self.crs else ""
        shapes = ",".join(f'{{"type":"Feature","geometry":{text}}}' for text in self.geometries)
        self.geometries.clear()
        path.write_text(f'{{"type":"FeatureCollection",{crs}"features":[{shapes}]}}')


class _Geometry:
    """A geometry as JSON text, which needs far less memory than the parsed lists of numbers."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def _expand(geometry: _Geometry) -> object:
    """Parse a compacted geometry back into plain JSON values."""
    return json.loads(geometry.text)


_encode_geometry = json.JSONEncoder(default=_expand, check_circular=False).encode
_encode_value = json.JSONEncoder(default=_expand, ensure_ascii=False).encode


def looks_like_geojson(start: bytes) -> bool:
    """Guess from the first bytes of a JSON file whether it holds features or a geometry."""
    return b'"Feature' in start or bool(_STARTS_AS_GEOMETRY.match(start))


def parse_geojson(path: Path, errors: str = "surrogatepass") -> Collection:
    """Read a FeatureCollection, a Feature or a geometry, or any sequence of those.

    Args:
        path: The file to read.
        errors: How to decode bytes that are not valid text, as for `bytes.decode`.

    Raises:
        UnusableScene: If the file is not GeoJSON.
    """
    text = _decode(path.read_bytes(), errors)
    try:
        documents = list(_documents(text))
        features = [feature for document in documents for feature in _features(document)]
        _check_features(features)
        rows = [feature.get("properties") or {} for feature in features]
        names = dict.fromkeys(name for row in rows for name in row)
        return Collection(
            geometries=[feature["geometry"].text for feature in features],
            columns={name: _column([row.get(name) for row in rows]) for name in names},
            ids=_column([feature.get("id") for feature in features]),
            crs=_common_crs(documents),
        )
    except json.JSONDecodeError as error:
        raise UnusableScene(
            f"is not valid JSON, and may be damaged: {error}.\nDeliver it again, or exclude it."
        ) from None
    except RecursionError:
        raise UnusableScene(
            f"has a value that is nested over {MAX_NESTING} levels deep{_too_deep_at(text)}.\n"
            "Flatten it, or save it as text."
        ) from None


def declared_type(column: NDArray[Any]) -> str:
    """Return the name of the NumPy type that describes a column's values, ignoring nulls."""
    kinds = set(map(type, column)) - {type(None)}
    return "bool" if kinds == {bool} else "float64" if kinds and kinds <= {int, float} else "object"


def _decode(data: bytes, errors: str) -> str:
    return data.decode(json.detect_encoding(data), errors)


def _documents(text: str) -> Iterator[Any]:
    """Yield each top-level JSON value in the text. Raise JSONDecodeError if there is none."""
    decoder = json.JSONDecoder(object_hook=_compact, parse_int=_integer)
    position = _skip_separators(text, 0)
    while True:
        document, position = decoder.raw_decode(text, position)
        yield document
        if (position := _skip_separators(text, position)) == len(text):
            return


def _skip_separators(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= _MAX_DIGITS else digits


def _compact(member: dict[str, Any]) -> dict[str, Any]:
    """Replace a feature's geometry with its JSON text as soon as it is parsed, to save memory.

    This also happens to a property value that looks like a feature. `_expand` restores such a
    value.
    """
    if member.get("type") == "Feature" and "geometry" in member:
        member["geometry"] = _Geometry(_encode_geometry(member["geometry"]))
    return member


def _features(document: object) -> list[Any]:
    """Return the features of one top-level JSON value. A bare geometry becomes one feature."""
    if isinstance(document, dict):
        if document.get("type") == "Feature":
            return [document]
        if document.get("type") in _GEOMETRIES:
            return [_compact({"type": "Feature", "geometry": document})]
        if isinstance(features := document.get("features"), list):
            return features
    raise UnusableScene(
        "holds JSON that is not a GeoJSON collection, feature or geometry.\n"
        "Save it as GeoJSON, or exclude it."
    )


def _check_features(features: list[Any]) -> None:
    """Refuse any member that is not a feature, and set each missing geometry to null."""
    for number, feature in enumerate(features, 1):
        if type(feature) is not dict or feature.get("type") != "Feature":
            problem = 'is not an object of type "Feature"'
        elif type(feature.get("properties") or {}) is not dict:
            problem = "has properties that are not an object"
        else:
            if "geometry" not in feature:
                feature["geometry"] = _Geometry("null")
            continue
        raise UnusableScene(
            f"is not GeoJSON: feature {number} {problem}.\nCorrect it, or exclude it."
        )


def _column(values: list[object]) -> NDArray[Any]:
    """Make an array of a column's values, with arrays and objects as JSON text."""
    types = set(map(type, values))
    if _Geometry in types:
        return _column([_expand(v) if isinstance(v, _Geometry) else v for v in values])
    if types & {list, dict}:
        values = [
            _encode_value(value) if isinstance(value, list | dict) else value for value in values
        ]
    return np.fromiter(values, object, len(values))


def _common_crs(documents: list[dict[str, Any]]) -> object:
    """Return the `crs` member that the top-level values share, or None if they name no CRS.

    Raises:
        UnusableScene: If they name different systems, or if one gives its CRS only as a link.
    """
    members = [document.get("crs") or None for document in documents]
    if any(isinstance(crs, dict) and crs.get("type") == "link" for crs in members):
        raise UnusableScene("only links to its coordinate system.\nSave it as a GeoPackage.")
    texts = {
        json.dumps(crs, sort_keys=True, default=_expand) if crs else "CRS84" for crs in members
    }
    if len({"CRS84" if _WGS84.search(text) else text for text in texts}) > 1:
        raise UnusableScene(
            "has parts in different coordinate systems.\nSave all its features in the same one."
        )
    return members[0]


def _too_deep_at(text: str) -> str:
    """Locate the first value that is nested too deeply, and return a phrase for the message.

    The phrase names the column and the feature if the value is a property, and else the line.
    """
    path: list[str] = []  # This holds the key of each array or object that is still open.
    last_string, features = "", 0
    for match in _TOKENS.finditer(text):
        if (token := match[0]) in ("]", "}"):
            last_string = path.pop() if path else ""
        elif token not in ("[", "{"):
            last_string = token
        else:
            is_collection = path == [""] and last_string == '"features"'
            is_feature = not path or path == ["", '"features"']
            features += is_feature - is_collection
            path.append(last_string if path else "")
            last_string = ""
        if len(path) > MAX_NESTING:
            if '"properties"' in path[:4]:
                column = json.loads(path[path.index('"properties"') + 1] or '""')
                return f", in column {column!r} of feature {features}"
            return f", on line {text.count(chr(10), 0, match.start()) + 1}"
    return ""
