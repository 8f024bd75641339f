"""Export a release, and list the tiles that differ between two releases."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from geo_assets.core.errors import LineageError, ProjectError, StoreError
from geo_assets.core.grid import Bounds
from geo_assets.core.outputs import is_archive, is_geotiff, period_location
from geo_assets.ledger import journal
from geo_assets.ledger.periods import recorded_periods, require_pyramid, served_periods
from geo_assets.ledger.publications import layer_published_at
from geo_assets.ledger.releases import choose_release, served_number
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.project.crs_setting import check_crs_option
from geo_assets.project.outputs import check_export
from geo_assets.publish.archives.area import Area
from geo_assets.publish.changes import Changes, changes_between
from geo_assets.publish.marker import read_marker
from geo_assets.publish.publishing import publishing, write_release
from geo_assets.publish.redaction import refuse_unredacted
from geo_assets.publish.target import Target, set_aside_folder, targets_of
from geo_assets.publish.target_state import TargetState
from geo_assets.publish.withdrawal import withdraw
from geo_assets.publish.writers import WriteRequest
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Export:
    """The result of `export`."""

    layer: str
    """The layer's name."""
    release: int
    """The number of the release that was written."""
    target: str
    """The absolute path or the URL that it was written to."""
    tiles: int
    """The number of tiles in the release, not counting empty ones."""
    foreign: int
    """The number of tiles in the target that this project did not make. They were left in place."""
    set_aside: Path | None
    """The folder with copies of the unknown files that the export replaced, or None."""
    period: str | None = None
    """The period that was written, if only one was."""
    periods: "dict[str, Export] | None" = None
    """What was written for each period, if all were. The counts above are then totals."""


def export(
    project: Project,
    layer: str,
    target: str | os.PathLike[str],
    *,
    release: int | None = None,
    period: str | None = None,
    bbox: Bounds | None = None,
    crs: str | None = None,
    allow_unredacted: bool = False,
) -> Export:
    """Write a release to a folder, a bucket, an archive or a GeoTIFF. Nothing is rendered.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        target: A folder, an s3:// URL, or a file whose name ends in .pmtiles, .mbtiles or .tif.
        release: The number of the release to write. The default is the served release.
        period: The period to write. By default each goes to a subfolder or an archive of its own.
        bbox: The west, south, east and north of the part to write to a GeoTIFF, in degrees. Numbers
            that cannot be degrees are taken to be in `crs`.
        crs: The coordinate system of a GeoTIFF. The default is that of the layer's grid.
        allow_unredacted: Write a release that lacks a redaction which is now in force.

    Returns:
        What was written, and what became of any files that were already in the target.

    Raises:
        GeoAssetsError: If the layer or the release does not exist, or the release has expired.
            Also if the target cannot be written, holds another layer, or overlaps a source, the
            store or a publish target.
    """
    (selected,), store = project.select(layer, period), store_of(project)
    location = check_export(project, os.fspath(target))
    if (bbox or crs is not None) and not is_geotiff(location):
        raise ProjectError(
            f"--bbox and --crs apply only to a GeoTIFF, which {location} is not.\n"
            "Leave them out, or export to a .tif file."
        )
    if crs is not None:
        check_crs_option(crs)
    area = Area(bbox, crs)
    with Database.of(project).connect() as connection:
        journal.check_store(connection, store)
        is_one = not selected.settings.period or release is not None
        if is_one:
            require_pyramid(connection, selected)
        pyramids = (
            [selected] if is_one else map(selected.for_period, served_periods(connection, layer))
        )
        for pyramid in () if allow_unredacted else pyramids:
            refuse_unredacted(
                connection, pyramid, choose_release(connection, pyramid.name, release)
            )
        if is_one:
            return _export(connection, store, selected, location, release, area)
        periods = {
            name: _export(
                connection,
                store,
                selected.for_period(name),
                period_location(location, name),
                None,
                area,
            )
            for name in served_periods(connection, layer)
        }
        for gone in sorted(set(recorded_periods(connection, layer)) - periods.keys()):
            _withdraw(connection, store, selected.for_period(gone), period_location(location, gone))
        number = choose_release(connection, layer).number
        if not is_archive(location):  # This writes the TileJSON that lists the periods.
            _export(connection, store, selected, location, number, area)
    parts = periods.values()
    tiles, foreign = sum(part.tiles for part in parts), sum(part.foreign for part in parts)
    set_aside = set_aside_folder(selected) if any(part.set_aside for part in parts) else None
    return Export(layer, number, location, tiles, foreign, set_aside, periods=periods)


def _export(
    connection: Connection,
    store: Store,
    pyramid: Layer,
    location: str,
    release: int | None,
    area: Area,
) -> Export:
    with publishing(connection, pyramid, [location]):
        exported = choose_release(connection, pyramid.name, release)
        refuse_expired(connection, pyramid.name, exported.number)
        (destination,) = targets_of(connection, pyramid, [location])
        if destination.is_withdrawn(exported.number):
            raise LineageError(
                f"Release {exported.number} of {pyramid.name} has no scenes, so there is nothing "
                "to export.\nChoose an earlier one with --release."
            )
        if not destination.archive:
            _refuse_another_layer(destination)
            if (row := destination.publication()) or read_marker(destination):
                # The files may have changed since the last export, so have all of them checked.
                destination.record_span(0, row.high if row else 0)
        foreign = write_release(destination, store, exported.number, Author(None), area)
    set_aside = destination.aside if destination.aside.exists() else None
    return Export(
        pyramid.whole.name,
        exported.number,
        location,
        exported.tiles,
        foreign,
        set_aside,
        pyramid.period,
    )


def _withdraw(connection: Connection, store: Store, period: Layer, location: str) -> None:
    """Remove what an earlier export wrote for a period that has since lost all its scenes."""
    with publishing(connection, period, [location]):
        (target,) = targets_of(connection, period, [location])
        if target.publication() and (release := served_number(connection, period.name)):
            withdraw(WriteRequest(target, store, release, TargetState(), Author(None)))


def _refuse_another_layer(target: Target) -> None:
    """Raise StoreError if the target still holds tiles that were exported from another layer."""
    marker = read_marker(target)
    other = marker.layer if marker else layer_published_at(target.connection, target.location)
    if other and other != target.layer.name and target.columns():
        raise StoreError(
            f"{target.location} holds an export of {other[:63]}. Nothing was changed.\n"
            "Empty it, or choose another folder."
        )


def changes(
    project: Project,
    layer: str,
    *,
    since: int,
    release: int | None = None,
    period: str | None = None,
) -> Changes:
    """List the tiles whose bytes differ between two releases, for example to purge a cache.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        since: The number of the release to compare with. With 0, every tile counts as changed.
        release: The number of the other release. The default is the served release.
        period: The period to compare, which a layer with periods needs.

    Returns:
        The addresses of the tiles that were changed or added, and of those that were removed.

    Raises:
        GeoAssetsError: If the layer or either release does not exist.
    """
    (selected,) = project.select(layer, period)
    with query_connection(project) as connection:
        require_pyramid(connection, selected)
        before = choose_release(connection, selected.name, since) if since else None
        after = choose_release(connection, selected.name, release)
        found = changes_between(connection, before, after)
    return replace(found, layer=selected.whole.name, period=selected.period)
