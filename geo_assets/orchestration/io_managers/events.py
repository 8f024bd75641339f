"""What the tile IO manager tells Dagster."""

from typing import Any

import dagster as dg
from dagster._core.definitions.data_version import DATA_VERSION_TAG
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION

from geo_assets.core.grid import Tile
from geo_assets.engine.commit import TileCounts
from geo_assets.ledger.entries import entries_at
from geo_assets.ledger.revisions import Revision
from geo_assets.sql import Connection

LOGGED_BY_THE_IO_MANAGER = {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True}
"""Output metadata that stops Dagster from adding a second, empty materialization for each block.

Dagster made it for assets that log their own observations, and has no public equivalent.
"""


def metadata_of(revision: Revision, receipt: TileCounts) -> dict[str, Any]:
    return {
        "revision": revision.number,
        "built": receipt.built,
        "reused": receipt.reused,
        "restored": receipt.restored,
        "removed": receipt.removed,
        "bytes": receipt.size,
        "manifest": receipt.manifest,
        "recipe_version": revision.recipe.digest().hex(),
    }


def log_block(
    context: dg.OutputContext,
    connection: Connection,
    revision: Revision,
    block: Tile,
    receipt: TileCounts,
) -> None:
    """At once, since a failure later in the run would mark every partition in it as failed."""
    metadata, tags = {**metadata_of(revision, receipt), "resumed_metatiles": receipt.resumed}, {}
    if root := entries_at(connection, revision.layer, [block]).get(block):
        metadata |= {"work_key": root.work_key.hex(), "source_digest": root.source_digest.hex()}
        tags[DATA_VERSION_TAG] = root.work_key.hex()  # It covers every tile under the root.
    context.log_event(
        dg.AssetMaterialization(
            context.asset_key, partition=str(block), metadata=metadata, tags=tags
        )
    )
