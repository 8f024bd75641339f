"""Tile addresses and layouts on their way into and out of queries."""

from collections.abc import Iterable
from typing import Any

from geo_assets.core.grid import Layout, Tile


def as_columns(tiles: Iterable[Tile]) -> dict[str, str]:
    """The parameters `z`, `x` and `y`, as array literals, which are far quicker than lists."""
    columns = list(zip(*tiles, strict=True)) or [(), (), ()]
    return {
        name: "{" + ",".join(map(str, column)) + "}"
        for name, column in zip(Tile._fields, columns, strict=True)
    }


def address_of(row: Any) -> Tile:
    return Tile(row.z, row.x, row.y)


def layout_of(revision: Any) -> Layout:
    return Layout(revision.min_zoom, revision.top_zoom, revision.block_zoom, revision.mosaic_order)
