"""A first build of the project in the working folder, with no database and no Dagster.

It hashes, renders, stores, publishes and flushes as `build` does, but leaves out the few tiles that
lie over the metatiles. So it shows what the rest of a build costs, or a little more.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from geo_assets.core.grid import Tile
from geo_assets.engine.layout import choose_layout
from geo_assets.engine.sink import Sink
from geo_assets.engine.workers import Workers
from geo_assets.ledger.checkpoints import Checkpoints
from geo_assets.ledger.plans import Plan
from geo_assets.project import load_project
from geo_assets.publish.destinations import Label
from geo_assets.publish.destinations.folder import FolderDestination
from geo_assets.raster.jobs import MetatileJob, Pictures
from geo_assets.raster.materials import load_materials
from geo_assets.raster.planner import RasterPlanner
from geo_assets.raster.preparation import prepare
from geo_assets.sources.listing import list_scenes
from geo_assets.storage.store import tile_name
from geo_assets.storage.stores import store_of


def main() -> None:
    (workers := Workers.of()).start("geo_assets.raster.jobs")
    project = load_project()
    (layer,), store = project.select(), store_of(project)
    layer, scenes = prepare(layer, list_scenes(layer))
    recipe, layout = layer.recipe, choose_layout(layer, [scene.facts for scene in scenes])
    planner, materials = RasterPlanner(scenes, recipe, layout), load_materials(layer, recipe)
    sink, checkpoints = Sink(store, layer.name, recipe, layout), Checkpoints(store, "run")
    pictures, zoom = Pictures(materials.painter, recipe, layout.metatile_zoom), layout.metatile_zoom
    jobs, plans = [], Plan()
    for block in sorted(planner.coverage.blocks(), key=Tile.morton):
        plans |= (plan := planner.block(block))
        for root, metatile in planner.metatiles(plan, materials).items():
            wanted = {t: one for t, one in plan.items() if t.z >= zoom and t.ancestor(zoom) == root}
            job, checkpoint = MetatileJob(metatile, pictures), checkpoints.of(layer.name, root)
            jobs.append(workers.submit(sink.put_job, job, wanted, checkpoint))
    tiles = []
    for done in jobs:
        tiles += [tile for tile, content in done.result()[0].items() if content.sha256]
    store.flush()

    def publish(tile: Tile) -> None:
        stored = tile_name(layer.name, tile, plans[tile].work_key, recipe.extension)
        destination.copy_in(store, stored, f"{tile}.{recipe.extension}", Label(b"", "", ""))

    destination = FolderDestination(Path(layer.targets[0]))
    with ThreadPoolExecutor(destination.concurrency) as pool:
        list(pool.map(publish, sorted(tiles)))
    destination.flush()


if __name__ == "__main__":
    main()
