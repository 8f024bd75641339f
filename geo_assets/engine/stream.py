"""Choose the pending blocks or overviews that a run will build."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from geo_assets.core.errors import BuildError
from geo_assets.core.grid import Tile
from geo_assets.engine.context import Engine
from geo_assets.ledger.pending import Claim, pending_work
from geo_assets.ledger.revisions import Revision
from geo_assets.project import Layer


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


def all_pending(engine: Engine, layer: Layer) -> Iterator[TileStream]:
    """Yield the pending blocks, and then the overviews once those blocks have been written."""
    if (blocks := pending_blocks(engine, layer)).claim.tiles:
        yield blocks
    yield pending_overviews(engine, layer)


def pending_overviews(engine: Engine, layer: Layer) -> TileStream:
    """Claim the pending overviews of the newest revision.

    Raises:
        BuildError: If blocks are pending. Dagster can start this step before every block is built.
    """
    with engine.database.connect() as connection:
        head = engine.cache.load_head(connection, layer.name)
        if blocks := pending_work(connection, layer.name, head.number, "block").tiles:
            raise BuildError(
                f"Layer {layer.name} has {len(blocks)} block(s) pending, such as {min(blocks)}.\n"
                f"Materialize them in {layer.name}/tiles first, or run `geo-assets build`."
            )
        claim = pending_work(connection, layer.name, head.number, "overview")
    return TileStream(engine, layer, head, claim, is_overviews=True)
