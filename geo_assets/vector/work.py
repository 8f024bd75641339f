"""Create the render jobs for a vector layer's batches, and list the inputs of their tiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from geo_assets.core.grid import Tile
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.plans import ContentOf, EncodedTile, Job
from geo_assets.ledger.rows import Input, inputs_by_id
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.vector.planner import VectorPlanner
from geo_assets.vector.render import TileEncoder, VectorJob


@dataclass(frozen=True, slots=True)
class VectorWork:
    """A batch of vector tiles with its render jobs. See `engine.protocols.Work`."""

    batch: Batch
    jobs: Mapping[Tile, Job]
    deliveries: Sequence[Input]
    """The lineage records of the files that the features came from. A plan refers to them by
    position.
    """
    must_commit_first: bool = False

    def inputs(self, tile: Tile) -> list[Input]:
        return [self.deliveries[position] for position in self.batch.difference.plan[tile].scenes]

    def used_inputs(self, tile: Tile, content: ContentOf) -> set[Input]:
        return set(self.inputs(tile) if content(tile).sha256 else ())


class VectorRenderer:
    """Creates the work for each batch of one revision. See `engine.protocols.Renderer`."""

    def __init__(
        self,
        connection: Connection,
        database: Database,
        planner: VectorPlanner,
        encoder: TileEncoder,
    ) -> None:
        self.planner, self._database, self._encoder = planner, database, encoder
        self._deliveries = inputs_by_id(connection, planner.deliveries)

    def work(self, batch: Batch) -> VectorWork:
        job = VectorJob(self._database.connect, self._encoder, self.planner.features())
        roots = {batch.revision.layout.job_root(tile) for tile in batch.difference.stale}
        return VectorWork(batch, dict.fromkeys(roots, job), self._deliveries)

    def from_children(self, tile: Tile, children: Mapping[Tile, bytes]) -> EncodedTile:
        raise AssertionError(f"Every vector tile has a job, but {tile} has none.")
