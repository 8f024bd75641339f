"""Free the space in the store that old releases take up."""

from dataclasses import dataclass

from geo_assets.core.errors import ProjectError
from geo_assets.core.periods import split_pyramid_name
from geo_assets.ledger import journal
from geo_assets.ledger.periods import pyramids_of, require_pyramid
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import recorded_layers
from geo_assets.maintenance.garbage import GarbageCollector
from geo_assets.project import Project
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Collection:
    """What `gc` deleted or, in a dry run, would delete."""

    dry_run: bool
    objects: int
    """The number of objects that were deleted, or rewritten to be smaller."""
    bytes: int
    """The number of bytes that this freed."""
    expired: dict[str, list[int]]
    """The releases that this collection expired, by layer, or by LAYER.PERIOD for a period."""
    dropped: list[str]
    """The layers that are no longer in the project file, but still have tiles in the store."""


def gc(
    project: Project,
    layer: str | None = None,
    *,
    keep: int | None = None,
    dropped: bool = False,
    dry_run: bool = False,
    period: str | None = None,
) -> Collection:
    """Expire old releases, and delete the objects that neither the ledger nor a kept release needs.

    The served release and the newest are always kept, and so is the lineage. This waits for
    running builds to finish.

    Args:
        project: The project whose store is collected.
        layer: The only layer to collect. By default all are collected, and unused datasets are
            deleted too.
        keep: How many of each layer's newest releases to keep. The default is the layer's
            `keep_releases` setting.
        dropped: Also delete all tiles of the layers that are no longer in the project file.
        dry_run: Report what would be deleted, and change nothing.
        period: The only period to collect.

    Returns:
        The number and size of the deleted objects, and the releases that expired.

    Raises:
        GeoAssetsError: If `keep` is less than 1, if `layer` is unknown, if `layer` is no longer in
            the project file and `dropped` is false, or if the store has history that the database
            lacks.
    """
    if keep is not None and keep < 1:
        raise ProjectError(f"keep is {keep}, but the newest release always stays.\nGive 1 or more.")
    store, expired = store_of(project), {}
    with Database.of(project).connect() as connection:
        # A database that is behind the store must be refused before it expires any release.
        journal.check_store(connection, store)
        collector = GarbageCollector(connection, store, dry_run)
        recorded = recorded_layers(connection)
        dropped_names = [
            name
            for name in recorded
            if not project.find(name) and layer in (None, split_pyramid_name(name)[0])
        ]
        if layer and dropped_names and not dropped:
            raise ProjectError(
                f"The project no longer has {layer}.\nAdd --dropped to delete that layer's tiles."
            )
        if not (dropped_names and layer) and (layer or project.layers):
            for selected in project.select(layer, period):
                if period:
                    require_pyramid(connection, selected)
                count = keep or selected.settings.keep_releases
                for pyramid in pyramids_of(connection, selected):
                    expired[pyramid.name] = collector.collect_layer(pyramid.name, count)
        if dropped:
            expired |= {name: collector.collect_dropped_layer(name) for name in dropped_names}
        if layer is None and period is None:
            # A dry run has recorded no expiry, so the releases that would expire are subtracted.
            kept = {
                name: set(kept_releases(connection, name)).difference(expired.get(name, ()))
                for name in recorded
            }
            collector.collect_datasets(kept)
            collector.collect_checkpoints()
            collector.collect_journal_drafts()
        left = [] if dropped else [name for name in dropped_names if _has_tiles(connection, name)]
    return Collection(dry_run, collector.objects, collector.bytes, expired, left)


def _has_tiles(connection: Connection, layer_name: str) -> bool:
    return bool(fetch_one(connection, "has_stored_tiles", layer=layer_name).present)
