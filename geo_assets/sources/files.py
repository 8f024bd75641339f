"""Describe the files of a scene as a listing finds them, before any is opened.

The JSON forms in this module are stored in the ledger, so their keys and order must not change.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import shown, uri_of

GDB_CATALOG = "a00000001.gdbtable"
"""The file that stands for a File Geodatabase, whose other files are the scene's members."""


@dataclass(frozen=True, slots=True, eq=False)
class DeclaredBand:
    """What a catalog declares about a band. A pixel's value is `stored * scale + offset`."""

    nodata: float | None = None
    scale: float | None = None
    offset: float | None = None
    unit: str | None = None

    def to_json(self) -> list[str | None]:
        """Write the numbers as text, because JSON has no NaN and jsonb rewrites large floats."""
        numbers = (self.nodata, self.scale, self.offset)
        # Adding 0.0 gives 0, 0.0 and -0.0 the same spelling.
        return [*(None if n is None else repr(float(n) + 0.0) for n in numbers), self.unit]

    @classmethod
    def from_json(cls, stored: Sequence[str | None]) -> "DeclaredBand":
        nodata, scale, offset = (None if text is None else float(text) for text in stored[:3])
        return cls(nodata, scale, offset, stored[3])

    def __eq__(self, other: object) -> bool:
        """Compare the stored forms, so that a nodata value of NaN equals itself."""
        return isinstance(other, DeclaredBand) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(tuple(self.to_json()))


@dataclass(frozen=True, slots=True)
class SourceFile:
    """One version of a file."""

    location: str = field(repr=False)
    """A path, an `s3://` URI or a URL, which may be signed."""
    version: str
    """A text that changes whenever the content may have changed: an ETag, or `version_of`."""
    size: int
    sha256: str | None = None
    """The checksum in hexadecimal, if a catalog or the dataset ledger declares one."""
    bands: tuple[DeclaredBand, ...] = ()
    """What a catalog declares: one entry for each band, one entry for all bands, or none."""

    @property
    def name(self) -> str:
        return shown(self.location).rpartition("/")[2]

    def to_json(self) -> list[Any]:
        stored = [self.location, self.version, self.size, self.sha256]
        return [*stored, [band.to_json() for band in self.bands]] if self.bands else stored

    @classmethod
    def from_json(cls, stored: Sequence[Any]) -> "SourceFile":
        location, version, size, checksum, *declared = stored
        bands = tuple(map(DeclaredBand.from_json, declared[0])) if declared else ()
        return cls(location, version, size, checksum, bands)


def version_of(file: os.stat_result) -> str:
    """Return the version of a local file.

    It includes the ctime, because a corrected file may have the same size and mtime as before.
    """
    return f"{file.st_size}:{file.st_mtime_ns}:{file.st_ctime_ns}:{file.st_ino}"


@dataclass(frozen=True, slots=True)
class SceneFiles:
    """A file and its sidecars, or a STAC item's assets, as a listing found them."""

    name: str
    """The path under the source's folder, or the item's id."""
    rasters: tuple[SourceFile, ...]
    """The scene's raster or vector file. A STAC item may have one for each band, then a mask."""
    sidecars: tuple[SourceFile, ...]
    modified_at: datetime
    """When the publisher last changed the scene, such as the mtime or a STAC item's `updated`."""
    written_at: datetime
    """When the files were last written at this location. Unlike an mtime, a copy resets it."""
    acquired_at: datetime | None = None
    """When the data was acquired, if its catalog, its dataset or its name says so."""
    item: str | None = None
    """The URI of the STAC item, if the scene comes from a catalog."""
    dataset: UUID | None = None
    """The id of the scene's lineage record, if a Dagster asset made it."""
    members: tuple[SourceFile, ...] = ()
    """The files that a VRT refers to, in the VRT's order. Each is followed by its sidecars."""
    assets: tuple[str, ...] = ()
    """The STAC key of each raster, if the layer's expression refers to its bands by those keys."""
    cloud_cover: float | None = None
    """The item's `eo:cloud_cover`, if the layer's order depends on it."""
    activity: str | None = None
    """For a table, a digest of the database's counts of changes. A poll compares only this."""

    @property
    def all(self) -> tuple[SourceFile, ...]:
        return self.rasters + self.sidecars + self.members

    @property
    def signature(self) -> str:
        """The versions of all the files. If it and `label` are unchanged, no hashing is needed."""
        versions = " ".join(file.version + (file.sha256 or "") for file in self.all)
        declared = self.declaration_digest
        return f"{versions} {declared.hex()}" if declared else versions

    @property
    def declaration_digest(self) -> bytes | None:
        """The digest of what the catalog declares about the bands. None if it declares nothing."""
        if not any(file.bands for file in self.rasters):
            return None
        declared = [[band.to_json() for band in file.bands] for file in self.rasters]
        return sha256(canonical_json(declared))

    @property
    def label(self) -> str:
        """The locations of the rasters without any secrets, for use in messages."""
        return " + ".join(shown(file.location) for file in self.rasters).removesuffix(
            f"/{GDB_CATALOG}"
        )

    @property
    def uri(self) -> str:
        """The URI that the lineage records: the file's, or the item's if it has several rasters."""
        if self.item and self.rasters[1:]:
            return self.item
        return uri_of(self.rasters[0].location.removesuffix(f"/{GDB_CATALOG}"))

    @property
    def has_signed_links(self) -> bool:
        """Whether any of the scene's URLs has a signature or a password."""
        return any(file.location != shown(file.location) for file in self.all)

    @property
    def has_renewable_links(self) -> bool:
        """Whether the scene has signed URLs, which listing its STAC catalog again may renew."""
        return bool(self.item) and self.has_signed_links

    def unsigned(self) -> "SceneFiles":
        """Return a copy whose URLs have no passwords or signatures, for a permanent record."""
        rasters, sidecars, members = (
            tuple(replace(file, location=shown(file.location)) for file in files)
            for files in (self.rasters, self.sidecars, self.members)
        )
        return replace(self, rasters=rasters, sidecars=sidecars, members=members)

    def to_json(self) -> dict[str, Any]:
        times = (self.modified_at, self.written_at, self.acquired_at)
        return {
            "rasters": [file.to_json() for file in self.rasters],
            "sidecars": [file.to_json() for file in self.sidecars],
            "members": [file.to_json() for file in self.members],
            "times": [time and time.isoformat() for time in times],
            "item": self.item,
            "dataset": self.dataset and str(self.dataset),
            **({"assets": self.assets} if self.assets else {}),
            **({} if self.cloud_cover is None else {"cloud_cover": self.cloud_cover}),
            **({"activity": self.activity} if self.activity else {}),
        }

    @classmethod
    def from_json(cls, name: str, listed: Mapping[str, Any]) -> "SceneFiles":
        rasters, sidecars, members = [
            tuple(map(SourceFile.from_json, listed[key]))
            for key in ("rasters", "sidecars", "members")
        ]
        modified, written, acquired = (
            text and datetime.fromisoformat(text) for text in listed["times"]
        )
        item, dataset = listed["item"], listed["dataset"] and UUID(listed["dataset"])
        return cls(
            name,
            rasters,
            sidecars,
            modified,
            written,
            acquired,
            item,
            dataset,
            members,
            tuple(listed.get("assets", ())),
            listed.get("cloud_cover"),
            listed.get("activity"),
        )


@dataclass(frozen=True, slots=True)
class Product:
    """The file that one partition of a Dagster asset has produced, as the ledger records it."""

    name: str
    location: str
    sha256: str
    dataset: UUID | None
    """The id of its lineage record, or None if the asset points to a file outside the store."""
    modified_at: datetime
    recorded_at: datetime
    acquired_at: datetime | None
