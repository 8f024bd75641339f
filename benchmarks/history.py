"""A layer with a long history, recorded by the product's own commits but with nothing rendered."""

import math
import random
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rasterio
from affine import Affine

from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256
from geo_assets.engine.batches import block_batches, overview_batches
from geo_assets.engine.commit import commit_batch
from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.protocols import Work
from geo_assets.engine.release import release_head
from geo_assets.engine.stream import all_pending
from geo_assets.engine.workers import Workers
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.plans import TileContent
from geo_assets.ledger.rows import Author
from geo_assets.project import Project, load_project
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of

LAYER, TOP_ZOOM, MONTHS = "landscape", 18, 12

_CENTRE = (397_300, 5_267_700)
"""In EPSG:32633: the place that the manual's queries ask about."""
_SHEET_METRES, _VERSIONS_PER_SHEET = 1500, 400
_CORRECTED_EACH_MONTH = 0.03


def make_history(folder: Path, versions: int) -> Project:
    """A first build, and then a month's corrections at a time; about so many versions in all."""
    side = math.ceil(math.sqrt(versions / _VERSIONS_PER_SHEET))
    sheets, chance = list(product(range(-side // 2, side // 2), repeat=2)), random.Random(1)
    (folder / "scenes").mkdir(parents=True)
    settings = f'[layers.{LAYER}]\nsource = "scenes"\nzoom = [8, {TOP_ZOOM}]\n'
    (folder / "geo-assets.toml").write_text(settings)
    project, corrected = load_project(folder), math.ceil(len(sheets) * _CORRECTED_EACH_MONTH)
    with Database.of(project).connect() as connection:
        for month in range(MONTHS):
            for column, row in chance.sample(sheets, corrected) if month else sheets:
                _write_sheet(folder / "scenes", column, row, shade=month + 1)
            # Commits are dated back, so that each month has its own partition of tile_version.
            with patch("geo_assets.engine.commit.datetime") as clock:
                ago = timedelta(days=31 * (MONTHS - 1 - month))
                clock.now.side_effect = lambda _, ago=ago: datetime.now(UTC) - ago
                _release(connection, project)
        connection.execute("VACUUM ANALYZE")
    return project


def _write_sheet(folder: Path, column: int, row: int, shade: int) -> None:
    west, north = _CENTRE[0] + column * _SHEET_METRES, _CENTRE[1] - row * _SHEET_METRES
    transform = Affine(_SHEET_METRES / 500, 0, west, 0, -_SHEET_METRES / 500, north)
    profile = {"width": 500, "height": 500, "count": 1, "dtype": "uint8", "compress": "deflate"}
    path = folder / f"sheet_{column}_{row}.tif"
    with rasterio.open(path, "w", crs="EPSG:32633", transform=transform, **profile) as sheet:
        sheet.write(np.full((1, 500, 500), shade, np.uint8))


def _release(connection: Connection, project: Project) -> None:
    """Commit every batch with made-up contents instead of rendering it, and release."""
    engine, author = Engine(Database.of(project), store_of(project), Workers(1)), Author(None)
    layer = project.layers[LAYER].resolve()
    ingest(engine, layer, author, IngestOptions())
    head = engine.cache.load_head(connection, LAYER)
    renderer = engine.cache.kind(head.recipe).renderer(connection, engine.database, layer, head)

    def commit(batches: Iterable[Batch]) -> None:
        for work in map(renderer.work, batches):
            commit_batch(
                work, partial(_made_up_content, work), [], engine.store, connection, author
            )

    for stream in all_pending(engine, layer):
        batches = overview_batches if stream.is_overviews else block_batches
        commit(batches(connection, head, renderer.planner, stream.claim))
    release_head(engine, connection, layer, Author(None))


def _made_up_content(work: Work, tile: Tile) -> TileContent:
    inputs = len(work.inputs(tile)) if work.batch.block else 0
    return TileContent(sha256(str(tile).encode()), 100_000, 100, tuple(range(inputs)))
