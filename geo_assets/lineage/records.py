"""Load the lineage records of sources and datasets, and find them by name, path or digest."""

import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote
from uuid import UUID

import shapely
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.grid import Bounds
from geo_assets.core.locations import S3Access, location_of, shown, uri_of
from geo_assets.ledger.rows import Input, Role
from geo_assets.lineage.json_validation import is_storable
from geo_assets.sql import Connection, run

_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{8,64})…?")


@dataclass(frozen=True, slots=True)
class RecordedStep:
    """The processing step that made a dataset."""

    id: UUID
    algorithm: str
    version: str
    parameters: dict[str, Any]
    actor: str
    run_id: str | None
    """The id of the Dagster run that performed the step, if one did."""
    performed_at: datetime


@dataclass(frozen=True, slots=True)
class Record:
    """A source or a dataset. In a graph, a release also appears as a record, for its manifests."""

    id: UUID
    kind: Literal["source", "dataset", "manifest", "release"]
    label: str
    uri: str
    sha256: str
    media_type: str
    bounds: Bounds | None
    native_srid: int | None
    acquired_at: datetime | None
    modified_at: datetime | None
    """When the publisher issued the file."""
    valid_at: datetime | None
    """The time that the data refers to. It is `acquired_at` if known, or else `modified_at`."""
    recorded_at: datetime
    supersedes: UUID | None
    step: RecordedStep | None
    extent: BaseGeometry | None = field(repr=False)

    @classmethod
    def of(cls, row: Any) -> "Record":
        """Create a record from a row of the `lineage_record` view."""
        extent = row.extent and shapely.from_wkb(row.extent)
        step = row.step_id and RecordedStep(
            row.step_id,
            row.algorithm,
            row.version,
            row.parameters,
            row.actor,
            row.run_id,
            row.recorded_at,
        )
        return cls(
            row.id,
            row.kind,
            row.label or file_name(row.uri),
            row.uri,
            row.sha256.hex(),
            row.media_type,
            extent and bounds_of([extent]),
            row.native_srid,
            row.acquired_at,
            row.modified_at,
            row.valid_at,
            row.recorded_at,
            row.supersedes,
            step,
            extent,
        )

    def as_input(self, role: Role = "primary") -> Input:
        return Input("source" if self.kind == "source" else "dataset", self.id, role)


def file_name(uri: str) -> str:
    return location_of(uri).rstrip("/").rpartition("/")[2]


def load_records(connection: Connection, ids: Iterable[UUID]) -> dict[UUID, Record]:
    """Load the records that have these ids. Unknown ids are left out."""
    return {row.id: Record.of(row) for row in run(connection, "records_by_id", ids=list(ids))}


def records_at(connection: Connection, *uris: str) -> list[Record]:
    """Return the records that have any of the URIs, oldest first."""
    return [*map(Record.of, run(connection, "records_by_uri", uris=list(uris)))]


def last_correction(connection: Connection, id_: UUID | None) -> UUID | None:
    """Follow the corrections of a record, and return the id of the last one.

    If A was corrected to B and then delivered again, a later file C supersedes B.
    """
    while id_ and (newer := run(connection, "successors", id=id_).fetchone()):
        id_ = newer.id
    return id_


def find_records(connection: Connection, text: str) -> list[Record]:
    """Find records by id, path, URI, name, digest or a file's content, oldest first.

    Raises:
        LineageError: If nothing matches, or the text begins several different digests.
    """
    # A file system may decompose accents that a keyboard composes. The exact spelling comes first.
    spellings = dict.fromkeys(
        [text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]
    )
    finders = (_by_id, _by_place, _by_name, _by_digest)
    searches = [(find, spelling) for spelling in spellings for find in finders]
    for find, spelling in [*searches, (_by_content, text)]:
        if is_storable(spelling) and (records := find(connection, spelling)):
            return records
    raise LineageError(
        f"The lineage has nothing at, named or with the digest {shown(text)}.\n"
        "Give a file, a URI, or at least 8 digits of a digest; `geo-assets lineage search` "
        "lists what there is."
    )


def _by_id(connection: Connection, text: str) -> list[Record]:
    with suppress(ValueError):
        return list(load_records(connection, [UUID(text)]).values())
    return []


def _by_place(connection: Connection, text: str) -> list[Record]:
    path = location_of(text)
    spellings = (uri_of(spell(path)) for spell in (os.path.abspath, os.path.realpath))
    return records_at(connection, shown(text), *spellings)


def _by_name(connection: Connection, text: str) -> list[Record]:
    """Find records by a scene's name, an asset's name, a label, or the end of a path."""
    endings = ["%/" + re.sub(r"[\\%_]", r"\\\g<0>", spelling) for spelling in (text, quote(text))]
    return [*map(Record.of, run(connection, "records_by_name", name=text, endings=endings))]


def _by_digest(connection: Connection, text: str) -> list[Record]:
    if not (found := _DIGEST.fullmatch(text.lower())):
        return []
    low, high = (bytes.fromhex(found[1].ljust(64, digit)) for digit in "0f")
    records = [*map(Record.of, run(connection, "records_by_digest", low=low, high=high))]
    if len({record.sha256 for record in records}) > 1:
        raise LineageError(f"Several digests begin with {found[1]}.\nGive more of it.")
    return records


def _by_content(connection: Connection, text: str) -> list[Record]:
    from geo_assets.lineage.files import digest_at  # It loads GDAL.

    path = os.path.abspath(location_of(text))  # noqa: PTH100 (it must not follow links)
    is_file = os.path.isfile(path)  # noqa: PTH113 (a name that is too long is no error)
    return _by_digest(connection, digest_at(path, S3Access()).hex()) if is_file else []
