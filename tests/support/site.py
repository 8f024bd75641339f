"""A project in a folder, driven as a user would drive it."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from typer.testing import CliRunner

import geo_assets
from geo_assets.cli.main import app
from geo_assets.core.files import replacing
from geo_assets.core.grid import Tile
from geo_assets.engine.build import build_layer
from geo_assets.engine.context import Engine
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.ledger.packs.layout import decode_pack
from geo_assets.ledger.packs.table import find_spans
from geo_assets.operations.build import build_layers
from geo_assets.publish.publishing import release_and_publish
from geo_assets.sql.database import Database
from geo_assets.storage.store import StoreObject
from geo_assets.storage.stores import store_of
from tests.support.pictures import decode
from tests.support.scenes import placed, write_scene

LAYER = "map"
LOWEST = 4


@dataclass
class Site:
    folder: Path
    url: str | None = None

    def __post_init__(self):
        self.scenes, self.target = self.folder / "scenes", self.folder / "out"
        self.scenes.mkdir(parents=True)
        self.settings, self.other_layers = {"source": "scenes", "publish": ["out"]}, {}
        self.project_settings = {}
        self.configure(zoom=[LOWEST, 10], block_zoom=6)

    def configure(self, **settings):
        self.settings |= settings
        document = {"database": self.url} if self.url else {}
        document |= {**self.project_settings, "layers": {LAYER: self.settings, **self.other_layers}}
        with replacing(self.folder / "geo-assets.toml") as draft:
            draft.write_text(tomlkit.dumps(document))

    def configure_project(self, **settings):
        self.project_settings |= settings
        self.configure()

    def deliver(self, name, pixels, left=0, top=0, mtime=None, **profile):
        path = write_scene(
            self.scenes / name, pixels, **{"transform": placed(left, top), **profile}
        )
        if mtime is not None:
            os.utime(path, (mtime, mtime))
        return path

    @property
    def project(self):
        return geo_assets.load_project(self.folder)

    @property
    def store(self):
        return store_of(self.project)

    def connect(self):
        return Database.of(self.project).connect()

    def build(self, workers=2, **options):
        """Build as `geo_assets.build` does, but call the engine directly, which is much quicker."""
        project, pool = self.project, Workers.of(workers)
        return build_layers(
            project, project.select(), IngestOptions(**options), pool, run_in_engine
        )[LAYER]

    def build_in_dagster(self, workers=2, **options):
        return geo_assets.build(self.project, workers=workers, **options)[LAYER]

    def plan(self):
        return geo_assets.plan(self.project)[LAYER]

    def status(self, layer=LAYER):
        return geo_assets.status(self.project, layer)[layer]

    def explain(self, tile=None, **options):
        return geo_assets.explain(self.project, LAYER, tile, **options)

    def derive(self, name, *inputs, **options):
        """Record that a file of that name, which need not exist, was made from the inputs."""
        product = options.pop("product", None) or described(geo_assets.Dataset, name)
        options = {"algorithm": "make", "version": "1", **options}
        return geo_assets.record_derivation(self.project, product=product, inputs=inputs, **options)

    def ask(self, *arguments, status=0):
        """The output of a command, run in this process."""
        return self._invoke(arguments, status).output

    def ask_json(self, *arguments, status=0):
        return json.loads(self._invoke([*arguments, "--json"], status).stdout)

    def _invoke(self, arguments, status):
        environment = {"GEO_ASSETS_PROJECT": str(self.folder / "geo-assets.toml")}
        done = CliRunner().invoke(
            app, [*map(str, arguments)], env=environment, catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done

    def verify(self, **options):
        return geo_assets.verify(self.project, **options)

    def packs(self):
        """The names of the layer's packs in the store."""
        return set(self.store.listing(f"layers/{LAYER}/packs"))

    def objects(self, kind="tiles"):
        """The work keys of which the layer's packs hold that kind of object."""
        tiles = (t for name in self.packs() for t in decode_pack(self.store.get(name), check=True))
        return {tile.work_key for tile in tiles if kind in tile.objects}

    def span_of(self, tile, kind="tiles"):
        """Where the object is that the ledger names."""
        key = self.ledger()[tile].work_key
        with self.connect() as connection:
            return find_spans(connection, LAYER, {key: tile})[key, kind]

    def pack_of(self, tile, kind="tiles"):
        return self.store.root / self.span_of(tile, kind).name

    def garble_object(self, tile, kind="tiles"):
        """Change its second half, and nothing else in its pack."""
        name, start, size, _ = self.span_of(tile, kind)
        data = bytearray(self.store.get(name))
        for position in range(start + size // 2, start + size):
            data[position] ^= 1
        self.store.put([StoreObject(name, bytes(data))])

    def sql(self, statement, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters or None)
            return cursor.fetchall() if cursor.description is not None else None

    def everything_recorded(self):
        """Return Dagster's events and runs, the lineage and the journal, as one text."""
        assert self.sql("SELECT id FROM dagster.runs"), "Use build_in_dagster, which records runs."
        tables = ("dagster.event_logs", "dagster.runs", "source", "process_step", "dataset")
        rows = [self.sql(f"SELECT * FROM {table}") for table in (*tables, "audit_log")]
        return repr(rows)

    def ledger(self):
        rows = self.sql("SELECT * FROM tile_ledger WHERE layer = %s", LAYER)
        return {Tile(row.z, row.x, row.y): row for row in rows}

    def rebuild(self, **options):
        """Build, and return the tiles, empty or not, whose `built_at` moved.

        A tile of a period is paired with the name of its pyramid.
        """
        query = (
            "SELECT layer, z, x, y, built_at FROM tile_ledger WHERE split_part(layer, '.', 1) = %s"
        )
        before = set(self.sql(query, LAYER))
        self.build(**options)
        moved = [
            (row.layer, Tile(*row[1:4])) for row in self.sql(query, LAYER) if row not in before
        ]
        return {tile if layer == LAYER else (layer, tile) for layer, tile in moved}

    def published(self):
        """Every file's bytes but those of the JSON documents, and None for every folder."""
        return {
            path.relative_to(self.target).as_posix(): path.read_bytes() if path.is_file() else None
            for path in self.target.rglob("*")
            if path.name not in ("tiles.json", "style.json", ".geo-assets.json")
        }

    def files(self):
        return {name: data for name, data in self.published().items() if data}

    def tiles(self):
        return {Tile.parse(name.partition(".")[0]) for name in self.files()}

    def picture(self, tile):
        (path,) = self.target.glob(f"{tile}.*")
        return decode(path.read_bytes())

    def clean_build(self, server, workers=2):
        """What a new project publishes from the scenes folder, with the same settings."""
        with server.database() as url:
            clean = Site(self.folder.with_name(f"{self.folder.name}-clean"), url)
            try:
                local = {
                    k: v for k, v in self.settings.items() if k not in ("asset", "search", "s3")
                }
                clean.configure(**{**local, "source": str(self.scenes)})
                clean.build(workers=workers)
                return clean.published()
            finally:
                shutil.rmtree(clean.folder)


def run_in_engine(project, layer, options, workers):
    engine = Engine(Database.of(project), store_of(project), workers)
    return build_layer(engine, layer, options, release_and_publish)


def garble(path):
    """The second half, with its size unchanged."""
    data = path.read_bytes()
    half = len(data) // 2
    path.write_bytes(data[:half] + bytes(byte ^ 1 for byte in data[half:]))


def cut_short(path):
    """Remove the second half of a file, and return all that it held."""
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


def described(kind, name, content=None, **facts):
    """A Source or a Dataset that is not read."""
    digest = hashlib.sha256((content or name).encode()).hexdigest()
    return kind(f"s3://archive/{name}", sha256=digest, **facts)


COMMAND = [sys.executable, "-m", "geo_assets"]


def command(folder, *arguments, status=0, program=COMMAND, **environment):
    done = subprocess.run(
        [*program, *map(str, arguments)],
        cwd=folder,
        capture_output=True,
        text=True,
        env={**os.environ, **environment},
        timeout=300,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def command_json(folder, *arguments, **options):
    return json.loads(command(folder, *arguments, "--json", **options).stdout)
