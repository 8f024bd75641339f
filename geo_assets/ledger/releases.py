"""A layer as one of its releases had it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Grid, Order, Tile
from geo_assets.core.keys import Recipe
from geo_assets.sources.order import height_of
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import address_of, as_columns


@dataclass(frozen=True, slots=True)
class Release:
    layer: str
    number: int
    released_at: datetime
    tiles: int
    min_zoom: int
    top_zoom: int
    mosaic_order: Order
    actor: str
    run_id: str | None
    """With the actor, of the run that opened its revision."""
    recipe: Recipe

    @property
    def grid(self) -> Grid:
        return self.recipe.load_grid()

    def scenes(self, connection: Connection, digests: Collection[bytes] | None = None) -> list[Any]:
        """The `name`, `id` and `sha256` of each, or of those with the digests, in mosaic order."""
        wanted = None if digests is None else list(digests)
        rows = run(
            connection, "scenes_of_release", layer=self.layer, release=self.number, digests=wanted
        )
        order = self.mosaic_order
        return sorted(rows, key=lambda r: height_of(order, r.name, r.acquired_at, r.ground_size))

    def references(self, connection: Connection) -> list[UUID]:
        return [row.id for row in references_of(connection, self.layer, self.number).values()]

    def versions(self, connection: Connection, tiles: Iterable[Tile]) -> dict[Tile, Any]:
        """The rows of `tile_version` for those of the tiles that it has."""
        where = {"layer": self.layer, "release": self.number, **as_columns(tiles)}
        return {address_of(row): row for row in run(connection, "versions_in_release", **where)}


def served_number(connection: Connection, layer: str, moment: datetime | None = None) -> int | None:
    row = run(connection, "served_at", layer=layer, moment=moment).fetchone()
    return row.release if row else None


def choose_release(
    connection: Connection, layer: str, number: int | None = None, as_of: datetime | None = None
) -> Release:
    """The numbered one, or else the one that is served, now or at a time."""
    chosen = served_number(connection, layer, as_of) if number is None else number
    if row := run(connection, "describe_release", layer=layer, release=chosen).fetchone():
        facts = row._asdict()
        return Release(layer, recipe=Recipe.from_settings(facts.pop("settings")), **facts)
    numbers = [str(row.number) for row in run(connection, "release_numbers", layer=layer)]
    if not numbers:
        raise LineageError(f"Layer {layer} has no release yet.\nRun `geo-assets build`.")
    if number is None:
        first = choose_release(connection, layer, int(numbers[0])).released_at
        raise LineageError(
            f"Layer {layer} had no release at {as_of:%FT%TZ}.\n"
            f"Its first was at {first:%FT%TZ}; give a later time."
        )
    raise LineageError(
        f"Layer {layer} has no release {number}.\n"
        f"Choose from: {'…, ' * (len(numbers) > 20)}{', '.join(numbers[-20:])}."
    )


def references_of(connection: Connection, layer: str, revision: int) -> dict[str, Any]:
    """The `id` and `uri` of each, by its kind."""
    rows = run(connection, "references_of_revision", layer=layer, revision=revision)
    return {row.kind: row for row in rows}
