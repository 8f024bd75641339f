"""The table of single-file outputs. Any other publish target is a tree of z/x/y files."""

import re

from geo_assets.core.periods import PERIOD_NAME

ARCHIVE_WRITERS = {
    ".pmtiles": "geo_assets.publish.archives.pmtiles:WRITER",
    ".mbtiles": "geo_assets.publish.archives.mbtiles:WRITER",
}
"""The `Writer` for each file suffix.

Writers are named and not imported, so that a project file can be checked without loading them.
"""


def archive_suffix(location: str) -> str | None:
    """Return the suffix in lower case if a target is a single file, and None if it is a tree."""
    return next((suffix for suffix in ARCHIVE_WRITERS if location.lower().endswith(suffix)), None)


def period_location(location: str, period: str) -> str:
    """Return where a period goes: a subfolder of a tree, or an archive named for the period."""
    if suffix := archive_suffix(location):
        return f"{location[: -len(suffix)]}-{period}{location[-len(suffix) :]}"
    return f"{location.rstrip('/')}/{period}"


def without_period(location: str) -> str:
    """Return the target in the project file from which a period's archive got its name."""
    return re.sub(rf"-{PERIOD_NAME.pattern}(?=\.\w+$)", "", location)


def is_archive(location: str) -> bool:
    """Return whether a target is a single file."""
    return archive_suffix(location) is not None
