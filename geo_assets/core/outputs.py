"""The table of single-file outputs. Any other publish target is a tree of z/x/y files."""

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


def is_archive(location: str) -> bool:
    """Return whether a target is a single file."""
    return archive_suffix(location) is not None
