"""Unpack the project that format version 1 stored, and run commands in it."""

import json
import lzma
import os
import tarfile
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import psycopg
from typer.testing import CliRunner

from tests.support.site import app

V1 = Path(__file__).with_name("v1")
ORIGINAL_FOLDER = Path("/tmp/geo-assets-v1")
"""Where the project was made. Its lineage has this path, and no test opens it there."""
LAYERS = ("ortho", "parcels", "reflectance", "green")


def recorded(name):
    """Read one of the JSON files that version 1 wrote."""
    return json.loads((V1 / name).read_text())


def run(*arguments, status=0):
    """Run a command with --json in this process, and return its document."""
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@dataclass
class StoredProject:
    folder: Path
    url: str

    def tiles(self, layer):
        """Return the bytes of the layer's published tiles, by Z/X/Y.EXT."""
        target = self.folder / "tiles" / layer
        return {
            path.relative_to(target).as_posix(): path.read_bytes()
            for path in target.glob("[0-9]*/[0-9]*/[0-9]*.*")
        }

    @contextmanager
    def current(self):
        """Make this the project that commands, the API and Dagster find."""
        environment = {
            "GEO_ASSETS_PROJECT": str(self.folder / "geo-assets.toml"),
            "GEO_ASSETS_DATABASE_URL": self.url,
            "DAGSTER_HOME": str(self.folder / ".geo-assets/dagster"),
        }
        with patch.dict(os.environ, environment), chdir(self.folder):
            yield self


def unpack(folder):
    """Write the project's files, sources, store and published tiles."""
    with tarfile.open(V1 / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def load_dump(url):
    with psycopg.connect(url) as connection:
        connection.execute(lzma.decompress((V1 / "database.sql.xz").read_bytes()))


@contextmanager
def opened(server, folder, *, with_database=True):
    """Unpack the project in `folder`, with its database or an empty one, and make it current."""
    unpack(folder)
    with server.database(template="template0") as url:
        if with_database:
            load_dump(url)
        with StoredProject(folder, url).current() as project:
            yield project
