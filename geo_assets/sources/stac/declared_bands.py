"""Read the nodata value, scale, offset and unit that a STAC item declares for an asset's bands.

A collection's `item_assets` is not read. The specification says that its fields apply to an item's
asset only if the asset repeats them.
"""

import math
import reprlib
import sys
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from geo_assets.core.errors import SourceError
from geo_assets.sources.files import DeclaredBand

Fields = Mapping[str, Any]

_MAX_BANDS = 65_535
"""The most bands that a GeoTIFF can hold."""
_MAX_UNIT_LENGTH = 200
_NAMES = {"nodata": "nodata", "scale": "raster:scale", "offset": "raster:offset", "unit": "unit"}
"""Maps each field's name in `raster:bands` to its name in STAC 1.1."""


def declared_bands(
    item_id: str, asset_key: str, asset: Fields, properties: Fields
) -> tuple[DeclaredBand, ...]:
    """Return what an item declares about the bands of one of its assets.

    The result has one entry for each band, or a single entry that applies to all bands. It is empty
    if nothing is declared. A band's own fields override the asset's fields, which override the
    item's properties.

    Raises:
        SourceError: If a declared value does not have the type that the specification requires.
    """
    try:
        for_asset, for_item = _declared_fields(asset), _declared_fields(properties)
        if asset_bands := _band_list(asset):
            merged = [for_item | for_asset | band for band in asset_bands]
        else:
            merged = [for_item | band | for_asset for band in _band_list(properties) or [{}]]
        # Earth Search declares the offset even where it has already subtracted it from the pixels.
        offset_applied = properties.get("earthsearch:boa_offset_applied") is True
        bands = tuple(
            DeclaredBand(
                nodata=_nodata(fields.get("nodata")),
                scale=_finite("scale", fields.get("scale")),
                offset=None if offset_applied else _finite("offset", fields.get("offset")),
                unit=_unit(fields.get("unit")),
            )
            for fields in merged
        )
    except ValueError as error:
        raise SourceError(
            f"Asset {asset_key!r} of item {item_id} {error}. Nothing was changed.\n"
            "Correct the item, or exclude it."
        ) from None
    return bands if any(band != DeclaredBand() for band in bands) else ()


def _declared_fields(fields: Fields) -> dict[str, Any]:
    """Return the STAC 1.1 fields that are set on a band, an asset or an item."""
    return {key: fields[name] for key, name in _NAMES.items() if fields.get(name) is not None}


def _band_list(fields: Fields) -> list[dict[str, Any]]:
    """Return the fields of each band, merged from `raster:bands` and its successor `bands`."""
    pairs = zip_longest(_band_objects(fields, "raster:bands"), _band_objects(fields, "bands"))
    return [
        {key: value for key, value in (old or {}).items() if value is not None}
        | _declared_fields(new or {})
        for old, new in pairs
    ]


def _band_objects(fields: Fields, name: str) -> list[Fields | None]:
    """Return the list of bands under a key. Raise ValueError if it is malformed or too long."""
    bands = fields.get(name) or []
    if name == "bands" and isinstance(bands, list) and not any(isinstance(b, dict) for b in bands):
        return []  # Before STAC 1.1, some catalogs used this key for a list of names.
    if not isinstance(bands, list) or not all(isinstance(band, dict | None) for band in bands):
        raise ValueError(f"has {reprlib.repr(bands)} for {name}, which is not a list of objects")
    if len(bands) > _MAX_BANDS:
        raise ValueError(f"declares {len(bands):,} bands, and the limit is {_MAX_BANDS:,}")
    return bands


def _nodata(value: object) -> float | None:
    if isinstance(value, str) and value.lower() in ("nan", "inf", "-inf"):
        return float(value)
    if isinstance(value, float) and not math.isfinite(value):
        return value
    return _finite("nodata", value)


def _finite(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    raise ValueError(f"has {reprlib.repr(value)} for its {name}, which is not a number")


def _unit(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, str) and value.isprintable() and len(value) <= _MAX_UNIT_LENGTH:
        return value
    raise ValueError(f"has {reprlib.repr(value)} for its unit, which is not the name of a unit")
