"""Write an archive safely, and record it as a dataset in the lineage."""

import sqlite3
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import shapely
from pyproj import CRS

from geo_assets.core.errors import StoreError
from geo_assets.core.files import file_sha256
from geo_assets.core.formats import FORMATS
from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.core.grid import WEB_MERCATOR
from geo_assets.core.locations import uri_of
from geo_assets.core.outputs import is_geotiff
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.rows import Author, FileMetadata, Input, Step, step_rows
from geo_assets.lineage.records import Record, last_correction, load_records, records_at
from geo_assets.publish.archives.area import Area
from geo_assets.publish.archives.contents import Contents
from geo_assets.publish.description import describe
from geo_assets.publish.target import Target
from geo_assets.publish.tilejson import metadata
from geo_assets.publish.writers import WriteRequest
from geo_assets.storage.backends import Label

ALGORITHM = "geo-assets.archive"


@dataclass(frozen=True, slots=True)
class ArchiveWriter:
    """The `Writer` for a single-file format. It replaces the old file in one step."""

    encode: Callable[[Path, Contents, Mapping[str, Any]], None]
    """Writes the file at a temporary path, given the tiles and the TileJSON metadata.

    It may create scratch files beside that path.
    """
    media_type: str

    def write(self, request: WriteRequest) -> int:
        target, connection, layer = request.target, request.target.connection, request.target.layer
        name, release = target.archive, choose_release(connection, layer.name, request.release)
        if is_geotiff(name) and not FORMATS[release.recipe.format].is_image:
            raise StoreError(
                f"{name} cannot hold {release.layer}: a GeoTIFF is for rasters, not vector tiles.\n"
                "Write it to a folder, a bucket or a .pmtiles file."
            )
        if not (is_geotiff(name) or release.grid.is_web_mercator):
            raise StoreError(
                f"{name} cannot hold {release.layer}: an archive is for {WEB_MERCATOR}, not "
                f"{release.recipe.grid}.\nPublish it to a folder, a bucket or a .tif file."
            )
        contents = Contents(connection, request.store, release, request.area)
        with target.backend.draft(name, layer.state_folder) as draft:
            description = metadata(describe(connection, release), layer.settings.attribution)
            try:
                self.encode(draft, contents, description)
            except sqlite3.OperationalError as error:  # SQLite reports a full disk in this way.
                raise OSError(str(error)) from error
            digest, size = file_sha256(draft), draft.stat().st_size
            exists = target.backend.size(name) is not None
            if exists and not (request.state.low or _is_ours(target, digest)):
                target.set_aside(name)
            target.record_span(0, release.number)
            label = Label(digest, self.media_type, layer.settings.cache_control)
            target.backend.put_draft(draft, name, label)
        _record(target, contents, digest, self.media_type, request.author)
        copy_journal(connection, request.store)
        target.record_release(release.number, digest, size)
        return 0


def newest_record(target: Target) -> Record | None:
    """Return the lineage record of the last archive that was written to the target, if any."""
    records = records_at(target.connection, uri_of(target.location))
    return next(
        (
            record
            for record in reversed(records)
            if record.step and record.step.algorithm == ALGORITHM
        ),
        None,
    )


def _is_ours(target: Target, new_digest: bytes) -> bool:
    """Return whether the existing file equals the new archive, or any that was recorded there."""
    known = {record.sha256 for record in records_at(target.connection, uri_of(target.location))}
    found = target.backend.digest(target.archive, trust_label=True)
    return found is not None and found.hex() in {*known, new_digest.hex()}


def _record(
    target: Target, contents: Contents, digest: bytes, media_type: str, author: Author
) -> None:
    """Add the archive to the lineage, unless it equals the last one that was recorded there."""
    connection, release, area = target.connection, contents.release, contents.area or Area()
    ids = [*dict.fromkeys(scene.id for scene in release.scenes(connection))]
    scenes = [*map(load_records(connection, ids).__getitem__, ids)]
    inputs = [scene.as_input() for scene in scenes]
    inputs += [Input("source", id_, "reference") for id_ in release.references(connection)]
    parameters = {
        "layer": release.layer,
        "release": release.number,
        "recipe_version": release.recipe.digest().hex(),
        **area.parameters,
    }
    extent = area.within(shapely.union_all(shapely.make_valid([scene.extent for scene in scenes])))
    with connection.transaction():
        journal.lock(connection)
        last = newest_record(target)
        if last and last.step and (last.sha256, last.step.parameters) == (digest.hex(), parameters):
            return
        product = FileMetadata(
            uri_of(target.location),
            digest,
            media_type,
            polygons_of(extent) or None,
            CRS(area.crs).to_epsg() if area.crs else release.grid.srid,
            max((scene.acquired_at for scene in scenes if scene.acquired_at), default=None),
            max((scene.modified_at for scene in scenes if scene.modified_at), default=None),
            last_correction(connection, last.id if last else None),
        )
        step = Step(ALGORITHM, "1", parameters, inputs, author, datetime.now(UTC))
        journal.append(connection, "derivation", None, step_rows(step, target.archive, product))
