"""A first build of the project in the working folder, with no database and no Dagster.

It hashes, renders, stores, publishes and flushes as `build` does, but leaves out the few tiles that
lie over the metatiles. So it shows what the rest of a build costs, or a little more.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from geo_assets.delivery.shelves import Label
from geo_assets.delivery.shelves.folder import FolderShelf
from geo_assets.grid import Tile
from geo_assets.io_managers.sink import Sink
from geo_assets.project import load_project
from geo_assets.resources.stores import store_of
from geo_assets.resources.workers import Workers
from geo_assets.sources.listing import list_scenes
from geo_assets.state.checkpoints import Checkpoints
from geo_assets.store import tile_name
from geo_assets.tiling.content import Plan
from geo_assets.tiling.layout import choose_layout
from geo_assets.tiling.materials import load_materials
from geo_assets.tiling.pictures import MetatileJob, Pictures
from geo_assets.tiling.plan import RasterPlanner
from geo_assets.tiling.preparation import prepare


def main() -> None:
    (workers := Workers.of()).start("geo_assets.tiling.pictures")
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
        shelf.copy_in(store, stored, f"{tile}.{recipe.extension}", Label(b"", "", ""))

    shelf = FolderShelf(Path(layer.targets[0]))
    with ThreadPoolExecutor(shelf.concurrency) as pool:
        list(pool.map(publish, sorted(tiles)))
    shelf.flush()


if __name__ == "__main__":
    main()
