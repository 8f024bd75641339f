"""Recording that the store has lost objects, so that a build makes them again."""

from collections.abc import Collection, Iterable

from geo_assets.core.grid import Tile
from geo_assets.core.progress import Task
from geo_assets.ledger import journal
from geo_assets.ledger.objects import Damage, NeededObjects, damage_among
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.retention import expire, kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileStore
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import as_columns
from geo_assets.storage.store import Store


def record_losses(connection: Connection, store: Store, layer: str) -> None:
    """Look for them throughout a layer."""
    journal.require_mounted(connection, store)
    needs = NeededObjects(connection, layer, kept_releases(connection, layer))
    columns, spoilt = needs.columns(), set[int]()
    task = Task(f"Looking for the objects of {layer}", len(columns))
    for column in columns:
        damage = list(damage_among(TileStore(store, layer), needs.in_column(column)))
        tiles = {one.needed.ref.tile for one in damage if one.needed.in_ledger}
        mark_lost(connection, layer, tiles)
        spoilt |= beyond_repair(damage)
        task.advance()
    expire_unless_required(connection, layer, spoilt)


def mark_lost(connection: Connection, layer: str, tiles: Collection[Tile]) -> None:
    """They are stale, though their keys are right, until they have been stored again."""
    if tiles:
        with connection.transaction():
            mark_pending(connection, layer, tiles)
            run(connection, "mark_lost", layer=layer, **as_columns(tiles))


def beyond_repair(damage: Iterable[Damage]) -> set[int]:
    """The releases that lack a tile that the ledger has replaced. Its scenes may be gone."""
    return {number for one in damage if not one.needed.in_ledger for number in one.needed.releases}


def expire_unless_required(connection: Connection, layer: str, releases: set[int]) -> list[int]:
    """Expire those that can be done without, and return them."""
    return expire(connection, layer, releases - layer_state(connection, layer).required_releases)
