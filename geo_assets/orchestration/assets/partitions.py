"""Keep the partitions of the asset `tiles` in step with the ledger. Each block is a partition."""

from collections.abc import Callable, Iterable

import dagster as dg

from geo_assets.ledger.periods import Block, blocks_of
from geo_assets.orchestration.layer_handle import LayerHandle
from geo_assets.sql import Connection


def add_partitions(
    instance: dg.DagsterInstance, connection: Connection, handle: LayerHandle
) -> list[str]:
    """Add a partition for each of the layer's new blocks, and return the keys of all partitions.

    The keys are in Dagster's order, which decides what a range of partitions contains.
    """
    name = str(handle.partitions.name)
    existing = instance.get_dynamic_partitions(name)
    keys = dict.fromkeys([*existing, *map(str, blocks_of(connection, handle.name))])
    if len(keys) == len(existing):
        return list(existing)
    instance.add_dynamic_partitions(name, list(keys)[len(existing) :])
    return list(instance.get_dynamic_partitions(name))


def blocks_among(keys: Iterable[str], warn: Callable[[str], None]) -> list[Block]:
    """Return the blocks that partition keys name, and warn of each key that a user has made up."""
    blocks = []
    for key in keys:
        if block := Block.parse(key):
            blocks.append(block)
        else:
            warn(
                f"The partition {key!r} is ignored, because it is not a block, whose name is "
                "Z/X/Y or PERIOD/Z/X/Y. geo-assets adds the partitions, so you can delete this one."
            )
    return blocks


def pending_partitions(connection: Connection, layer_name: str) -> set[str]:
    """Return the partition keys of the blocks that the newest revision has not built yet."""
    return set(map(str, blocks_of(connection, layer_name, pending_only=True)))
