"""Check that the store holds every object that a layer's ledger and kept releases need."""

from collections.abc import Iterator

from geo_assets.core.formats import FORMATS
from geo_assets.core.progress import Task
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.objects import Damage, NeededObjects, NeededTile, attribute_damage
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.sql import Connection


def damaged_objects(
    connection: Connection, tiles: TileStore, *, deep: bool
) -> Iterator[list[Damage]]:
    """Yield the damage in each batch of tiles that has any.

    Args:
        deep: Read every object. Without this, only names and sizes are compared.
    """
    layer_name = tiles.layer_name
    needs = NeededObjects(connection, layer_name, kept_releases(connection, layer_name))
    task = Task(f"Checking the objects of {layer_name}", layer_state(connection, layer_name).tiles)
    for needed_tiles in needs.batches(None if deep else tiles.packs.faulty()):
        if damages := damage_in(tiles, needed_tiles, deep=deep):
            yield damages
        task.advance(sum(needed.in_ledger for needed in needed_tiles))
    task.finish()


def damage_in(tiles: TileStore, needed_tiles: list[NeededTile], *, deep: bool) -> list[Damage]:
    refs = [needed.essential for needed in needed_tiles]
    damaged = tiles.check_contents(refs, _is_extra_intact) if deep else tiles.check_sizes(refs)
    return attribute_damage(needed_tiles, damaged)


def _is_extra_intact(ref: TileRef, data: bytes) -> bool:
    return load_kind(FORMATS[ref.format].kind).is_extra_intact(data)
