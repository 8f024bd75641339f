"""A place that a layer is published to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from geo_assets.core.formats import EXTENSIONS, FORMATS, Format
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import is_s3
from geo_assets.project import Layer
from geo_assets.project.settings import is_archive
from geo_assets.publish.destinations import Destination, Label, destination_at
from geo_assets.sql import Connection, fetch_one, run

_NUMBER = "0|[1-9][0-9]{0,8}"
_COLUMN = re.compile(f"({_NUMBER})/({_NUMBER})")
_TILE = re.compile(rf"({_NUMBER})\.({'|'.join(EXTENSIONS.values())})")


@dataclass(frozen=True, slots=True)
class Target:
    """A tree of z/x/y files, or an archive."""

    connection: Connection
    layer: Layer
    destination: Destination
    archive: str
    """Its name on the shelf; empty for a tree."""
    aside: Path
    """Where a file goes that has to make way, unless its bytes are ours."""

    @property
    def location(self) -> str:
        return self.destination.location(self.archive)

    @property
    def is_published(self) -> bool:
        """Otherwise it is an export."""
        return self.location in self.layer.targets

    @property
    def lock(self) -> str:
        return f"publish {self.location}"

    @property
    def settings_digest(self) -> bytes:
        """A digest of the settings that appear in the target's metadata."""
        return sha256(canonical_json([self.layer.settings.attribution, self.layer.settings.url]))

    def publication(self) -> Any:
        """Return the database's row on what was last published here, or None."""
        return run(self.connection, "publication", **self._where).fetchone()

    def record_span(self, low: int, high: int) -> None:
        """Record that the tiles may be from any of these releases; 0 stands for none."""
        unknown = dict.fromkeys(["wording", "size", "sha256", "signature"])
        run(self.connection, "record_publication", **self._where, low=low, high=high, **unknown)

    def record_release(self, release: int, digest: bytes, size: int | None = None) -> None:
        """Record a finished publish, with the digest of its marker or its archive."""
        row = {"low": release, "high": release, "wording": self.settings_digest}
        file = {"sha256": digest, "size": size, "signature": self.archive_signature()}
        run(self.connection, "record_publication", **self._where, **row, **file)

    def archive_signature(self) -> str | None:
        """Return a text that changes whenever a local archive is written or replaced."""
        if not self.archive or is_s3(self.location):
            return None
        status = Path(self.location).stat()
        return f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"

    def format(self, release: int) -> Format:
        row = fetch_one(self.connection, "release_recipe", layer=self.layer.name, release=release)
        return cast(Format, row.settings["format"])

    def label(self, digest: bytes, format_: Format) -> Label:
        return Label(digest, FORMATS[format_].media_type, self.layer.settings.cache_control)

    def columns(self) -> list[tuple[int, int]]:
        """The `z` and `x` of each folder that is named like one of ours."""
        named = filter(None, map(_COLUMN.fullmatch, self.destination.folders()))
        return [(int(found[1]), int(found[2])) for found in named if int(found[1]) <= MAX_ZOOM]

    def files_in(self, column: tuple[int, int]) -> Iterator[tuple[Tile, str, int]]:
        """The address, name and size of each file that is named like a tile, in any format."""
        folder = "{}/{}".format(*column)
        for name, size in sorted(self.destination.files(folder).items()):
            if found := _TILE.fullmatch(name):
                yield Tile(*column, int(found[1])), f"{folder}/{name}", size

    def holds(self, name: str, size: int, digest: bytes) -> bool:
        return (
            self.destination.size(name) == size
            and self.destination.digest(name, trusting=True) == digest
        )

    def is_ours(self, tile: Tile, name: str) -> bool:
        """Whether the project made the file that is at this tile's address."""
        return self.has_made(tile, self.destination.digest(name, trusting=True))

    def has_made(self, tile: Tile, digest: bytes | None) -> bool:
        """Whether any layer of the project has ever had those bytes at that address."""
        return bool(
            fetch_one(self.connection, "is_a_tile_of_ours", sha256=digest, **tile._asdict())[0]
        )

    def set_aside(self, name: str) -> None:
        """Keep a copy of what is about to be replaced or removed."""
        (self.aside / name).parent.mkdir(parents=True, exist_ok=True)
        self.destination.copy_out(name, self.aside / name)

    @property
    def _where(self) -> dict[str, str]:
        return {"layer": self.layer.name, "target": self.location}


def file_name(tile: Tile, format_: Format) -> str:
    return f"{tile}.{EXTENSIONS[format_]}"


def targets_of(
    connection: Connection, layer: Layer, locations: Iterable[str] | None = None
) -> list[Target]:
    """At the locations, or else those that the layer publishes to."""
    aside, targets = set_aside_folder(layer) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}", []
    for number, location in enumerate(layer.targets if locations is None else locations, 1):
        root, _, archive = location.rpartition("/") if is_archive(location) else (location, "", "")
        destination = destination_at(root or "/", layer.project_s3, layer.state_folder)
        targets.append(Target(connection, layer, destination, archive, aside / str(number)))
    return targets


def set_aside_folder(layer: Layer) -> Path:
    return layer.state_folder / "set-aside" / layer.name
