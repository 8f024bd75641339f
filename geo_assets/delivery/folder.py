"""Publishing a release as a folder of z/x/y files."""

import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from geo_assets.errors import StoreError
from geo_assets.files import flush_file_system, replacing
from geo_assets.grid import MAX_ZOOM, Tile
from geo_assets.keys import sha256
from geo_assets.progress import Task
from geo_assets.sql import Connection, one, query, run
from geo_assets.sql.addresses import address_of, as_columns
from geo_assets.sql.locks import holding
from geo_assets.state.status import standing_of
from geo_assets.store import Store, tile_name

_ROWS_AT_ONCE = 2048
_ADDRESS = re.compile(r"[12]?[0-9](/(0|[1-9][0-9]{0,8})){2}")


def published_release(connection: Connection, layer: str, target: Path) -> int:
    """The release that the folder holds; 0 if it is new, or has been emptied since."""
    row = run(connection, "publication", layer=layer, target=str(target)).fetchone()
    if row is None or row.release == 0:
        return 0
    extension = _extension(connection, layer, row.release)
    samples = run(connection, "sample_tiles", layer=layer, release=row.release, deepest=MAX_ZOOM)
    paths = [_path(target, address_of(sample), extension) for sample in samples]
    return int(row.release) if target.is_dir() and all(map(Path.exists, paths)) else 0


def publish(connection: Connection, store: Store, layer: str, target: Path) -> int:
    """Bring the folder to the served release, touching only the files that differ.

    Returns how many tiles it found there, on first filling it, that this project did not make.
    """
    with holding(connection, f"publish {target}"):
        release = standing_of(connection, layer).release
        after = published_release(connection, layer, target)
        if release is None or after == release:
            return 0
        # So that a refill that is interrupted starts from the beginning again.
        run(connection, "record_publication", layer=layer, target=str(target), release=after)
        try:
            target.mkdir(parents=True, exist_ok=True)
            foreign = 0 if after else _clear_other_layers(connection, layer, target, release)
            _apply_versions(connection, store, layer, target, after, release)
            flush_file_system(target)
        except OSError as error:
            raise StoreError(
                f"Release {release} of {layer} cannot be published to {target}: {error}.\n"
                "Free some space or correct the folder's rights, and build again."
            ) from error
        run(connection, "record_publication", layer=layer, target=str(target), release=release)
    return foreign


def _clear_other_layers(connection: Connection, layer: str, target: Path, release: int) -> int:
    """Remove what another layer of the project left, as under an old name. Counts the rest."""
    extension, foreign = _extension(connection, layer, release), 0
    for column in sorted(target.glob("*/*/")):
        names = (
            f"{column.parent.name}/{column.name}/{p.stem}" for p in column.glob(f"*.{extension}")
        )
        present = as_columns(Tile.parse(name) for name in names if _ADDRESS.fullmatch(name))
        rows = run(connection, "strangers_to_layer", layer=layer, release=release, **present)
        for row in rows.fetchall():
            path = _path(target, address_of(row), extension)
            digest = sha256(path.read_bytes())
            if one(connection, "is_a_tile_of_ours", sha256=digest, **row._asdict()).present:
                path.unlink()
                _remove_if_empty([column, column.parent])
            else:
                foreign += 1
    return foreign


def _apply_versions(
    connection: Connection, store: Store, layer: str, target: Path, after: int, release: int
) -> None:
    extension = _extension(connection, layer, release)
    between = {"layer": layer, "after": after, "release": release}
    task = Task(f"Publishing {layer}", one(connection, "count_versions_between", **between).tiles)
    thinned, flushes = set(), []

    def apply(rows: list[Any]) -> None:
        for row in rows:
            tile = address_of(row)
            path = _path(target, tile, extension)
            if row.sha256 is None:
                path.unlink(missing_ok=True)
                thinned.update([path.parent, path.parent.parent])
            elif not _holds(path, row.size, row.sha256):
                with replacing(path) as draft:
                    store.copy_to(tile_name(layer, tile, row.work_key, extension), draft)

    with (
        connection.transaction(),
        connection.cursor("versions") as versions,
        ThreadPoolExecutor(store.concurrency) as pool,
    ):
        versions.execute(query("versions_between"), between)
        while rows := versions.fetchmany(_ROWS_AT_ONCE):
            # In runs, so that the threads seldom write to the same folder.
            list(pool.map(apply, (rows[at : at + 128] for at in range(0, len(rows), 128))))
            task.advance(len(rows))
            flushes.append(pool.submit(flush_file_system, target))  # While the next are copied.
        for flush in flushes:
            flush.result()
    _remove_if_empty(thinned)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # It still holds something.
            folder.rmdir()


def _holds(path: Path, size: int, digest: bytes) -> bool:
    return path.is_file() and path.stat().st_size == size and sha256(path.read_bytes()) == digest


def _extension(connection: Connection, layer: str, release: int) -> str:
    return str(one(connection, "release_recipe", layer=layer, release=release).settings["format"])


def _path(target: Path, tile: Tile, extension: str) -> Path:
    return target / f"{tile}.{extension}"
