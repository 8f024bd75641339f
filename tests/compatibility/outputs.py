"""Describe what commands, functions and the server really return for the stored project.

Each function returns lists of key paths by subject. `a.b` is a nested key, and `a[].b` is a key
of some item of a list.
"""

from collections.abc import Mapping

import requests

import geo_assets
from tests.compatibility.stored_project import run
from tests.support.features import square, write_geojson
from tests.support.scenes import lonlat, tile_at
from tests.support.serving import serving
from tests.support.site import command_json

POND = "{:.6f},{:.6f}".format(*lonlat(200, 120))
"""A point in a feature of `parcels`."""
FIELD = "{:.6f},{:.6f}".format(*lonlat(50, 50))
"""A point in a scene of `green`."""


def key_paths(value):
    return sorted({path.removeprefix(".") for path in _paths(value, "")})


def _paths(value, prefix):
    if type(value).__module__.startswith("geo_assets."):
        public = (name for name in dir(value) if not name.startswith("_"))
        members = {name: getattr(value, name) for name in public}
        value = {name: member for name, member in members.items() if not callable(member)}
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield f"{prefix}.{key}"
            yield from _paths(member, f"{prefix}.{key}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _paths(item, f"{prefix}[]")


def _json_keys(*command_lines, status=0):
    return {line: key_paths(run(*line.split(), status=status)) for line in command_lines}


def json_of_questions(project):
    """Run the commands that change nothing."""
    keys = _json_keys(
        "status --layer ortho",
        "plan --layer ortho",
        f"explain ortho {tile_at()}",
        f"explain green --point {FIELD}",
        f"explain parcels --point {POND}",
        "impact west.tif",
        "audit",
        "history ortho",
        "history parcels --feature B2",
        "changes ortho --since 1 --urls https://tiles.example.org/ortho",
        "lineage search --kind source",
        "lineage search --parameter band=2",
        "lineage graph west.tif",
        "lineage export ortho --format iso19139",
        "lineage export green --format openlineage",
        "gc --keep 1 --dry-run",
        "db url",
        "db migrate",
    )
    keys |= _json_keys(f"audit --head {'0' * 64}", status=1)
    return keys | _json_keys("history absent", status=2)


def json_of_maintenance(project):
    """Run the commands that change the project without rendering."""
    write_geojson(project.folder / "wells.geojson", [(square(0, 0), {"name": "North"})])
    keys = _json_keys(
        "rollback ortho --resume",
        "export ortho exported",
        "export ortho ortho.pmtiles",
        "recover",
        "db roles --reader pinned_reader --writer pinned_writer",
        "init wells.geojson",
    )
    (project.folder / f"tiles/ortho/{tile_at()}.png").unlink()
    keys |= _json_keys("verify --layer ortho", status=1)
    return keys | _json_keys("verify --layer ortho --repair")


def json_of_builds(project):
    """Build a new raster layer and a new vector layer."""
    with (project.folder / "geo-assets.toml").open("a") as file:
        file.write('[layers.raw]\nsource = "raw"\n')
        file.write('[layers.specks]\nsource = "specks.geojson"\nzoom = [0, 0]\n')
    features = [(square(0, 0), {}), (square(200, 0, 0.01), {})]  # The second is left out.
    write_geojson(project.folder / "specks.geojson", features)
    keys = _json_keys("build --layer raw --workers 1", "build --layer specks --workers 1")
    results = geo_assets.build(geo_assets.load_project(), "raw", workers=1)
    specks = geo_assets.build(geo_assets.load_project(), "specks", workers=1)
    return keys | {"geo_assets.build": key_paths(results | specks)}


def json_of_embedded_database(folder):
    """Run the commands that need a project with a database of its own."""
    keys = {"demo": key_paths(command_json(folder, "demo", "demo"))}
    for action in ("start", "stop"):
        keys[f"db {action}"] = key_paths(command_json(folder / "demo", "db", action))
    return keys


def result_attributes(project):
    """Call every public function that has a result, except `build`."""
    loaded = geo_assets.load_project()
    results = {
        "status": geo_assets.status(loaded, "ortho"),
        "plan": geo_assets.plan(loaded, "ortho"),
        "explain a raster": geo_assets.explain(loaded, "green", point=lonlat(50, 50)),
        "explain vectors": geo_assets.explain(loaded, "parcels", point=lonlat(200, 120)),
        "impact": geo_assets.impact(loaded, "west.tif"),
        "audit": geo_assets.audit(loaded, head="0" * 64),
        "history": geo_assets.history(loaded, "ortho"),
        "feature_history": geo_assets.feature_history(loaded, "parcels", "B2"),
        "changes": geo_assets.changes(loaded, "ortho", since=1),
        "export": geo_assets.export(loaded, "ortho", "exported"),
        "rollback": geo_assets.rollback(loaded, "ortho", resume=True),
        "recover": geo_assets.recover(loaded),
        "gc": geo_assets.gc(loaded, keep=1, dry_run=True),
        "record_derivation": geo_assets.record_derivation(
            loaded,
            algorithm="survey",
            version="1",
            inputs=[geo_assets.Source("scenes/c.tif")],
            product=geo_assets.Dataset("s3://archive/report.pdf", sha256="7a" * 32),
        ),
    }
    (project.folder / f"tiles/ortho/{tile_at()}.png").unlink()
    results["verify"] = geo_assets.verify(loaded, "ortho")
    # The rest of a Project is not documented.
    documented = [name for name in ("database", "layers", "path", "store") if hasattr(loaded, name)]
    return {name: key_paths(result) for name, result in results.items()} | {
        "load_project": documented
    }


def routes(project):
    """Ask the server for each route, and return its status, media type and JSON keys."""
    longitude, latitude = POND.split(",")
    lines = [
        f"GET /ortho/{tile_at()}.png",
        f"HEAD /ortho/{tile_at()}.png",
        f"OPTIONS /ortho/{tile_at()}.png",
        f"GET /ortho@1/{tile_at()}.png",
        f"GET /ortho/{tile_at()}.png?release=1",
        f"GET /ortho/{tile_at(5, 5)}.png",
        f"GET /parcels/{tile_at()}.mvt",
        "GET /ortho.json",
        "GET /ortho@1.json",
        "GET /parcels.json",
        "GET /WMTSCapabilities.xml",
        "GET /1.0.0/WMTSCapabilities.xml",
        "GET /wmts",
        "GET /",
        "GET /-/static/icon.svg",
        "GET /-/layers/",
        "GET /-/layers/ortho",
        "GET /-/layers/ortho/scenes",
        "GET /-/layers/ortho/changes",
        "GET /-/layers/ortho/pending",
        f"GET /-/layers/parcels/explain?x={longitude}&y={latitude}&z=10",
    ]
    with serving(project.folder) as base:
        return {line: list(_response_facts(base, *line.split())) for line in lines}


def _response_facts(base, method, path):
    response = requests.request(method, base + path, timeout=60)
    yield f"status {response.status_code}"
    if media_type := response.headers.get("content-type"):
        yield f"type {media_type.partition(';')[0]}"
    if media_type == "application/json":
        yield from key_paths(response.json())
