"""Export a release, and list the tiles that differ between two releases."""

import os
from dataclasses import dataclass
from pathlib import Path

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.ledger.publications import layer_published_at
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.operations.connection import query_connection
from geo_assets.project import Project
from geo_assets.project.outputs import check_export
from geo_assets.publish.changes import Changes, changes_between
from geo_assets.publish.marker import read_marker
from geo_assets.publish.publishing import publishing, write_release
from geo_assets.publish.target import Target, targets_of
from geo_assets.sql.database import Database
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


def export(
    project: Project, layer: str, target: str | os.PathLike[str], *, release: int | None = None
) -> Export:
    """Write a release to a folder, a bucket or an archive. Nothing is rendered.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        target: A folder, an s3:// URL, or a file whose name ends in .pmtiles or .mbtiles.
        release: The number of the release to write. The default is the served release.

    Returns:
        What was written, and what became of any files that were already in the target.

    Raises:
        GeoAssetsError: If the layer or the release does not exist, or the release has expired.
            Also if the target cannot be written, holds another layer, or overlaps a source, the
            store or a publish target.
    """
    (selected,), store = project.select(layer), store_of(project)
    location = check_export(project, os.fspath(target))
    with Database.of(project).connect() as connection, publishing(connection, selected, [location]):
        journal.check_store(connection, store)
        exported = choose_release(connection, layer, release)
        refuse_expired(connection, layer, exported.number)
        (destination,) = targets_of(connection, selected, [location])
        if not destination.archive:
            _refuse_another_layer(destination)
            if (row := destination.publication()) or read_marker(destination):
                # The files may have changed since the last export, so have all of them checked.
                destination.record_span(0, row.high if row else 0)
        foreign = write_release(destination, store, exported.number, Author(None))
    set_aside = destination.aside if destination.aside.exists() else None
    return Export(layer, exported.number, location, exported.tiles, foreign, set_aside)


def _refuse_another_layer(target: Target) -> None:
    """Raise StoreError if the target still holds tiles that were exported from another layer."""
    marker = read_marker(target)
    other = marker.layer if marker else layer_published_at(target.connection, target.location)
    if other and other != target.layer.name and target.columns():
        raise StoreError(
            f"{target.location} holds an export of {other[:63]}. Nothing was changed.\n"
            "Empty it, or choose another folder."
        )


def changes(project: Project, layer: str, *, since: int, release: int | None = None) -> Changes:
    """List the tiles whose bytes differ between two releases, for example to purge a cache.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        since: The number of the release to compare with. With 0, every tile counts as changed.
        release: The number of the other release. The default is the served release.

    Returns:
        The addresses of the tiles that were changed or added, and of those that were removed.

    Raises:
        GeoAssetsError: If the layer or either release does not exist.
    """
    project.select(layer)
    with query_connection(project) as connection:
        before = choose_release(connection, layer, since) if since else None
        return changes_between(connection, before, choose_release(connection, layer, release))
