"""Create the render jobs of a raster layer's batches, and list the inputs that tiles record."""

from collections.abc import Mapping

from geo_assets.core.grid import Tile
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.entries import manifests_of_steps
from geo_assets.ledger.plans import ContentOf, EncodedTile, Job
from geo_assets.ledger.rows import Input
from geo_assets.raster.jobs import MetatileJob, TileEncoder
from geo_assets.raster.materials import Materials
from geo_assets.raster.planner import RasterPlanner
from geo_assets.raster.render.pixels import unpack_pixels
from geo_assets.sql import Connection


class RasterRenderer:
    """Creates the work for each batch of one revision. See `engine.protocols.Renderer`."""

    def __init__(
        self, connection: Connection, planner: RasterPlanner, materials: Materials
    ) -> None:
        self.planner = planner
        self._connection, self._materials = connection, materials
        self._encoder = TileEncoder(materials.painter, planner.recipe, planner.layout.metatile_zoom)

    def work(self, batch: Batch) -> "BlockWork | OverviewWork":
        if batch.block:
            metatiles = self.planner.metatiles(batch.difference.plan, self._materials)
            jobs = {
                root: MetatileJob(metatile, self._encoder) for root, metatile in metatiles.items()
            }
            return BlockWork(batch, jobs)
        steps = {tile: entry.step_id for tile, entry in batch.difference.ledger.items()}
        ids = manifests_of_steps(self._connection, steps.values())
        return OverviewWork(
            batch, {tile: Input("dataset", ids[step]) for tile, step in steps.items()}
        )

    def from_children(self, tile: Tile, children: Mapping[Tile, bytes]) -> EncodedTile:
        arrays = {child: unpack_pixels(data) for child, data in children.items()}
        return self._encoder.from_children(tile, [arrays.get(child) for child in tile.children()])


class BlockWork:
    """A block, whose tiles have scenes as their inputs. See `engine.protocols.Work`."""

    must_commit_first = False

    def __init__(self, batch: Batch, jobs: Mapping[Tile, Job]) -> None:
        self.batch, self.jobs = batch, jobs

    def inputs(self, tile: Tile) -> list[Input]:
        positions = self.batch.difference.plan[tile].scenes
        return [self.batch.revision.inputs[position] for position in positions]

    def used_inputs(self, tile: Tile, content: ContentOf) -> set[Input]:
        if tile.z >= self.batch.revision.layout.metatile_zoom:
            inputs = self.inputs(tile)
            return {inputs[position] for position in content(tile).used}
        # The ledger's entry for this tile may be an overview from an earlier block_zoom, which
        # names manifests and not scenes. So the answer is collected from the metatiles.
        children = (child for child in tile.children() if child in self.batch.difference.plan)
        return {scene for child in children for scene in self.used_inputs(child, content)}


class OverviewWork:
    """One zoom of overviews, whose inputs are the manifests that hold their children."""

    must_commit_first = True

    def __init__(self, batch: Batch, manifests: Mapping[Tile, Input]) -> None:
        self.batch, self.jobs, self._manifests = batch, dict[Tile, Job](), manifests

    def inputs(self, tile: Tile) -> list[Input]:
        return list(dict.fromkeys(self._manifests[child] for child in self._children(tile)))

    def used_inputs(self, tile: Tile, content: ContentOf) -> set[Input]:
        return {self._manifests[child] for child in self._children(tile) if content(child).sha256}

    def _children(self, tile: Tile) -> list[Tile]:
        return [child for child in tile.children() if child in self._manifests]
