"""Look up a release of a layer, with the scenes, references and tiles that it contains."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from geo_assets.core.errors import LineageError
from geo_assets.core.grid import Grid, Order, Tile
from geo_assets.core.keys import Recipe
from geo_assets.sources.order import height_of
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.addresses import address_of, as_columns

_RELEASES_SUGGESTED = 20


class ReleasedScene(NamedTuple):
    """A scene of a release."""

    name: str
    id: UUID
    """The id of the scene's record in the lineage."""
    sha256: bytes
    acquired_at: datetime | None
    ground_size: float
    """The size of the scene's pixels on the ground, by which the order "finest" sorts."""
    cloud_cover: float | None
    balance: dict[str, list[float]] | None
    """The gain and the offset that were applied, if any."""
    has_collar: bool


class ReleasedTile(NamedTuple):
    """The version of a tile that a release contains."""

    z: int
    x: int
    y: int
    revision: int
    """The revision that built this version."""
    built_at: datetime
    step_id: UUID
    work_key: bytes
    sha256: bytes | None
    """The digest of the tile's bytes, or None if the tile is empty."""
    valid_px_pct: float
    left_out: int | None
    """How many features were left out of a vector tile."""
    inputs: list[int]
    """The numbers of the step's inputs that touch the tile."""
    used: list[int]
    """The numbers of the step's inputs that are visible in the tile."""
    algorithm: str
    """The step's algorithm, which shows whether the tile is in a block or is an overview."""


class Reference(NamedTuple):
    """The lineage record of a file that a recipe names, such as a cutline."""

    kind: str
    id: UUID
    uri: str
    sha256: bytes


@dataclass(frozen=True, slots=True)
class Release:
    """A revision of a layer that has been built completely. It has the revision's number."""

    layer: str
    number: int
    released_at: datetime
    tiles: int
    """The number of tiles that are not empty."""
    min_zoom: int
    top_zoom: int
    mosaic_order: Order
    actor: str
    """The user and host that opened the revision."""
    run_id: str | None
    """The Dagster run that opened the revision, if one did."""
    recipe: Recipe

    @property
    def grid(self) -> Grid:
        return self.recipe.load_grid()

    def scenes(
        self, connection: Connection, digests: Collection[bytes] | None = None
    ) -> list[ReleasedScene]:
        """Return the release's scenes in mosaic order, or only those that have the digests."""
        wanted = None if digests is None else list(digests)
        rows = run(
            connection, "scenes_of_release", layer=self.layer, release=self.number, digests=wanted
        )
        order = self.mosaic_order
        return sorted(
            map(ReleasedScene._make, rows),
            key=lambda scene: height_of(
                order, scene.name, scene.acquired_at, scene.ground_size, scene.cloud_cover
            ),
        )

    def references(self, connection: Connection) -> list[UUID]:
        """Return the lineage ids of the files that the release's recipe names."""
        references = references_of(connection, self.layer, self.number)
        return [reference.id for reference in references.values()]

    def versions(self, connection: Connection, tiles: Iterable[Tile]) -> dict[Tile, ReleasedTile]:
        """Return the release's version of each tile. Tiles that it lacks are left out."""
        where = {"layer": self.layer, "release": self.number, **as_columns(tiles)}
        rows = run(connection, "versions_in_release", **where)
        return {address_of(row): ReleasedTile._make(row) for row in rows}


def served_number(
    connection: Connection, layer_name: str, moment: datetime | None = None
) -> int | None:
    """Return the number of the release that is served now or was at `moment`, if there is one."""
    row = run(connection, "served_at", layer=layer_name, moment=moment).fetchone()
    return row.release if row else None


def choose_release(
    connection: Connection,
    layer_name: str,
    number: int | None = None,
    as_of: datetime | None = None,
) -> Release:
    """Return the numbered release. With no number, return the one served now or at `as_of`.

    Raises:
        LineageError: If there is no such release.
    """
    chosen = served_number(connection, layer_name, as_of) if number is None else number
    if row := run(connection, "describe_release", layer=layer_name, release=chosen).fetchone():
        columns = row._asdict()
        return Release(layer_name, recipe=Recipe.from_settings(columns.pop("settings")), **columns)
    numbers = [str(row.number) for row in run(connection, "release_numbers", layer=layer_name)]
    if not numbers:
        raise LineageError(f"Layer {layer_name} has no release yet.\nRun `geo-assets build`.")
    if number is None and as_of is None:
        raise LineageError(
            f"Layer {layer_name} serves no release, because none has been approved.\n"
            f"Approve one, or name one with --release: {', '.join(numbers[-_RELEASES_SUGGESTED:])}."
        )
    if number is None:
        first = fetch_one(connection, "first_served", layer=layer_name).since
        remedy = f"It was first served at {first:%FT%TZ}; give a later time." if first else ""
        raise LineageError(
            f"Layer {layer_name} had no release at {as_of:%FT%TZ}.\n"
            f"{remedy or 'None has been approved, so name one with --release.'}"
        )
    ellipsis = "…, " if len(numbers) > _RELEASES_SUGGESTED else ""
    raise LineageError(
        f"Layer {layer_name} has no release {number}.\n"
        f"Choose from: {ellipsis}{', '.join(numbers[-_RELEASES_SUGGESTED:])}."
    )


def references_of(connection: Connection, layer_name: str, revision: int) -> dict[str, Reference]:
    """Return the files that a revision's recipe names, by kind, such as "cutline"."""
    rows = run(connection, "references_of_revision", layer=layer_name, revision=revision)
    return {row.kind: Reference._make(row) for row in rows}
