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
    """The fields that `Source` and `Dataset` share, and that `Source` documents."""

    uri: str | os.PathLike[str]
    _: KW_ONLY
    sha256: str | None = None
    media_type: str | None = None
    extent: Any = None
    crs: Any = LONLAT
    acquired_at: datetime | date | None = None
    published_at: datetime | date | None = None
    supersedes: Known | None = None


@dataclass(frozen=True)
class Source(Description):
    """A file that came from outside the project.

    Args:
        uri: The file's path or URI.
        sha256: The file's digest in hexadecimal. If it is omitted, the file is read to compute it.
            A raster then also supplies its media type, extent and acquisition time.
        media_type: The media type, such as "text/csv".
        extent: The area covered, as (west, south, east, north), a shapely geometry or GeoJSON.
        crs: The coordinate system of `extent`, in any form that pyproj accepts.
        acquired_at: When the data was captured.
        published_at: When the publisher issued this version of the file.
        supersedes: The record that this file corrects, or the id of that record.
    """


@dataclass(frozen=True, kw_only=True)
class Dataset(Description):
    """The product of a derivation. It takes the same arguments as `Source`, and one more.

    Args:
        label: The name under which the dataset is shown. The default is the name of its file.
    """

    label: str | None = None
