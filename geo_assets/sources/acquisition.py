"""When a scene was acquired, by its name or its tags. Never by its mtime."""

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
)
_DIGITS = {"%Y": 4, "%j": 3}


def time_in_name(name: str, pattern: str) -> datetime | None:
    """The first part of the name that the `strptime` pattern reads, in UTC."""
    shape = "".join(
        rf"\d{{{_DIGITS.get(part, 2)}}}" if part.startswith("%") else re.escape(part)
        for part in re.findall("%.|[^%]+", pattern)
    )
    for found in re.finditer(rf"(?<!\d)(?=({shape}))" if pattern[0] == "%" else f"({shape})", name):
        with suppress(ValueError):
            return datetime.strptime(found[1], pattern).replace(tzinfo=UTC)
    return None


def time_in_tags(dataset: "DatasetReader") -> datetime | None:
    """A time without a zone is taken as UTC."""
    tags = {k.upper(): v for k, v in (dataset.tags() | dataset.tags(ns="IMAGERY")).items()}
    for tag in _TAGS:
        with suppress(KeyError, ValueError):
            text = re.sub(r"^(\d{4}):(\d\d):", r"\1-\2-", tags[tag].strip())  # As TIFF writes it.
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    return None
