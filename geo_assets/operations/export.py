"""Taking a release elsewhere: all of it, or the list of what changed."""

import os
from dataclasses import dataclass
from pathlib import Path

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.retention import refuse_expired
from geo_assets.ledger.rows import Author
from geo_assets.operations.connection import query_connection
from geo_assets.project import Project
from geo_assets.project.outputs import check_export
from geo_assets.publish.changes import Changes, changes_between
from geo_assets.publish.marker import read_marker
from geo_assets.publish.publishing import deliver, publishing
from geo_assets.publish.target import Target, targets_of
from geo_assets.sql import run
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Export:
    layer: str
    release: int
    target: str
    tiles: int
    foreign: int
    """Tiles that this project did not make, found and left in a folder or bucket."""
    set_aside: Path | None
    """Where a copy is of what was in the way, if that was not ours."""


def export(
    project: Project, layer: str, target: str | os.PathLike[str], *, release: int | None = None
) -> Export:
    """Write the served release, or another, to a folder, a bucket or an archive."""
    (chosen,), store = project.select(layer), store_of(project)
    place = check_export(project, os.fspath(target))
    with Database.of(project).connect() as connection, publishing(connection, chosen, [place]):
        journal.check_store(connection, store)
        wanted = choose_release(connection, layer, release)
        refuse_expired(connection, layer, wanted.number)
        (to,) = targets_of(connection, chosen, [place])
        if not to.archive:
            _refuse_another_layer(to)
            if (row := to.publication()) or read_marker(to):
                # Nothing has watched over it since the last export, so every file is looked at.
                to.record_span(0, row.high if row else 0)
        foreign = deliver(to, store, wanted.number, Author(None))
    aside = to.aside if to.aside.exists() else None
    return Export(layer, wanted.number, place, wanted.tiles, foreign, aside)


def _refuse_another_layer(target: Target) -> None:
    marker = read_marker(target)
    other = marker or run(target.connection, "layer_at_target", target=target.location).fetchone()
    if other and other.layer != target.layer.name and target.columns():
        raise StoreError(
            f"{target.location} holds an export of {other.layer[:63]}. Nothing was changed.\n"
            "Empty it, or choose another folder."
        )


def changes(project: Project, layer: str, *, since: int, release: int | None = None) -> Changes:
    """The tiles whose bytes differ between release `since`, or 0 for none, and the served one."""
    project.select(layer)
    with query_connection(project) as connection:
        before = choose_release(connection, layer, since) if since else None
        return changes_between(connection, before, choose_release(connection, layer, release))
