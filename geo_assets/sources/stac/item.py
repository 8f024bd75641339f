"""Define `Item`, and make one from a STAC item's JSON."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from geo_assets.core.errors import SourceError
from geo_assets.core.locations import shown, uri_of
from geo_assets.sources.stac.links import CatalogError, Json, is_plain_text


@dataclass(frozen=True, slots=True)
class Item:
    """The parts of a STAC item from which a scene is made."""

    id: str
    collection: str | None
    properties: Json = field(repr=False)
    assets: dict[str, Json] = field(repr=False)
    uri: str
    """The address that the lineage records for the item."""
    base: str = field(repr=False)
    """The location that the item's relative hrefs are resolved against."""
    geometry: object = field(default=None, repr=False)
    bbox: object = field(default=None, repr=False)

    def time(self, *keys: str) -> datetime | None:
        """Return the time in the first of these properties that the item has, or None."""
        if not (key := next((key for key in keys if self.properties.get(key)), None)):
            return None
        try:
            # RFC 3339 allows a lower-case "t" and "z".
            moment = datetime.fromisoformat(self.properties[key].upper())
        except (ValueError, AttributeError):
            raise SourceError(
                f"Item {self.id} has {self.properties[key]!r} for its {key}.\n"
                "Write it as 2026-08-06T22:00:00Z, or exclude the item."
            ) from None
        return moment.replace(tzinfo=moment.tzinfo or UTC)


def parse_item(content: Json, location: str, base: str) -> Item:
    """Return a STAC item's JSON as an `Item`. Raise CatalogError if it is malformed."""
    item_id, assets = content.get("id"), content.get("assets")
    item_id = str(item_id) if type(item_id) is int else item_id
    if assets is None:
        raise CatalogError(
            f"{shown(base)} has a feature without assets, which is not a STAC item",
            'Correct it or, for a vector layer, set format = "mvt".',
        )
    if not item_id or not is_plain_text(item_id):
        raise CatalogError(f"{shown(base)} has an item without a valid id")
    properties, collection = content.get("properties") or {}, content.get("collection")
    if not (
        isinstance(properties, dict)
        and isinstance(assets, dict)
        and all(isinstance(asset, dict) for asset in assets.values())
        and (collection is None or is_plain_text(collection))
    ):
        raise CatalogError(f"item {item_id} has malformed properties, assets or collection")
    return Item(
        item_id,
        collection,
        properties,
        assets,
        uri_of(location),
        base,
        content.get("geometry"),
        content.get("bbox"),
    )
