"""A scene's files, as a listing finds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import shown, uri_of


@dataclass(frozen=True, slots=True, eq=False)
class DeclaredBand:
    """What a catalog declares about a band. A value is the stored number * scale + offset."""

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
    """Changes whenever the content may have: an ETag, or see `version_of`."""
    size: int
    sha256: str | None = None
    """As a catalog declares it."""
    bands: tuple[DeclaredBand, ...] = ()
    """One for each band, or a single one for all bands. Empty if the catalog declares nothing."""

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
    """The ctime is in it because a correction may keep a file's size and mtime."""
    return f"{file.st_size}:{file.st_mtime_ns}:{file.st_ctime_ns}:{file.st_ino}"


@dataclass(frozen=True, slots=True)
class SceneFiles:
    """A file and its sidecars, or a STAC item's assets, as a listing found them."""

    name: str
    """The path under the source's folder, or the item's id."""
    rasters: tuple[SourceFile, ...]
    """One, or one for each band. It may also be a vector file."""
    sidecars: tuple[SourceFile, ...]
    modified_at: datetime
    """The publisher's time."""
    written_at: datetime
    """When the files last changed where they lie, which a copy cannot backdate."""
    acquired_at: datetime | None = None
    item: str | None = None
    """The URI of its STAC item."""
    dataset: UUID | None = None
    """Its record in the lineage, if an asset made it."""
    members: tuple[SourceFile, ...] = ()
    """The files that a VRT names, in its order, each followed by its sidecars."""

    @property
    def all(self) -> tuple[SourceFile, ...]:
        return self.rasters + self.sidecars + self.members

    @property
    def signature(self) -> str:
        """While this and the label stay the same, so does the digest."""
        versions = " ".join(file.version + (file.sha256 or "") for file in self.all)
        declared = self.declaration_digest
        return f"{versions} {declared.hex()}" if declared else versions

    @property
    def declaration_digest(self) -> bytes | None:
        """The digest of what the catalog declares about the bands, or None if that is nothing."""
        if not any(file.bands for file in self.rasters):
            return None
        declared = [[band.to_json() for band in file.bands] for file in self.rasters]
        return sha256(canonical_json(declared))

    @property
    def label(self) -> str:
        """What a message calls it."""
        return " + ".join(shown(file.location) for file in self.rasters)

    @property
    def uri(self) -> str:
        """Of the file whose digest it has or, where that covers several, of the item."""
        return self.item if self.item and self.rasters[1:] else uri_of(self.rasters[0].location)

    def unsigned(self) -> "SceneFiles":
        """Fit to be recorded for good."""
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
        }

    @classmethod
    def from_json(cls, name: str, listed: Mapping[str, Any]) -> "SceneFiles":
        rasters, sidecars, members = [
            tuple(map(SourceFile.from_json, listed[key]))
            for key in ("rasters", "sidecars", "members")
        ]
        modified, written, acquired = (t and datetime.fromisoformat(t) for t in listed["times"])
        item, dataset = listed["item"], listed["dataset"] and UUID(listed["dataset"])
        return cls(name, rasters, sidecars, modified, written, acquired, item, dataset, members)


@dataclass(frozen=True, slots=True)
class Product:
    """What one partition of an asset holds, as the dataset ledger has it."""

    name: str
    location: str
    sha256: str
    dataset: UUID | None
    """None if the asset only names a file from outside."""
    modified_at: datetime
    recorded_at: datetime
    acquired_at: datetime | None
