"""Giving each batch the means that its kind of layer has to compute it."""

from collections.abc import Callable, Iterator, Mapping

from geo_assets.core.grid import Tile
from geo_assets.engine.batches import Batch
from geo_assets.engine.reproducibility import check_reproducible
from geo_assets.engine.work import Work
from geo_assets.ledger.pending import Claim
from geo_assets.ledger.plans import EncodedTile, Planner
from geo_assets.ledger.revisions import Revision
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.project import Layer
from geo_assets.project.reading import latest
from geo_assets.raster.jobs import MetatileJob, Pictures
from geo_assets.raster.materials import load_materials
from geo_assets.raster.planner import RasterPlanner
from geo_assets.sql import Connection
from geo_assets.vector.planner import VectorPlanner
from geo_assets.vector.render import VectorJob

Batches = Callable[[Connection, Revision, Planner, Claim], Iterator[Batch]]


def work_on(
    layer: Layer, head: Revision, claim: Claim, batches: Batches, stored: TileSet
) -> Iterator[Work]:
    if not claim.tiles:
        return
    with stored.database.connect() as connection:
        layer = latest(layer).pinned()
        check_reproducible(connection, layer, head)
        planner = head.planner(connection)
        for_each = batches(connection, head, planner, claim)
        if isinstance(planner, VectorPlanner):
            yield from (_vector_work(batch, planner, stored) for batch in for_each)
        else:
            yield from _raster_work(layer, for_each, planner, stored)


def _vector_work(batch: Batch, planner: VectorPlanner, stored: TileSet) -> Work:
    head, zoom = batch.revision, batch.revision.layout.metatile_zoom
    grid, connect = head.recipe.load_grid(), stored.database.connect
    job = VectorJob(connect, head.layer, grid, head.layout.top_zoom, planner.features())
    return Work(batch, {tile.ancestor(min(tile.z, zoom)): job for tile in batch.difference.stale})


def _raster_work(
    layer: Layer, batches: Iterator[Batch], planner: RasterPlanner, stored: TileSet
) -> Iterator[Work]:
    materials = load_materials(layer, planner.recipe)
    pictures = Pictures(materials.painter, planner.recipe, planner.layout.metatile_zoom)

    def from_children(tile: Tile, keys: Mapping[Tile, bytes]) -> EncodedTile:
        values = {child: stored.values(child, key) for child, key in keys.items()}
        return pictures.over(tile, [*map(values.get, tile.children())])

    for batch in batches:
        metatiles = planner.metatiles(batch.difference.plan, materials).items()
        yield Work(batch, {at: MetatileJob(one, pictures) for at, one in metatiles}, from_children)
