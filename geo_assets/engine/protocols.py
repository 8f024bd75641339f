"""The protocols that a kind of layer implements, so that the engine can build it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.grid import Grid, Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.features import FeatureVersion
from geo_assets.ledger.plans import ContentOf, EncodedTile, Job, Planner, Submit
from geo_assets.ledger.releases import Release
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import FileMetadata, Input
from geo_assets.lineage.explain import Explanation, TilePoint
from geo_assets.project import ResolvedLayer
from geo_assets.sources.changes import (
    ChangedNames,
    Losses,
    SceneChanges,
)
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene import AnyScene
from geo_assets.sources.scene_info import SceneInfo, SourceSize
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


class Survey(Protocol):
    """The result of reading a layer's source and comparing it with the newest revision."""

    @property
    def layer(self) -> ResolvedLayer:
        """The layer, with any settings that had to be measured from its scenes."""

    @property
    def scenes(self) -> Sequence[AnyScene]:
        """The scenes in mosaic order."""

    @property
    def feature_versions(self) -> Iterable[FeatureVersion]:
        """The versions of features that a new revision would record."""

    def changed_names(self, changes: SceneChanges) -> ChangedNames:
        """Name what was added, changed and withdrawn, given the changes to the scenes."""

    def losses(self, changes: SceneChanges) -> Losses:
        """Count what has gone without a replacement, given the changes to the scenes."""

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> Planner:
        """Return a planner for the revision that this survey would open."""

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """Return the blocks and overviews that the changes touch, if the recipe is unchanged."""

    def needed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """Return what `Planner.work` would for the revision that this survey would open."""

    def record(self, connection: Connection) -> None:
        """Store whatever makes the next survey quicker, in the transaction of the ingestion."""


class Work(Protocol):
    """One batch with its render jobs. Nothing is rendered until a job is run."""

    @property
    def batch(self) -> Batch: ...

    @property
    def jobs(self) -> Mapping[Tile, Job]:
        """The jobs by `Layout.job_root`. A tile with no job is made from its children."""

    @property
    def must_commit_first(self) -> bool:
        """Whether the next batch is planned from the ledger entries that this one commits."""

    def inputs(self, tile: Tile) -> list[Input]:
        """Return the lineage records of the scenes or features that touch a planned tile."""

    def used_inputs(self, tile: Tile, content: ContentOf) -> set[Input]:
        """Return those of a tile's inputs that are visible in it."""


class Renderer(Protocol):
    """Creates the work for each batch of one revision."""

    @property
    def planner(self) -> Planner:
        """The planner with which the batches must be planned."""

    def work(self, batch: Batch) -> Work:
        """Create the render jobs for the batch that was planned last."""

    def from_children(self, tile: Tile, children: Mapping[Tile, bytes]) -> EncodedTile:
        """Render a tile that has no job, from the arrays of its children that are not empty."""


class LayerKind(Protocol):
    """Everything in which raster and vector layers differ.

    An instance may cache what it loads. It lives as long as one build or one command.
    """

    def choose_settings(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
        """Look at the files, and choose the settings that the project file leaves open."""

    def inspect(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> Sequence[SceneInfo]:
        """Open every scene without hashing it. Raises SourceError if one cannot be used."""

    def survey(
        self,
        connection: Connection,
        layer: ResolvedLayer,
        listing: list[SceneFiles],
        head: Revision | None,
        *,
        rehash: bool,
        submit: Submit | None = None,
    ) -> Survey:
        """Hash and inspect the scenes that may differ from those of `head`, or all with `rehash`.

        Raises:
            SourceError: If a scene cannot be used.
        """

    def measure(self, layer: ResolvedLayer, scenes: Sequence[SceneInfo]) -> SourceSize:
        """Measure the scenes that lie on the grid. Raises GeoAssetsError if there are none."""

    def planner(self, connection: Connection, revision: Revision) -> Planner:
        """Return the planner of a recorded revision."""

    def renderer(
        self,
        connection: Connection,
        database: Database,
        layer: ResolvedLayer,
        revision: Revision,
    ) -> Renderer:
        """Prepare to render a revision.

        Raises:
            SceneChanged: If a file that the settings name is no longer the revision's.
        """

    def libraries_digest(self, connection: Connection, layer: ResolvedLayer, recipe: Recipe) -> str:
        """Return a digest that changes when the libraries would render other bytes."""

    def library_versions(self, connection: Connection) -> dict[str, str]:
        """Return the versions of the native libraries that render this kind of tile."""

    def why_reread(self, scene: SceneInfo, grid: Grid) -> str | None:
        """Name what has changed on this machine since the scene was inspected, or return None."""

    def explain(
        self,
        connection: Connection,
        store: Store,
        release: Release,
        tile: Tile,
        point: TilePoint | None,
    ) -> Explanation:
        """Explain a tile, or a point in it. Raises LineageError if the release lacks the tile."""

    def describe_file(
        self, files: SceneFiles, access: S3Access, metadata: FileMetadata
    ) -> FileMetadata:
        """Add what this kind can read from a file that a user records in the lineage."""

    def preview(self, connection: Connection, store: Store, layer_name: str) -> bytes | None:
        """Return a small PNG of the layer, or None if there is none."""

    def to_rgba(self, data: bytes) -> NDArray[np.uint8]:
        """Decode a tile to an array of shape (rows, columns, 4)."""

    def is_extra_intact(self, data: bytes) -> bool:
        """Check one of a tile's extra objects, whose digest the ledger does not hold."""
