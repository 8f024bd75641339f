"""List the periods that the ledger has for a layer, and the blocks of all its pyramids."""

from typing import NamedTuple

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Tile
from geo_assets.core.periods import PERIOD_NAME, split_pyramid_name
from geo_assets.project import Layer
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of

_PERIODS_SUGGESTED = 24


class Block(NamedTuple):
    """A block of a layer, or of one of its periods. It is written as Z/X/Y or PERIOD/Z/X/Y."""

    period: str | None
    root: Tile

    def __str__(self) -> str:
        return f"{self.period}/{self.root}" if self.period else str(self.root)

    @classmethod
    def parse(cls, text: str) -> "Block | None":
        """Return the block that a text names, or None if it names none."""
        period, _, rest = text.partition("/")
        if PERIOD_NAME.fullmatch(period) and (root := Tile.try_parse(rest)):
            return cls(period, root)
        return cls(None, root) if (root := Tile.try_parse(text)) else None


def recorded_periods(connection: Connection, layer_name: str) -> list[str]:
    """Return every period that the layer has ever had, in order."""
    return [row.period for row in run(connection, "periods_of_layer", layer=layer_name)]


def served_periods(connection: Connection, layer_name: str) -> list[str]:
    """Return the periods that readers can see, in order."""
    rows = run(connection, "periods_of_layer", layer=layer_name)
    return [row.period for row in rows if row.is_served]


def pyramids_of(connection: Connection, layer: Layer) -> list[Layer]:
    """Return the pyramid of each recorded period, and lastly the layer. A period has only itself.

    A layer that no longer sets `period` may still have periods, whose tiles are to be removed.
    """
    return [*map(layer.for_period, recorded_periods(connection, layer.name)), layer]


def has_scenes(connection: Connection, name: str, revision: int | None) -> bool:
    """Return whether a pyramid's revision has scenes. A period that has gone has none."""
    return bool(fetch_one(connection, "release_has_scenes", layer=name, release=revision).present)


def require_pyramid(connection: Connection, layer: Layer) -> None:
    """Raise LineageError if a period is unknown, or if a layer has periods and none was chosen."""
    is_unknown = layer.parent and layer.period not in recorded_periods(connection, layer.whole.name)
    if is_unknown or layer.settings.period:
        periods = served_periods(connection, layer.whole.name)
        choices = "…, " * (len(periods) > _PERIODS_SUGGESTED) + ", ".join(
            periods[-_PERIODS_SUGGESTED:]
        )
        problem = (
            f"no period {layer.period}" if is_unknown else "tiles and releases for each period"
        )
        remedy = f"Choose one with --period: {choices}." if periods else "Run `geo-assets build`."
        raise LineageError(f"Layer {layer.whole.name} has {problem}.\n{remedy}")


def blocks_of(
    connection: Connection, layer_name: str, *, pending_only: bool = False
) -> list[Block]:
    """Return a layer's blocks by period and in Morton order, so that a range is a compact area."""
    name = "pending_blocks_of_layer" if pending_only else "blocks_of_layer"
    rows = run(connection, name, layer=layer_name)
    blocks = (Block(split_pyramid_name(row.layer)[1], address_of(row)) for row in rows)
    return sorted(blocks, key=lambda block: (block.period or "", block.root.morton()))
