"""A folder that a layer is published to, and whose the files in it are."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from geo_assets.files import DRAFT, replacing
from geo_assets.grid import MAX_ZOOM, Tile
from geo_assets.keys import EXTENSIONS, sha256
from geo_assets.project import Layer
from geo_assets.sql import Connection, one, run
from geo_assets.sql.addresses import address_of
from geo_assets.store import Store, check_digest

_NUMBER = re.compile(r"0|[1-9][0-9]{0,8}")


@dataclass(frozen=True, slots=True)
class Target:
    connection: Connection
    layer: str
    folder: Path
    aside: Path
    """Where a file goes that has to make way, unless its bytes are ours."""

    @property
    def lock(self) -> str:
        return f"publish {self.folder}"

    def span(self) -> tuple[int, int]:
        """The lowest and the highest release that its files may be from; 0 stands for none."""
        where = {"layer": self.layer, "target": str(self.folder)}
        row = run(self.connection, "publication", **where).fetchone()
        return (row.low, row.high) if row and self._still_holds(row.low, row.high) else (0, 0)

    def record_span(self, low: int, high: int) -> None:
        where = {"layer": self.layer, "target": str(self.folder)}
        run(self.connection, "record_publication", low=low, high=high, **where)

    def extension(self, release: int) -> str:
        row = one(self.connection, "release_recipe", layer=self.layer, release=release)
        return EXTENSIONS[row.settings["format"]]

    def path(self, tile: Tile, extension: str) -> Path:
        return self.folder / f"{tile}.{extension}"

    def columns(self) -> Iterator[tuple[int, int]]:
        """The `z` and `x` of each folder that is named like one of ours."""
        for z, x in (path.parts[-2:] for path in self.folder.glob("*/*/")):
            if _NUMBER.fullmatch(z) and _NUMBER.fullmatch(x) and int(z) <= MAX_ZOOM:
                yield int(z), int(x)

    def tiles_in(self, column: tuple[int, int], extension: str) -> list[Tile]:
        """The addresses of the files that are named like tiles."""
        files = (self.folder / "{}/{}".format(*column)).glob(f"*.{extension}")
        return [Tile(*column, int(file.stem)) for file in files if _NUMBER.fullmatch(file.stem)]

    def ours_in_other_formats(
        self, column: tuple[int, int], extension: str
    ) -> Iterator[tuple[Tile, Path]]:
        for other in sorted(set(EXTENSIONS.values()) - {extension}):
            files = ((tile, self.path(tile, other)) for tile in self.tiles_in(column, other))
            yield from (file for file in files if self.is_ours(*file))

    def is_ours(self, tile: Tile, path: Path) -> bool:
        """Whether any layer of the project has ever had those bytes at that address."""
        digest = sha256(path.read_bytes()) if path.is_file() else None
        return bool(one(self.connection, "is_a_tile_of_ours", sha256=digest, **tile._asdict())[0])

    def set_aside(self, path: Path) -> None:
        kept = self.aside / path.relative_to(self.folder)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)

    def remove_drafts(self) -> set[Path]:
        """What a publish that was killed has left. Returns the folders that may now be empty."""
        drafts = [path for path in self.folder.glob("*/*/.*.part") if DRAFT.fullmatch(path.name)]
        for draft in drafts:
            draft.unlink()
        return {folder for draft in drafts for folder in draft.parents[:2]}

    def _still_holds(self, low: int, high: int) -> bool:
        """Going by one tile at each zoom."""
        if not low or not self.folder.is_dir():
            return self.folder.is_dir()
        where = {"layer": self.layer, "low": low, "high": high}
        samples, extension = run(self.connection, "sample_tiles", **where), self.extension(low)
        return all(self.path(address_of(sample), extension).exists() for sample in samples)


def targets_of(connection: Connection, layer: Layer) -> list[Target]:
    aside = set_aside_folder(layer) / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"
    return [
        Target(connection, layer.name, folder, aside / str(number))
        for number, folder in enumerate(layer.targets, 1)
    ]


def set_aside_folder(layer: Layer) -> Path:
    return layer.state_folder / "set-aside" / layer.name


def holds(path: Path, size: int, digest: bytes) -> bool:
    return path.is_file() and path.stat().st_size == size and sha256(path.read_bytes()) == digest


def copy_out(store: Store, name: str, path: Path, digest: bytes | None) -> None:
    """Given the digest, a damaged object is refused."""
    with replacing(path) as draft:
        store.copy_to(name, draft)
        if digest:
            check_digest(store, name, draft.read_bytes(), digest)
