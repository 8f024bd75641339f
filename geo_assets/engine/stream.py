"""Choose the pending blocks or overviews that a run will build."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from geo_assets.core.grid import Tile
from geo_assets.engine.context import Engine
from geo_assets.ledger.pending import Claim, pending_work
from geo_assets.ledger.periods import pyramids_of, require_pyramid
from geo_assets.ledger.revisions import Revision
from geo_assets.project import Layer
from geo_assets.sql import run


@dataclass(frozen=True, slots=True)
class TileStream:
    """Pending work that `engine.writer.write_tiles` renders and commits, one batch at a time."""

    engine: Engine
    layer: Layer
    revision: Revision
    claim: Claim
    is_overviews: bool
    current: Sequence[Tile] = ()
    """The blocks that were asked for and are already up to date."""

    @property
    def title(self) -> str:
        """The caption of the progress bar."""
        return f"Building {'the overviews of ' * self.is_overviews}{self.layer.name}"


def pending_blocks(
    engine: Engine, layer: Layer, blocks: Sequence[Tile] | None = None
) -> TileStream:
    """Claim the pending blocks of the newest revision.

    Args:
        blocks: The only blocks to consider, in the order in which to build them.

    Raises:
        BuildError: If the layer has no revision.
    """
    with engine.database.connect() as connection:
        head = engine.cache.load_head(connection, layer.name)
        pending = pending_work(connection, layer.name, head.number, "block")
    asked = sorted(pending.tiles, key=Tile.morton) if blocks is None else blocks
    claim = pending.only(block for block in asked if block in pending.tiles)
    current = [block for block in asked if block not in pending.tiles]
    return TileStream(engine, layer, head, claim, is_overviews=False, current=current)


def all_pending(engine: Engine, layer: Layer, *, blocks: bool = True) -> Iterator[TileStream]:
    """Yield the pending work of each of a layer's periods, and lastly that of the layer itself.

    A pyramid's overviews come once its blocks have been written, unless a block is still pending.

    Args:
        blocks: Whether to include the pending blocks.

    Raises:
        GeoAssetsError: If `layer` is a period that the ledger does not have.
    """
    with engine.database.connect() as connection:
        if layer.parent:
            require_pyramid(connection, layer)
        busy = {row.name for row in run(connection, "pyramids_with_pending_work", layer=layer.name)}
        pyramids = [each for each in pyramids_of(connection, layer) if each.name in busy]
    for pyramid in [*pyramids, layer]:
        if blocks and (stream := pending_blocks(engine, pyramid)).claim.tiles:
            yield stream
        if overviews := pending_overviews(engine, pyramid):
            yield overviews


def pending_overviews(engine: Engine, layer: Layer) -> TileStream | None:
    """Claim the pending overviews of the newest revision, or return None if a block is pending."""
    with engine.database.connect() as connection:
        head = engine.cache.load_head(connection, layer.name)
        if pending_work(connection, layer.name, head.number, "block").tiles:
            return None
        claim = pending_work(connection, layer.name, head.number, "overview")
    return TileStream(engine, layer, head, claim, is_overviews=True)
