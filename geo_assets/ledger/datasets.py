"""Read the dataset ledger, which records what each partition of a user's asset holds."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from geo_assets.core.locations import location_of
from geo_assets.project import Layer
from geo_assets.sources.files import Product
from geo_assets.sql import Connection, run

WHOLE = ""
"""The partition key that is recorded for an asset without partitions."""


@dataclass(frozen=True, slots=True)
class DatasetEntry:
    """What one partition held from one moment on."""

    partition: str
    number: int
    recorded_at: datetime
    id: UUID | None
    """The id of its record in the lineage, or None if the partition was withdrawn."""
    work_key: bytes | None
    object: str | None
    """Its name in the store. An external file has neither this name nor a work key."""


def entries_of(
    connection: Connection, asset: str, partitions: Collection[str] | None = None
) -> dict[str, DatasetEntry]:
    """Return the current entry of each of an asset's partitions, or of the named ones."""
    wanted = None if partitions is None else list(partitions)
    rows = run(connection, "dataset_entries", asset=asset, partitions=wanted)
    return {row.partition: DatasetEntry(*row) for row in rows}


def entry_with_key(
    connection: Connection, asset: str, partition: str, work_key: bytes
) -> DatasetEntry | None:
    """Return the last entry that has the work key, even if it has been replaced since."""
    where = {"asset": asset, "partition": partition, "work_key": work_key}
    row = run(connection, "dataset_entry_with_key", **where).fetchone()
    return row and DatasetEntry(*row)


def products_of(connection: Connection, layer: Layer) -> list[Product]:
    """Return the files that the layer's source asset holds, or none if the source is not one."""
    if not (asset := layer.asset):
        return []

    def product(row: Any) -> Product:
        return Product(
            name=row.partition or asset,
            location=f"{layer.store}/{row.object}" if row.object else location_of(row.uri),
            sha256=row.sha256.hex(),
            dataset=row.id if row.object else None,
            modified_at=row.modified_at or row.recorded_at,
            recorded_at=row.recorded_at,
            acquired_at=row.acquired_at,
        )

    return [*map(product, run(connection, "asset_products", asset=asset))]
