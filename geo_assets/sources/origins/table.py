"""Choose the origin that lists a layer's source."""

from geo_assets.project import Layer
from geo_assets.sources.origins.asset import AssetOrigin
from geo_assets.sources.origins.bucket import BucketOrigin
from geo_assets.sources.origins.database import DatabaseOrigin
from geo_assets.sources.origins.file import FileOrigin
from geo_assets.sources.origins.folder import FolderOrigin
from geo_assets.sources.origins.protocol import Origin
from geo_assets.sources.origins.stac import StacOrigin

ORIGINS: dict[str, Origin] = {
    "folder": FolderOrigin(),
    "file": FileOrigin(),
    "bucket": BucketOrigin(),
    "stac": StacOrigin(),
    "asset": AssetOrigin(),
    "postgres": DatabaseOrigin(),
}
"""The origins, from the most general to the most specific. Add a new one at the end."""


def origin_of(layer: Layer) -> Origin:
    """Return the last origin in the table that accepts the layer's source."""
    return next(origin for origin in reversed(ORIGINS.values()) if origin.accepts(layer))
