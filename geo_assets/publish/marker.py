"""The hidden file in which a folder or bucket records whose tiles it holds, and which release."""

import os
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from geo_assets.core.formats import EXTENSIONS
from geo_assets.core.grid import MAX_ZOOM
from geo_assets.core.keys import sha256
from geo_assets.core.locations import is_s3
from geo_assets.ledger import journal
from geo_assets.project.settings import TARGET_MARKER
from geo_assets.publish.target import Target
from geo_assets.sql import fetch_one
from geo_assets.storage.backends import Label

FILE_NAME = TARGET_MARKER
_MAX_BYTES = 1 << 16

_ReleaseNumber = Annotated[int, Field(ge=0, lt=2**31)]
_Zoom = Annotated[int, Field(ge=0, le=MAX_ZOOM)]


class Scope(BaseModel):
    """The file extensions and zooms at which a writer may have left tiles."""

    model_config = ConfigDict(frozen=True)

    extensions: tuple[str, ...]
    min_zoom: _Zoom
    max_zoom: _Zoom

    def covers(self, zoom: int, name: str) -> bool:
        """Return whether a file with this zoom and name is inside the scope."""
        return self.min_zoom <= zoom <= self.max_zoom and name.rpartition(".")[2] in self.extensions

    def union(self, other: "Scope | None") -> "Scope":
        """Return the smallest scope that contains both."""
        if other is None:
            return self
        return Scope(
            extensions=tuple(sorted({*self.extensions, *other.extensions})),
            min_zoom=min(self.min_zoom, other.min_zoom),
            max_zoom=max(self.max_zoom, other.max_zoom),
        )


class Marker(BaseModel):
    """The marker's contents. The field names are stored data, and anyone may read them."""

    model_config = ConfigDict(frozen=True)

    project: str
    """The hash of the journal's first record, which survives a move and `recover`."""
    project_folder: str
    """A hash of the project's path, which stays the same if the project is rebuilt from nothing."""
    layer: str
    release: _ReleaseNumber
    audit_head: str | None
    """The hash of the release's journal record.

    The number alone is not enough, because numbers are used again after a backup is restored.
    """
    oldest_release: _ReleaseNumber
    """Until a publish finishes, tiles may be from this release or any up to `release`."""
    settings: str | None
    """A hash of the settings in the TileJSON. It is None until a publish finishes."""
    has_unknown_tiles: bool
    """Whether tiles that another history published may remain."""
    scope: Scope

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"


def read_marker(target: Target) -> Marker | None:
    """Return the target's marker, or None if it is missing or damaged."""
    size = target.backend.size(FILE_NAME)
    if size is None or size > _MAX_BYTES:
        return None
    try:
        return Marker.model_validate_json(target.backend.read(FILE_NAME) or b"")
    except ValidationError:
        return None


def write_marker(target: Target, marker: Marker) -> None:
    """Replace the target's marker."""
    data = marker.to_bytes()
    target.backend.write(FILE_NAME, data, Label(sha256(data), "application/json", "no-cache"))


def marker_for(target: Target, release: int) -> Marker:
    """Return the marker of a target that holds exactly this release."""
    connection, layer_name = target.connection, target.layer.name
    used = fetch_one(connection, "scope_of_releases", layer=layer_name, release=release)
    return Marker(
        project=journal.project_id(connection),
        project_folder=project_folder_hash(target),
        layer=layer_name,
        release=release,
        audit_head=journal.head_at_release(connection, layer_name, release),
        oldest_release=release,
        settings=target.settings_digest.hex(),
        has_unknown_tiles=False,
        scope=Scope(
            extensions=tuple(sorted(EXTENSIONS[name] for name in used.formats)),
            min_zoom=used.min_zoom,
            max_zoom=used.max_zoom,
        ),
    )


def project_folder_hash(target: Target) -> str:
    """Hash the project's path, relative to a local target so that both can move together."""
    folder = str(target.layer.folder.resolve())
    if not is_s3(target.location):
        folder = os.path.relpath(folder, target.location)
    return sha256(os.fsencode(folder)).hex()
