"""The classes with which users describe their own sources and datasets."""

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
    """The fields that `Source` and `Dataset` share."""

    uri: str | os.PathLike[str]
    """The file's path or URI."""
    _: KW_ONLY
    sha256: str | None = None
    """The file's digest in hexadecimal.

    If it is omitted, the file is read to compute it. A raster then also supplies the media type,
    the extent and the acquisition time, unless they are given.
    """
    media_type: str | None = None
    """The media type, such as "text/csv"."""
    extent: Any = None
    """The area covered, as (west, south, east, north), a shapely geometry or GeoJSON."""
    crs: Any = LONLAT
    """The coordinate system of `extent`, in any form that pyproj accepts."""
    acquired_at: datetime | date | None = None
    """When the data was captured."""
    published_at: datetime | date | None = None
    """When the publisher issued this version of the file."""
    supersedes: Known | None = None
    """The record that this file corrects, or the id of that record."""


@dataclass(frozen=True)
class Source(Description):
    """A file that came from outside the project. `Description` documents its fields."""


@dataclass(frozen=True, kw_only=True)
class Dataset(Description):
    """The product of a derivation. `Description` documents its other fields."""

    label: str | None = None
    """The name under which the dataset is shown."""
