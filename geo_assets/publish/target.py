"""A target, which is a folder, a bucket or an archive that a layer is written to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from geo_assets.core.formats import EXTENSIONS, FORMATS, Format
from geo_assets.core.grid import MAX_ZOOM, Tile
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import is_s3
from geo_assets.core.outputs import is_archive
from geo_assets.core.periods import pyramid_name
from geo_assets.ledger.periods import has_scenes, served_periods
from geo_assets.ledger.publications import Publication, find_publication, record_publication
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import Column
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.storage.backends import Backend, Label
from geo_assets.storage.stores import backend_at

_NUMBER = re.compile("0|[1-9][0-9]{0,8}")
_TILE_FILE = re.compile(rf"({_NUMBER.pattern})\.({'|'.join(EXTENSIONS.values())})")


@dataclass(frozen=True, slots=True)
class Target:
    """A tree of z/x/y files in a folder or a bucket, or a single archive file."""

    connection: Connection
    layer: Layer
    backend: Backend
    """The root of a tree, or the folder that contains an archive."""
    archive: str
    """The archive's file name. It is empty for a tree."""
    aside: Path
    """The folder for copies of files that this project replaces but did not write."""

    @property
    def location(self) -> str:
        """The target's absolute path or `s3://` URL."""
        return self.backend.location(self.archive)

    @property
    def is_published(self) -> bool:
        """True if the project file lists the target under `publish`, and False for an export."""
        return self.location in self.layer.targets

    @property
    def lock(self) -> str:
        """The name of the advisory lock that a process holds while it writes to the target."""
        return f"publish {self.location}"

    @property
    def settings_digest(self) -> bytes:
        """A digest of the settings that appear in the target's metadata."""
        settings = self.layer.settings
        periods = served_periods(self.connection, self.layer.name) if settings.period else []
        # The TileJSON of a layer with periods lists them, and describes the newest.
        newest = [
            layer_state(self.connection, pyramid_name(self.layer.name, period)).release
            for period in periods[-1:]
        ]
        return sha256(canonical_json([settings.attribution, settings.url, *periods, *newest]))

    def is_withdrawn(self, release: int) -> bool:
        """Return whether this is a period's target, and the period has no scenes in the release."""
        return bool(self.layer.parent) and not has_scenes(self.connection, self.layer.name, release)

    def publication(self) -> Publication | None:
        """Return the database's record of what the layer last wrote here, if there is one."""
        return find_publication(self.connection, self.layer.name, self.location)

    def record_span(self, low: int, high: int) -> None:
        """Record that the tiles may be from any of these releases. 0 stands for no release."""
        record_publication(self.connection, self.layer.name, self.location, Publication(low, high))

    def record_release(self, release: int, digest: bytes, size: int | None = None) -> None:
        """Record a finished publish, with the digest of its marker or its archive."""
        signature = self.archive_signature()
        publication = Publication(release, release, self.settings_digest, size, digest, signature)
        record_publication(self.connection, self.layer.name, self.location, publication)

    def drop_shards(self) -> None:
        """Forget the shards of an earlier publish, once no other run is writing any of them."""
        run(self.connection, "drop_shards", target=self.location)

    def archive_signature(self) -> str | None:
        """Return a text that changes whenever a local archive is written or replaced."""
        if not self.archive or is_s3(self.location):
            return None
        status = Path(self.location).stat()
        return f"{status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"

    def format(self, release: int) -> Format:
        """Return the tile format of one of the layer's releases."""
        row = fetch_one(self.connection, "release_recipe", layer=self.layer.name, release=release)
        return cast(Format, row.settings["format"])

    def label(self, digest: bytes, format_: Format) -> Label:
        """Return the HTTP headers and metadata for a tile."""
        return Label(digest, FORMATS[format_].media_type, self.layer.settings.cache_control)

    def columns(self) -> list[Column]:
        """Return the `z` and `x` of each folder whose path has the form Z/X."""
        zooms = map(int, filter(_NUMBER.fullmatch, self.backend.folders()))
        return [
            (zoom, int(name))
            for zoom in zooms
            if zoom <= MAX_ZOOM
            for name in filter(_NUMBER.fullmatch, self.backend.folders(str(zoom)))
        ]

    def files_in(self, column: Column) -> Iterator[tuple[Tile, str, int]]:
        """Yield the address, name and size of each file that is named like a tile of any format."""
        folder = "{}/{}".format(*column)
        for name, size in sorted(self.backend.files(folder).items()):
            if match := _TILE_FILE.fullmatch(name):
                yield Tile(*column, int(match[1])), f"{folder}/{name}", size

    def holds(self, name: str, size: int, digest: bytes) -> bool:
        """Return whether the named file exists with this size and digest."""
        return (
            self.backend.size(name) == size
            and self.backend.digest(name, trust_label=True) == digest
        )

    def is_ours(self, tile: Tile, name: str) -> bool:
        """Return whether the project made the file that is at this tile's address."""
        return self.has_made(tile, self.backend.digest(name, trust_label=True))

    def has_made(self, tile: Tile, digest: bytes | None) -> bool:
        """Return whether any layer of the project has ever had these bytes at this address."""
        row = fetch_one(self.connection, "is_a_tile_of_ours", sha256=digest, **tile._asdict())
        return bool(row.present)

    def set_aside(self, name: str) -> None:
        """Keep a copy of a file that is about to be replaced or removed."""
        (self.aside / name).parent.mkdir(parents=True, exist_ok=True)
        self.backend.back_up(name, self.aside / name)


def file_name(tile: Tile, format_: Format) -> str:
    """Return the name of a tile's file in a tree, which is Z/X/Y.EXT."""
    return f"{tile}.{EXTENSIONS[format_]}"


def targets_of(
    connection: Connection, layer: Layer, locations: Iterable[str] | None = None
) -> list[Target]:
    """Return the layer's publish targets, or targets at the given locations instead."""
    aside, targets = set_aside_folder(layer) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}", []
    for number, location in enumerate(layer.targets if locations is None else locations, 1):
        root, _, archive = location.rpartition("/") if is_archive(location) else (location, "", "")
        backend = backend_at(root or "/", layer.project_s3)
        place = aside / str(number) / (layer.period or "")
        targets.append(Target(connection, layer, backend, archive, place))
    return targets


def set_aside_folder(layer: Layer) -> Path:
    """Return the folder that holds every file that has been set aside from the layer's targets."""
    return layer.state_folder / "set-aside" / layer.whole.name
