"""Listing a layer's releases, and returning to one."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from geo_assets.core.errors import ProjectError
from geo_assets.core.formats import FORMATS
from geo_assets.engine.kinds import KINDS
from geo_assets.ledger import journal, serving
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.lineage.feature_history import FeatureHistory, versions_of_feature
from geo_assets.operations.connection import query_connection
from geo_assets.project import Project
from geo_assets.publish.publishing import publish, publishing
from geo_assets.sql import Connection, run, snapshot
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class PastRelease:
    release: int
    released_at: datetime
    actor: str
    tiles: int
    counted: Literal["scenes", "features"]
    added: int
    """With the next two, since the release before it."""
    corrected: int
    withdrawn: int
    recipe_version: str
    served: bool
    kept: bool
    """Whether the store still keeps its tiles."""


@dataclass(frozen=True, slots=True)
class History:
    layer: str
    release: int | None
    """The one that is served."""
    held: bool
    releases: list[PastRelease]
    """The oldest first."""


def history(project: Project, layer: str) -> History:
    project.select(layer)
    with query_connection(project) as connection:
        return _history_of(connection, layer)


def feature_history(project: Project, layer: str, key: str) -> FeatureHistory:
    """Every version of a vector layer's feature."""
    project.select(layer)
    with query_connection(project) as connection:
        return versions_of_feature(connection, layer, key)


def rollback(
    project: Project, layer: str, *, to: int | None = None, resume: bool = False
) -> History:
    """Serve and publish an earlier release, and hold it; or resume with the newest."""
    (chosen,), store = project.select(layer), store_of(project)
    if (to is None) != resume:
        raise ProjectError(
            f"rollback takes either --to N or --resume.\n`geo-assets history {layer}` lists the "
            "releases."
        )
    with Database.of(project).connect() as connection, publishing(connection, chosen):
        journal.check_store(connection, store)
        if to is None:
            serving.resume(connection, layer, Author(None))
        else:
            serving.hold(connection, store, layer, to, Author(None))
        copy_journal(connection, store)
        publish(connection, store, chosen, Author(None))
        return _history_of(connection, layer)


def _history_of(connection: Connection, layer: str) -> History:
    with snapshot(connection):
        state, kept = layer_state(connection, layer), kept_releases(connection, layer)
        rows = run(connection, "releases_of_layer", layer=layer).fetchall()
        changes = run(connection, "scene_changes_by_release", layer=layer)
        counts = Counter({(one.release, one.kind): one.scenes for one in changes})
        changes = run(connection, "feature_changes_by_release", layer=layer)
        features = Counter({(one.release, one.kind): one.features for one in changes})
    releases = []
    for row in rows:
        counted = KINDS[FORMATS[row.format].kind].counted
        found = {"scenes": counts, "features": features}[counted]
        releases.append(
            PastRelease(
                row.number,
                row.released_at,
                row.actor,
                row.tiles,
                counted,
                found[row.number, "added"],
                found[row.number, "corrected"],
                found[row.number, "withdrawn"],
                row.recipe_version.hex(),
                served=row.number == state.release,
                kept=row.number in kept,
            )
        )
    return History(layer, state.release, state.held, releases)
