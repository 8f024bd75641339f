"""A release as one file, which is a dataset in the lineage."""

import sqlite3
from datetime import UTC, datetime

import shapely

from geo_assets.core.errors import StoreError
from geo_assets.core.files import file_sha256
from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.core.grid import WEB_MERCATOR
from geo_assets.core.locations import uri_of
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.rows import Author, FileMetadata, Input, Step, step_rows
from geo_assets.lineage.records import Record, last_correction, load_records, records_at
from geo_assets.publish.archives.contents import Contents
from geo_assets.publish.archives.mbtiles import write_mbtiles
from geo_assets.publish.archives.pmtiles import write_pmtiles
from geo_assets.publish.description import describe
from geo_assets.publish.destinations import Label
from geo_assets.publish.target import Target
from geo_assets.publish.target_state import TargetState
from geo_assets.publish.tilejson import metadata
from geo_assets.storage.store import Store

ALGORITHM = "geo-assets.archive"

_FORMATS = {
    ".pmtiles": (write_pmtiles, "application/vnd.pmtiles"),
    ".mbtiles": (write_mbtiles, "application/vnd.sqlite3"),
}


def write_archive(
    target: Target, store: Store, number: int, held: TargetState, author: Author
) -> None:
    """It takes the place of the last in one step. Raises OSError or StoreError."""
    connection, settings, name = target.connection, target.layer.settings, target.archive
    release = choose_release(connection, target.layer.name, number)
    if not release.grid.is_web_mercator:
        raise StoreError(
            f"{name} cannot hold {release.layer}: an archive is for {WEB_MERCATOR}, not "
            f"{release.recipe.grid}.\nPublish it to a folder or a bucket."
        )
    write, media_type = _FORMATS[name[name.rindex(".") :].lower()]
    with target.destination.draft(name) as draft:
        facts = metadata(describe(connection, release), settings.attribution)
        try:
            write(draft, Contents(connection, store, release), facts)
        except sqlite3.OperationalError as error:  # As when the disk is full.
            raise OSError(str(error)) from error
        digest, size = file_sha256(draft), draft.stat().st_size
        if target.destination.size(name) is not None and not (held.low or _is_ours(target, digest)):
            target.set_aside(name)
        target.record_span(0, number)
        target.destination.put_draft(draft, name, Label(digest, media_type, settings.cache_control))
    _record(target, release, digest, media_type, author)
    copy_journal(connection, store)
    target.record_release(number, digest, size)


def record_signature(target: Target) -> bool:
    """Record the new signature of an archive whose bytes were just found to be unchanged.

    Returns False for a row of schema version 1. Such an archive is written once more, because
    its header may name zooms that have no tile.
    """
    row = target.publication()
    if row.sha256:
        target.record_release(row.high, row.sha256, row.size)
    return bool(row.sha256)


def newest_record(target: Target) -> Record | None:
    """Of an archive at that place."""
    found = records_at(target.connection, uri_of(target.location))
    return next((one for one in found[::-1] if one.step and one.step.algorithm == ALGORITHM), None)


def _is_ours(target: Target, new: bytes) -> bool:
    """Whether the file in the way is the new archive, or one that was recorded there."""
    known = {one.sha256 for one in records_at(target.connection, uri_of(target.location))}
    found = target.destination.digest(target.archive, trusting=True)
    return found is not None and found.hex() in {*known, new.hex()}


def _record(
    target: Target, release: Release, digest: bytes, media_type: str, author: Author
) -> None:
    connection = target.connection
    ids = [*dict.fromkeys(scene.id for scene in release.scenes(connection))]
    scenes = [*map(load_records(connection, ids).__getitem__, ids)]
    inputs = [scene.as_input() for scene in scenes]
    inputs += [Input("source", id_, "reference") for id_ in release.references(connection)]
    parameters = {
        "layer": release.layer,
        "release": release.number,
        "recipe_version": release.recipe.digest().hex(),
    }
    extents = shapely.make_valid([scene.extent for scene in scenes])
    with connection.transaction():
        journal.lock(connection)
        last = newest_record(target)
        if last and last.step and (last.sha256, last.step.parameters) == (digest.hex(), parameters):
            return
        facts = FileMetadata(
            uri_of(target.location),
            digest,
            media_type,
            polygons_of(shapely.union_all(extents)) or None,
            release.grid.srid,
            max((scene.acquired_at for scene in scenes if scene.acquired_at), default=None),
            max((scene.modified_at for scene in scenes if scene.modified_at), default=None),
            last_correction(connection, last.id if last else None),
        )
        step = Step(ALGORITHM, "1", parameters, inputs, author, datetime.now(UTC))
        journal.append(connection, "derivation", None, step_rows(step, target.archive, facts))
