"""Sources and datasets as a user describes them, and what is read from their files."""

import os
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from typing import Any
from uuid import UUID

from geo_assets.core.geometry.lonlat import LONLAT
from geo_assets.lineage.records import Record

Known = Record | UUID | str
"""A record, or its id."""


@dataclass(frozen=True)
class Description:
    uri: str | os.PathLike[str]
    """A path or a URI."""
    _: KW_ONLY
    sha256: str | None = None
    """Without it the file is read: for its digest and, if it is a raster, for what is left out."""
    media_type: str | None = None
    extent: Any = None
    """An area: (west, south, east, north), a shapely geometry or GeoJSON."""
    crs: Any = LONLAT
    """The extent's, as anything that pyproj takes."""
    acquired_at: datetime | date | None = None
    published_at: datetime | date | None = None
    supersedes: Known | None = None


@dataclass(frozen=True)
class Source(Description):
    """A file that came from outside."""


@dataclass(frozen=True, kw_only=True)
class Dataset(Description):
    """The product of a derivation."""

    label: str | None = None
