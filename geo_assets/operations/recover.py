"""Rebuild a lost database from the store."""

from dataclasses import dataclass

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.ledger.rows import Author
from geo_assets.maintenance.recovery import recover_database
from geo_assets.operations.status import LayerStatus, status_of
from geo_assets.project import Project
from geo_assets.publish.notifying import CommandFailed
from geo_assets.publish.publishing import publish_all
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Recovery:
    """The result of `recover`."""

    records: int
    """The number of journal records that the database lacked."""
    layers: dict[str, LayerStatus]
    """The status of each layer after the recovery, by name."""


def recover(project: Project) -> Recovery:
    """Rebuild the database from the store, and bring the targets to the served releases.

    Nothing is rendered. The database may be empty, or an old backup of the one that was lost.

    Args:
        project: The project, from `load_project`.

    Returns:
        How many records were restored, and the status of each layer.

    Raises:
        GeoAssetsError: If the store is empty or damaged, if the database holds another project's
            history, or if a target cannot be written.
    """
    store = store_of(project)
    with Database.of(project).connect() as connection:
        journal.require_mounted(connection, store)
        records = recover_database(connection, store, project.layers)
        for layer in project.layers.values():
            try:
                publish_all(connection, store, layer, Author(None))
            except (StoreError, CommandFailed) as error:
                raise StoreError(f"The database is restored. {error}") from error
        layers = {name: status_of(connection, layer) for name, layer in project.layers.items()}
    return Recovery(records, layers)
