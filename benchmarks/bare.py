"""A first build of the project in the working folder by the engine alone, without Dagster.

Compared with `geo-assets build`, it shows what recording the Dagster runs costs.
"""

from geo_assets.engine.build import build_layer
from geo_assets.engine.context import Engine
from geo_assets.engine.kinds import KINDS
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.project import load_project
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def main() -> None:
    project, workers = load_project(), Workers.of()
    if module := KINDS["raster"].worker_module:
        workers.start(module)
    (layer,) = project.select()
    engine = Engine(Database.of(project), store_of(project), workers)
    with engine.database.connect():  # This keeps the embedded database running between the stages.
        build_layer(engine, layer, IngestOptions(), release_and_publish)


if __name__ == "__main__":
    main()
