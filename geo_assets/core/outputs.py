"""The table of single-file outputs. Any other publish target is a tree of z/x/y files."""

import re
from collections.abc import Collection

from geo_assets.core.periods import PERIOD_NAME

ARCHIVE_WRITERS = {
    ".pmtiles": "geo_assets.publish.archives.pmtiles:WRITER",
    ".mbtiles": "geo_assets.publish.archives.mbtiles:WRITER",
    ".tif": "geo_assets.publish.archives.cog:WRITER",
    ".tiff": "geo_assets.publish.archives.cog:WRITER",
}
"""The `Writer` for each file suffix.

Writers are named and not imported, so that a project file can be checked without loading them.
"""

ANY_PERIOD = "PERIOD"
_PERIOD_OF_ARCHIVE = re.compile(rf"-{PERIOD_NAME.pattern}(?=\.\w+$)")


def archive_suffix(location: str) -> str | None:
    """Return the suffix in lower case if a target is a single file, and None if it is a tree."""
    return next((suffix for suffix in ARCHIVE_WRITERS if location.lower().endswith(suffix)), None)


def period_location(location: str, period: str) -> str:
    """Return where a period goes: a subfolder of a tree, or an archive named for the period."""
    if suffix := archive_suffix(location):
        return f"{location[: -len(suffix)]}-{period}{location[-len(suffix) :]}"
    return f"{location.rstrip('/')}/{period}"


def is_archive(location: str) -> bool:
    """Return whether a target is a single file."""
    return archive_suffix(location) is not None


def is_geotiff(location: str) -> bool:
    """Return whether a target is a Cloud Optimized GeoTIFF."""
    return archive_suffix(location) in (".tif", ".tiff")


def is_tile_archive(location: str) -> bool:
    """Return whether a target is a single file that holds the tiles as they are."""
    return is_archive(location) and not is_geotiff(location)


def is_among(location: str, outputs: Collection[str]) -> bool:
    """Return whether a file is one of the outputs, in which `ANY_PERIOD` stands for each period."""
    return location in outputs or _PERIOD_OF_ARCHIVE.sub(f"-{ANY_PERIOD}", location) in outputs
