"""Convert tile addresses and layouts to query parameters, and from result rows."""

from collections.abc import Iterable
from typing import Any

from geo_assets.core.grid import Layout, Tile


def as_columns(tiles: Iterable[Tile]) -> dict[str, str]:
    """Return the parameters `z`, `x` and `y` as array literals, which are faster than lists."""
    columns = list(zip(*tiles, strict=True)) or [(), (), ()]
    return {
        name: "{" + ",".join(map(str, column)) + "}"
        for name, column in zip(Tile._fields, columns, strict=True)
    }


def address_of(row: Any) -> Tile:
    """Return the tile of a row that has the columns `z`, `x` and `y`."""
    return Tile(row.z, row.x, row.y)


def layout_of(revision: Any) -> Layout:
    """Return the layout that a row of the `revision` table describes."""
    return Layout(revision.min_zoom, revision.top_zoom, revision.block_zoom, revision.mosaic_order)
