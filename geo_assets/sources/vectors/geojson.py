"""GeoJSON's properties and ids, as they are written.

GDAL makes up ids that are missing or repeat, and makes text of a whole column for one value's sake.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geo_assets.sources.faults import Unusable


class _Feature(NamedTuple):
    id: object
    properties: dict[str, Any]
    geometry: str


def take_columns(path: Path) -> tuple[dict[str, NDArray[Any]], NDArray[Any]]:
    """The properties and the ids. It leaves only the shapes in the file. Raises Unusable."""
    try:
        document = json.loads(path.read_bytes(), object_hook=_compact)
    except (json.JSONDecodeError, RecursionError) as error:
        raise Unusable(f"is not valid JSON: {error}.\nDeliver it again, or exclude it.") from None
    document = {"features": [document]} if isinstance(document, _Feature) else document
    features = document.get("features") if isinstance(document, dict) else None
    if not isinstance(features, list) or not all(isinstance(one, _Feature) for one in features):
        raise Unusable("is no GeoJSON collection of features.\nSave it as one, or exclude it.")
    shapes = ",".join(f'{{"type":"Feature","geometry":{one.geometry}}}' for one in features)
    crs = f'"crs":{json.dumps(document["crs"])},' if _names_a_crs(document) else ""
    path.write_text(f'{{"type":"FeatureCollection",{crs}"features":[{shapes}]}}')
    names = dict.fromkeys(name for one in features for name in one.properties)
    columns = {name: _column([one.properties.get(name) for one in features]) for name in names}
    return columns, _column([one.id for one in features])


def declared_type(column: NDArray[Any]) -> str:
    kinds = {type(value) for value in column} - {type(None)}
    return "bool" if kinds == {bool} else "float64" if kinds and kinds <= {int, float} else "object"


def _names_a_crs(document: dict[str, Any]) -> bool:
    crs = document.get("crs")
    if isinstance(crs, dict) and crs.get("type") == "link":
        raise Unusable("only links to its coordinate system.\nSave it as a GeoPackage.")
    return bool(crs)


def _compact(member: dict[str, Any]) -> object:
    """Each feature as it is parsed, so that its coordinates are not all held as numbers."""
    properties = member.get("properties") or {}
    if member.get("type") != "Feature" or "geometry" not in member or type(properties) is not dict:
        return member
    return _Feature(member.get("id"), properties, json.dumps(member["geometry"]))


def _column(values: list[object]) -> NDArray[Any]:
    return np.fromiter(values, object, len(values))
