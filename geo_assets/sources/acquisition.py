"""Read a scene's acquisition time from its name or its tags. The mtime is never used."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rasterio.io import DatasetReader

_TAGS = (
    "ACQUISITIONDATETIME",
    "ACQUISITION_DATE",
    "NC_GLOBAL#TIME_COVERAGE_START",
    "TIFFTAG_DATETIME",
    "DATETIME",
)
_DIGITS = {"%Y": 4, "%j": 3}
"""The number of digits in each `strptime` field that does not have two."""


def time_in_name(name: str, pattern: str) -> datetime | None:
    """Return the first time in the name that fits the `strptime` pattern, taken as UTC."""
    regex = "".join(
        rf"\d{{{_DIGITS.get(part, 2)}}}" if part.startswith("%") else re.escape(part)
        for part in re.findall("%.|[^%]+", pattern)
    )
    # The lookahead lets matches overlap, so that an invalid date cannot hide a valid one.
    for found in re.finditer(rf"(?<!\d)(?=({regex}))" if pattern[0] == "%" else f"({regex})", name):
        with suppress(ValueError):
            return datetime.strptime(found[1], pattern).replace(tzinfo=UTC)
    return None


def time_in_tags(dataset: "DatasetReader") -> datetime | None:
    """Return the acquisition time in a raster's tags. A time without a zone is taken as UTC."""
    tags = {k.upper(): v for k, v in (dataset.tags() | dataset.tags(ns="IMAGERY")).items()}
    for tag in _TAGS:
        with suppress(KeyError, ValueError):
            # TIFF writes a date with colons, as in 2026:08:06.
            text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", tags[tag].strip())
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
