"""Freeing the room that old releases take."""

from dataclasses import dataclass

from geo_assets.core.errors import ProjectError
from geo_assets.ledger import journal
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import recorded_layers
from geo_assets.maintenance.garbage import GarbageCollector
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Collection:
    """What was removed or, in a dry run, would be."""

    dry_run: bool
    objects: int
    bytes: int
    expired: dict[str, list[int]]
    """For each layer that was looked through, the releases that are no longer kept."""
    dropped: list[str]
    """Layers that the project no longer has, and whose objects were left."""


def gc(
    project: Project,
    layer: str | None = None,
    *,
    keep: int | None = None,
    dropped: bool = False,
    dry_run: bool = False,
) -> Collection:
    """Remove what neither the ledger nor a kept release needs. It waits for builds.

    `keep` takes the place of each layer's `keep_releases`. With `dropped`, layers that the
    project no longer has lose all their tiles.
    """
    if keep is not None and keep < 1:
        raise ProjectError(f"keep is {keep}, but the newest release always stays.\nGive 1 or more.")
    store, expired = store_of(project), {}
    with Database.of(project).connect() as connection:
        journal.check_store(connection, store)  # Before any release expires.
        sweep, recorded = GarbageCollector(connection, store, dry_run), recorded_layers(connection)
        gone = [name for name in recorded if name not in project.layers and layer in (None, name)]
        if layer and gone and not dropped:
            raise ProjectError(f"The project no longer has {layer}.\nAdd --dropped to remove it.")
        if not (gone and layer) and (layer or project.layers):
            for one in project.select(layer):
                expired[one.name] = sweep.layer(one.name, keep or one.settings.keep_releases)
        if dropped:
            expired |= {name: sweep.dropped_layer(name) for name in gone}
        if layer is None:
            kept = {name: set(kept_releases(connection, name)) for name in recorded}
            sweep.datasets({name: kept[name].difference(expired.get(name, ())) for name in kept})
            sweep.checkpoints()
            sweep.journal_drafts()
    left = [name for name in gone if not dropped and store.folders(f"layers/{name}/tiles")]
    return Collection(dry_run, sweep.objects, sweep.bytes, expired, left)
