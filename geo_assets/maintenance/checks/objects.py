"""A layer's objects, against the ledger and the kept releases."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import compress

from geo_assets.core.formats import FORMATS
from geo_assets.core.keys import sha256
from geo_assets.core.progress import Task
from geo_assets.engine.kinds import load_kind
from geo_assets.ledger.objects import Damage, NeededObjects, damage_among
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.tile_store import TileStore
from geo_assets.sql import Connection
from geo_assets.storage.store import Store


def damaged_objects(
    connection: Connection, store: Store, layer: str, *, deep: bool
) -> Iterator[list[Damage]]:
    """For each column of tiles that has any."""

    tiles = TileStore(store, layer)

    def is_wrong(suspect: Damage) -> bool:
        data, needed = store.get(suspect.name), suspect.needed
        if suspect.name == tiles.name(needed.ref):
            return sha256(data) != needed.ref.sha256
        return not load_kind(FORMATS[needed.ref.format].kind).is_extra_intact(data)

    needs = NeededObjects(connection, layer, kept_releases(connection, layer))
    columns = needs.columns()
    task = Task(f"Checking the objects of {layer}", len(columns))
    with ThreadPoolExecutor(store.concurrency) as pool:
        for column in map(needs.in_column, columns):
            damage = {one.name: one for one in damage_among(tiles, column)}
            rest = [
                Damage(needed, name, missing=False)
                for needed in (column if deep else ())
                for name in tiles.names(needed.essential)
                if name not in damage
            ]
            if found := [*damage.values(), *compress(rest, pool.map(is_wrong, rest))]:
                yield found
            task.advance()
