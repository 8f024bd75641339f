"""Make the stored project in v1/ with the code of commit e6531c7.

docs/contributing.md has the command. The history that it makes is:

| Layer | Releases |
| --- | --- |
| ortho | 1: two scenes and a cutline. 2: a correction. 3: a third scene. Held at 2. |
| parcels | 1: three features. 2: one is changed. 3: the top zoom goes from 9 to 10. |
| reflectance | 1: a STAC item of uint16 with a scale and an offset, stretched in stored numbers. |
| green | 1: the two partitions of a user's asset. |
"""

import hashlib
import json
import lzma
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import dagster as dg
import numpy as np
import shapely

import geo_assets
from tests.compatibility.stored_project import LAYERS, ORIGINAL_FOLDER, V1, StoredProject, run
from tests.compatibility.user_assets import materialize
from tests.support.features import in_degrees, square, write_geojson
from tests.support.postgis import Server
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, placed, tile_at, write_scene

PROJECT_FILE = """\
[layers.ortho]
source = "scenes"
zoom = [7, 10]
block_zoom = 7
cutline = "boundary.geojson"
attribution = "Survey Office"
publish = ["tiles/ortho"]

[layers.parcels]
source = "parcels.geojson"
key = "code"
zoom = [7, 9]
publish = ["tiles/parcels"]

[layers.reflectance]
source = "stac/catalog.json"
zoom = [9, 10]
style = { kind = "rgb", stretch = [1000, 4000] }
publish = ["tiles/reflectance"]

[layers.green]
source = "asset:greenness"
zoom = [9, 10]
publish = ["tiles/green"]
"""


def deliver(path, pixels, left, top, **profile):
    write_scene(Path(path), pixels, placed(left, top), compress="deflate", **profile)


def deliver_parcels(owner_of_pond):
    # A circle has enough corners to be simplified under the top zoom.
    pond = in_degrees(shapely.Point(200, 120).buffer(30, quad_segs=64))
    features = [
        (square(20, 20), {"code": "A1", "owner": "Ada", "area": 12.5}),
        (pond, {"code": "B2", "owner": owner_of_pond, "area": 3}),
        (square(600, 40, 50), {"code": "C3", "owner": "Zoë", "area": 4}),
    ]
    write_geojson(Path("parcels.geojson"), features)


def deliver_catalog():
    deliver("stac/field.tif", np.full((100, 100, 3), (1600, 2200, 3400), np.uint16), 20, 20)
    band = {"data_type": "uint16", "nodata": 0, "scale": 0.0001, "offset": -0.1}
    item = {
        "type": "Feature",
        "stac_version": "1.0.0",
        "stac_extensions": ["https://stac-extensions.github.io/raster/v1.1.0/schema.json"],
        "id": "field",
        "geometry": None,
        "properties": {"datetime": "2024-05-01T10:00:00Z"},
        "links": [],
        "assets": {"data": {"href": "./field.tif", "raster:bands": [band] * 3}},
    }
    catalog = {
        "type": "Catalog",
        "stac_version": "1.0.0",
        "id": "fields",
        "description": "Fields",
        "links": [{"rel": "item", "href": "./field.json"}],
    }
    Path("stac/field.json").write_text(json.dumps(item))
    Path("stac/catalog.json").write_text(json.dumps(catalog))


def make_history():
    Path("geo-assets.toml").write_text(PROJECT_FILE)
    deliver("scenes/a.tif", flat(RED, 200), 20, 20)
    deliver("scenes/b.tif", flat(GREEN, 200), 150, 60)
    boundary = shapely.Polygon([(30, 0), (700, 0), (700, 250), (90, 250)])
    write_geojson(Path("boundary.geojson"), [(in_degrees(boundary), {})])
    deliver_parcels("Ben")
    deliver_catalog()
    deliver("raw/west.tif", flat((10, 90, 30)), 20, 20)
    deliver("raw/east.tif", flat((10, 180, 30)), 300, 20)
    geo_assets.record_derivation(
        geo_assets.load_project(),
        algorithm="orthorectify",
        version="2.1",
        parameters={"metres": 3},
        inputs=[geo_assets.Source("s3://archive/flight.raw", sha256="5e" * 32)],
        product=geo_assets.Dataset("scenes/a.tif"),
    )
    run("build", "--layer", "ortho")
    materialize("west")
    materialize("east")

    deliver("scenes/b.tif", flat(BLUE, 200), 150, 60)
    run("build")
    deliver("scenes/c.tif", flat(GREEN), 560, 20)
    deliver_parcels("Bea")
    run("build")
    Path("geo-assets.toml").write_text(PROJECT_FILE.replace("[7, 9]", "[7, 10]"))
    run("build")
    run("rollback", "ortho", "--to", 2)


def record_answers(project):
    """Return what version 1 says about the project."""

    def point(left, top):
        return "--point={:.6f},{:.6f}".format(*lonlat(left, top))

    questions = [
        f"explain ortho {tile_at()}",
        f"explain ortho {tile_at(zoom=7)} --release 3",
        f"explain ortho {point(100, 50)}",
        f"explain ortho {point(180, 90)} --release 1",
        f"explain parcels {tile_at()}",
        f"explain parcels {point(200, 120)} --release 1",
        f"explain reflectance {tile_at()}",
        f"explain green {point(50, 50)}",
        "impact b.tif",
        "impact west.tif",
        "impact boundary.geojson --references",
        "history ortho",
        "history parcels",
        "history parcels --feature B2",
        "changes ortho --since 1",
    ]
    with dg.DagsterInstance.get() as instance:
        runs = {dagster_run.run_id: dagster_run.status.value for dagster_run in instance.get_runs()}
    return {
        "commands": {question: run(*question.split()) for question in questions},
        "audit": run("audit"),
        "runs": runs,
        "tiles": {
            layer: {
                name: hashlib.sha256(data).hexdigest()
                for name, data in sorted(project.tiles(layer).items())
            }
            for layer in LAYERS
        },
    }


def dump_database(url):
    """Write the dump as plain SQL, so that loading it needs no psql."""
    from geo_assets.sql.embedded.programs import programs_folder  # Its place in version 1.

    command = [programs_folder() / "pg_dump", "--no-owner", "--rows-per-insert=100", url]
    dump = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    dump = re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump)
    (V1 / "database.sql.xz").write_bytes(lzma.compress(dump))


def pack_folder():
    def without_owner(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(V1 / "project.tar.xz", "w:xz") as archive:
        archive.add(ORIGINAL_FOLDER, ".", filter=without_owner)


def main():
    os.environ.update(LOGNAME="surveyor", DAGSTER_DISABLE_TELEMETRY="1")
    ORIGINAL_FOLDER.mkdir()
    try:
        with (
            patch("socket.gethostname", return_value="example"),
            TemporaryDirectory() as scratch,
            Server.running(Path(scratch)) as server,
            server.database() as url,
            StoredProject(ORIGINAL_FOLDER, url).current() as project,
        ):
            make_history()
            answers = record_answers(project)
            (V1 / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
            dump_database(url)
            pack_folder()
    finally:
        shutil.rmtree(ORIGINAL_FOLDER)


if __name__ == "__main__":
    main()
