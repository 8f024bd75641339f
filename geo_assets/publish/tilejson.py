"""Build TileJSON 3.0 documents for the server, for archives and for published trees."""

import json
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from geo_assets.core.formats import FORMATS
from geo_assets.core.grid import MAX_ZOOM
from geo_assets.core.keys import sha256
from geo_assets.core.periods import pyramid_name, split_pyramid_name
from geo_assets.core.styles import Terrain
from geo_assets.ledger.periods import served_periods
from geo_assets.ledger.releases import choose_release
from geo_assets.publish.description import Description, describe
from geo_assets.publish.map_style import STYLE_NAME, style_for
from geo_assets.publish.target import Target
from geo_assets.storage.backends import Label

FILE_NAME = "tiles.json"
_GENERATOR = "geo-assets"


class PublishedLayout(BaseModel):
    """What a TileJSON says about where the tiles beside it are."""

    format: str
    minzoom: int = Field(ge=0, le=MAX_ZOOM)
    maxzoom: int = Field(ge=0, le=MAX_ZOOM)
    bounds: list[float]


def metadata(description: Description, attribution: str | None) -> dict[str, Any]:
    """Return every key of a TileJSON document except the version and the tiles' URL."""
    release, recipe = description.release, description.release.recipe
    document: dict[str, Any] = {
        "name": release.layer,
        "attribution": attribution,
        "scheme": "xyz",
        "minzoom": release.min_zoom,
        "maxzoom": release.top_zoom,
        "bounds": list(description.bounds),
        "center": list(description.center),
        # The remaining keys extend TileJSON. They use the names that MapLibre and GDAL read.
        "format": recipe.extension,
        "tileSize": recipe.tile_size,
        "encoding": recipe.style.encoding if isinstance(recipe.style, Terrain) else None,
        "generator": _GENERATOR,
        "period": split_pyramid_name(release.layer)[1],
    }
    if not FORMATS[recipe.format].is_image:
        layers = [
            {
                "id": part.name,
                "fields": description.fields.get(part.name, {}),
                "minzoom": max(
                    release.min_zoom,
                    part.zooms[0] if part.zooms else 0,
                    part.where[0][0] if part.where else 0,
                ),
                "maxzoom": min(release.top_zoom, part.zooms[1] if part.zooms else MAX_ZOOM),
            }
            for part in recipe.parts
        ]
        document |= {"vector_layers": layers, "tileSize": None}
    if not release.grid.is_web_mercator:
        document |= {"tileMatrixSet": recipe.grid, "crs": release.grid.crs}
    return {key: value for key, value in document.items() if value is not None}


def tilejson(description: Description, attribution: str | None, base: str | None) -> dict[str, Any]:
    """Return a TileJSON document. With no base URL, the tiles' URL is relative to the document."""
    address = "{z}/{x}/{y}." + description.release.recipe.extension
    tiles = f"{base.rstrip('/')}/{address}" if base else address
    return {"tilejson": "3.0.0", "tiles": [tiles], **metadata(description, attribution)}


def documents_to_write(target: Target, release: int) -> dict[str, bytes | None]:
    """Return a tree's TileJSON and style by their names, if they are out of date.

    None stands for a style that must go. A file that someone else wrote is left alone.
    """
    connection, settings = target.connection, target.layer.settings
    name, base = target.layer.name, settings.url if target.is_published else None
    chosen, periods = choose_release(connection, name, release), list[str]()
    if chosen.recipe.period and (periods := served_periods(connection, name)):
        chosen = choose_release(connection, pyramid_name(name, periods[-1]))
        base = f"{base}/{periods[-1]}" if base else periods[-1]
    document = tilejson(describe(connection, chosen), settings.attribution, base)
    document |= {"periods": periods} if periods else {}
    outdated = {}
    for file_name, wanted in ((FILE_NAME, document), (STYLE_NAME, style_for(document))):
        data = json.dumps(wanted, indent=2).encode() + b"\n" if wanted else None
        found = target.backend.read(file_name)
        if found != data and (not found or _is_generated(found)):
            outdated[file_name] = data
    return outdated


def write_documents(target: Target, release: int) -> None:
    """Bring the TileJSON and the style beside the tiles up to date."""
    for name, data in documents_to_write(target, release).items():
        if data:
            target.backend.write(name, data, Label(sha256(data), "application/json", "no-cache"))
        else:
            target.backend.delete([name])


def published_layout(target: Target) -> PublishedLayout | None:
    """Read the target's TileJSON. Returns None unless geo-assets wrote it."""
    found = target.backend.read(FILE_NAME)
    try:
        return (
            PublishedLayout.model_validate_json(found) if found and _is_generated(found) else None
        )
    except ValidationError:
        return None


def _is_generated(document: bytes) -> bool:
    return f'"generator": "{_GENERATOR}"'.encode() in document
