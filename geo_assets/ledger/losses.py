"""Record that the store has lost objects, so that the next build renders their tiles again."""

from collections.abc import Collection, Iterable

from geo_assets.core.grid import Tile
from geo_assets.ledger import journal
from geo_assets.ledger.objects import Damage, NeededObjects, attribute_damage
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.retention import expire, kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.ledger.tile_store import TileStore
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import as_columns
from geo_assets.storage.store import Store


def record_losses(connection: Connection, store: Store, layer_name: str) -> None:
    """Check the size of every object that a layer needs, and record what is lost.

    Tiles of the ledger that lack an object are marked as lost. Releases that a build cannot
    restore are expired, except for the served one and the newest.
    """
    journal.require_mounted(connection, store)
    tiles, unrepairable = TileStore(connection, store, layer_name), set[int]()
    tiles.packs.adopt()
    needs = NeededObjects(connection, layer_name, kept_releases(connection, layer_name))
    for needed_tiles in needs.batches(tiles.packs.faulty()):
        damaged = tiles.check_sizes([needed.essential for needed in needed_tiles])
        damages = attribute_damage(needed_tiles, damaged)
        mark_lost(connection, layer_name, damaged_ledger_tiles(damages))
        unrepairable |= unrepairable_releases(damages)
    expire_unless_required(connection, layer_name, unrepairable)


def mark_lost(connection: Connection, layer_name: str, tiles: Collection[Tile]) -> None:
    """Flag the tiles as lost and make their work pending.

    A lost tile counts as stale, although its work key is right, until a build stores it again.
    """
    if tiles:
        with connection.transaction():
            mark_pending(connection, layer_name, tiles)
            run(connection, "mark_lost", layer=layer_name, **as_columns(tiles))


def damaged_ledger_tiles(damages: Iterable[Damage]) -> set[Tile]:
    """Return the tiles whose newest version is damaged. A build can render these again."""
    return {needed.ref.tile for needed, _ in damages if needed.in_ledger}


def unrepairable_releases(damages: Iterable[Damage]) -> set[int]:
    """Return the releases that contain a damaged tile which has since been replaced.

    No build renders such a tile again, because the scenes that it came from may be gone.
    """
    return {number for needed, _ in damages if not needed.in_ledger for number in needed.releases}


def expire_unless_required(
    connection: Connection, layer_name: str, releases: set[int]
) -> list[int]:
    """Expire the releases, except the served one and the newest. Return those newly expired."""
    required = layer_state(connection, layer_name).required_releases
    return expire(connection, layer_name, releases - required)
