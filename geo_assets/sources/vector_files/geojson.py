"""Parse GeoJSON in all its forms, and keep its properties and ids as they are written.

GDAL reads only the shapes. It would make up ids that are missing or repeat, and turn a whole column
into text because of one value.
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
"""The levels of arrays and objects that are always read. Python's parser stops somewhere above."""

_GEOMETRIES = (
    *("Point", "LineString", "Polygon"),
    *("MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"),
)
_STARTS_AS_GEOMETRY = re.compile(
    rf'\W*"(type"\s*:\s*"({"|".join(_GEOMETRIES)})|coordinates|geometries)"'.encode()
)
_SEPARATORS = re.compile(r"[ \t\r\n\x1e\ufeff]*")
"""White space, RFC 8142's record separator, and the byte order marks of files that were joined."""
_TOKENS = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[\[\]{}]')
_WGS84 = re.compile(r"(CRS:?84|EPSG\W+4326)\b")
_MAX_DIGITS = 600
"""Python can be set to refuse integers that are a little longer than this."""


@dataclass(frozen=True, slots=True)
class Collection:
    """The features of a GeoJSON file, whatever its form."""

    geometries: list[str]
    """Each as JSON, until `write_shapes` has written them."""
    columns: dict[str, NDArray[Any]]
    ids: NDArray[Any]
    crs: object
    """The `crs` member of GeoJSON 2008, or None."""

    def write_shapes(self, path: Path) -> None:
        """Write a FeatureCollection without properties, for GDAL to read, and free the shapes."""
        crs = f'"crs":{_encode_geometry(self.crs)},' if self.crs else ""
        shapes = ",".join(f'{{"type":"Feature","geometry":{text}}}' for text in self.geometries)
        self.geometries.clear()
        path.write_text(f'{{"type":"FeatureCollection",{crs}"features":[{shapes}]}}')


class _Geometry:
    """A geometry as JSON text, which takes a fraction of the memory of its lists of numbers."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def _expand(geometry: _Geometry) -> object:
    return json.loads(geometry.text)


_encode_geometry = json.JSONEncoder(default=_expand, check_circular=False).encode
_encode_value = json.JSONEncoder(default=_expand, ensure_ascii=False).encode


def looks_like_geojson(start: bytes) -> bool:
    """Tell from the start of a JSON file whether it holds features or a geometry."""
    return b'"Feature' in start or bool(_STARTS_AS_GEOMETRY.match(start))


def parse_geojson(path: Path, errors: str = "surrogatepass") -> Collection:
    """Read a collection, a feature or a geometry, or any sequence of those.

    Args:
        errors: How to decode bytes that are not valid text, as for `bytes.decode`.

    Raises:
        Unusable: If the file is not GeoJSON.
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
    kinds = set(map(type, column)) - {type(None)}
    return "bool" if kinds == {bool} else "float64" if kinds and kinds <= {int, float} else "object"


def _decode(data: bytes, errors: str) -> str:
    return data.decode(json.detect_encoding(data), errors)


def _documents(text: str) -> Iterator[Any]:
    """Yield each JSON text of the file. There must be at least one."""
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
    """Compact a feature's geometry as soon as it is parsed.

    The parser cannot tell a feature from a property that looks like one, so `_expand` undoes this.
    """
    if member.get("type") == "Feature" and "geometry" in member:
        member["geometry"] = _Geometry(_encode_geometry(member["geometry"]))
    return member


def _features(document: object) -> list[Any]:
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
    """Refuse what is not a feature, and give a null geometry to a feature that omits it."""
    for number, feature in enumerate(features, 1):
        if type(feature) is not dict or feature.get("type") != "Feature":
            fault = 'is not an object of type "Feature"'
        elif type(feature.get("properties") or {}) is not dict:
            fault = "has properties that are not an object"
        else:
            if "geometry" not in feature:
                feature["geometry"] = _Geometry("null")
            continue
        raise UnusableScene(
            f"is not GeoJSON: feature {number} {fault}.\nCorrect it, or exclude it."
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
    """Return the coordinate system that the JSON texts name, if they name one."""
    members = [document.get("crs") or None for document in documents]
    if any(isinstance(crs, dict) and crs.get("type") == "link" for crs in members):
        raise UnusableScene("only links to its coordinate system.\nSave it as a GeoPackage.")
    texts = {
        json.dumps(crs, sort_keys=True, default=_expand) if crs else "CRS84" for crs in members
    }
    if len({"CRS84" if _WGS84.search(text) else text for text in texts}) > 1:
        raise UnusableScene("has parts in different coordinate systems.\nSave it in one.")
    return members[0]


def _too_deep_at(text: str) -> str:
    """Say which feature and column, or else which line, holds the first value that is too deep."""
    path: list[str] = []  # For each open array or object, the last string before it.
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
