"""Keep the partitions of the asset `tiles` in step with the ledger. Each block is a partition."""

from collections.abc import Callable, Iterable

import dagster as dg

from geo_assets.core.grid import Tile
from geo_assets.ledger.pending import all_blocks, pending_work
from geo_assets.ledger.status import layer_state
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
    keys = dict.fromkeys([*existing, *map(str, all_blocks(connection, handle.name))])
    if len(keys) == len(existing):
        return list(existing)
    instance.add_dynamic_partitions(name, list(keys)[len(existing) :])
    return list(instance.get_dynamic_partitions(name))


def blocks_among(keys: Iterable[str], warn: Callable[[str], None]) -> list[Tile]:
    """Return the blocks that partition keys name, and warn of each key that a user has made up."""
    blocks = []
    for key in keys:
        if block := Tile.try_parse(key):
            blocks.append(block)
        else:
            warn(
                f"The partition {key!r} is ignored, because it is not a block, whose name is "
                "z/x/y. geo-assets adds a layer's partitions itself, so you can delete this one."
            )
    return blocks


def pending_partitions(connection: Connection, layer_name: str) -> set[str]:
    """Return the partition keys of the blocks that the newest revision has not built yet."""
    revision = layer_state(connection, layer_name).revision or 0
    return set(map(str, pending_work(connection, layer_name, revision, "block").tiles))
