"""Convert a user's description of a file to the metadata that the lineage records."""

import mimetypes
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time
from pathlib import Path
from urllib.parse import urlsplit
from uuid import UUID

from pyproj import CRS

from geo_assets.core.errors import LineageError
from geo_assets.core.geometry.extents import lonlat_extent
from geo_assets.core.locations import S3Access, is_remote, location_of, shown, uri_of
from geo_assets.engine.kinds import KINDS, load_kind
from geo_assets.ledger.rows import FileMetadata, Role
from geo_assets.lineage.derivation import Given
from geo_assets.lineage.files import files_at, reading
from geo_assets.lineage.models import Description
from geo_assets.sources.digests import digest_of


def file_metadata(described: Description, access: S3Access) -> FileMetadata:
    """Return the metadata of a described file. The file is read unless its digest is given.

    Raises:
        LineageError: If the description is invalid, or the file cannot be read.
    """
    try:
        location = location_of(os.fspath(described.uri))
        urlsplit(location)
    except (TypeError, ValueError):
        raise LineageError(
            f"{shown(str(described.uri))} is neither a path nor a URI.\nCorrect it."
        ) from None
    if not re.match(r"[A-Za-z][\w+.-]+:", location):
        # Symbolic links are not resolved, so that the URI matches the one that a layer records.
        location = os.path.abspath(location)  # noqa: PTH100
    uri = uri_of(location) if Path(location).is_absolute() else shown(location)
    if described.sha256 is None:
        metadata = _read(location, uri, access)
    elif re.fullmatch(r"[0-9a-fA-F]{64}", str(described.sha256)):
        metadata = FileMetadata(uri, bytes.fromhex(described.sha256), _media_type(location))
    else:
        raise LineageError(
            f"{described.sha256!r} is not a SHA-256 digest, but is given for {uri}.\n"
            "Give its 64 hexadecimal digits, or leave it out to have the file hashed."
        )
    if described.extent is not None:
        try:
            extent = lonlat_extent(described.extent, described.crs)
        except ValueError as error:
            raise LineageError(
                f"The extent of {uri} cannot be used: {error}.\nCorrect extent or crs."
            ) from None
        srid = metadata.native_srid or CRS(described.crs).to_epsg()
        metadata = replace(metadata, extent=extent, native_srid=srid)
    return replace(
        metadata,
        media_type=described.media_type or metadata.media_type,
        acquired_at=_moment(described.acquired_at) or metadata.acquired_at,
        modified_at=_moment(described.published_at),
        supersedes=None if described.supersedes is None else id_of(described.supersedes),
    )


def given_as(
    inputs: Iterable[object], references: Iterable[object], access: S3Access
) -> list[Given]:
    """Pair each of a derivation's inputs and references with its role.

    Each item is a `Source`, the id of a lineage record, or an object that has such an `id`.
    """
    given = list[Given]()
    roles: dict[Role, Iterable[object]] = {"primary": inputs, "reference": references}
    for role, items in roles.items():
        if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
            raise LineageError(f"The {role} inputs are not a list.\nPut them in [ ].")
        given += [
            (file_metadata(item, access) if isinstance(item, Description) else id_of(item), role)
            for item in items
        ]
    return given


def id_of(known: object) -> UUID:
    """Return the id of a lineage record, given the record or its id. Raises LineageError."""
    try:
        return UUID(str(getattr(known, "id", known)))
    except ValueError:
        raise LineageError(
            f"{shown(str(known))!r} is not the id of a record.\n"
            "Give what record_derivation returned, or its id; or for a file, Source(path)."
        ) from None


def _read(location: str, uri: str, access: S3Access) -> FileMetadata:
    if not is_remote(location) and not Path(location).is_absolute():
        raise LineageError(f"{uri} cannot be read from here.\nGive its sha256.")
    if Path(location).is_dir():
        raise LineageError(f"{location} is a folder.\nDescribe each file in it, or give a sha256.")
    with reading(location):
        files = files_at(location, access)
        digest = digest_of(files, access)
    metadata = FileMetadata(uri, digest, _media_type(location), written_at=files.modified_at)
    for name in KINDS:
        metadata = load_kind(name).describe_file(files, access, metadata)
    return metadata


def _media_type(location: str) -> str:
    return mimetypes.guess_type(shown(location))[0] or "application/octet-stream"


def _moment(given: object) -> datetime | None:
    if given is None:
        return None
    if isinstance(given, datetime) and given.tzinfo:
        return given.astimezone(UTC)
    if isinstance(given, date) and not isinstance(given, datetime):
        return datetime.combine(given, time(), UTC)
    raise LineageError(
        f"{given!r} is not a moment in time.\nGive a date, or a datetime with its tzinfo."
    )
