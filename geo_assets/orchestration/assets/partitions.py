"""Keep the partitions of the asset `tiles` in step with the ledger. Each block is a partition."""

import dagster as dg

from geo_assets.ledger.pending import all_blocks, pending_work
from geo_assets.ledger.status import layer_state
from geo_assets.orchestration.assets.names import partitions_name
from geo_assets.sql import Connection


def sync_partitions(
    instance: dg.DagsterInstance, connection: Connection, layer_name: str
) -> list[str]:
    """Add a partition for each of the layer's new blocks, and return the keys of all partitions.

    The keys are in Dagster's order, which decides what a range of partitions contains.
    """
    name = partitions_name(layer_name)
    existing = instance.get_dynamic_partitions(name)
    keys = dict.fromkeys([*existing, *map(str, all_blocks(connection, layer_name))])
    if len(keys) == len(existing):
        return list(existing)
    instance.add_dynamic_partitions(name, list(keys)[len(existing) :])
    return list(instance.get_dynamic_partitions(name))


def pending_partitions(connection: Connection, layer_name: str) -> set[str]:
    """Return the partition keys of the blocks that the newest revision has not built yet."""
    revision = layer_state(connection, layer_name).revision or 0
    return set(map(str, pending_work(connection, layer_name, revision, "block").tiles))
