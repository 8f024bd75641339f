"""Implement the engine's `LayerKind` protocol for vector layers."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.errors import GeoAssetsError, SourceError
from geo_assets.core.grid import VECTOR_UNITS, Grid, Tile
from geo_assets.core.keys import Recipe, sha256
from geo_assets.core.locations import S3Access, shown
from geo_assets.ledger.plans import Submit
from geo_assets.ledger.releases import Release
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import FileMetadata
from geo_assets.lineage.explain import Explanation, TilePoint
from geo_assets.project import ResolvedLayer
from geo_assets.sources.changes import datum_grids_changed
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.listing import as_vector
from geo_assets.sources.scene_info import SceneInfo, SourceSize, VectorInfo
from geo_assets.sql import Connection, fetch_one
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store
from geo_assets.vector.explain import explain_vector
from geo_assets.vector.index import ROW, IndexLoader
from geo_assets.vector.pieces import Pieces
from geo_assets.vector.planner import VectorPlanner
from geo_assets.vector.render import TileEncoder, compressed
from geo_assets.vector.work import VectorRenderer

if TYPE_CHECKING:
    from geo_assets.vector.delivery import Delivery

_MAX_MEASURED_ZOOM = 15
"""The highest top zoom that is chosen when the project file sets none.

At this zoom, one unit of a Web Mercator tile is 30 cm or less, and clients can zoom in further on
the same tiles.
"""


class VectorKind:
    """The vector kind of layer. `engine.protocols.LayerKind` documents each method.

    The readers of vector files load pyogrio's copy of GDAL, so they are imported only when needed.
    """

    def __init__(self) -> None:
        self._index = IndexLoader()

    def choose_settings(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
        from geo_assets.vector.proposal import propose

        layer = layer if layer.measured else as_vector(layer)
        return layer.with_choices(*propose(layer, listing))

    def inspect(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> Sequence[SceneInfo]:
        from geo_assets.vector.survey import compare_delivery

        scenes, _, _ = compare_delivery(None, layer, listing, None, np.empty(0, ROW), rehash=False)
        return [scene.facts for scene in scenes]

    def survey(
        self,
        connection: Connection,
        layer: ResolvedLayer,
        listing: list[SceneFiles],
        head: Revision | None,
        *,
        rehash: bool,
        submit: Submit | None = None,
    ) -> "Delivery":
        from geo_assets.vector.survey import survey

        before = self._index.load(connection, layer.name, head.number if head else 0, layer.recipe)
        return survey(connection, layer, listing, head, before.rows, rehash=rehash)

    def measure(self, layer: ResolvedLayer, scenes: Sequence[SceneInfo]) -> SourceSize:
        grid = layer.recipe.load_grid()
        files = [info for info in scenes if isinstance(info, VectorInfo)]
        if not files:
            sources = ", ".join(map(shown, layer.sources))
            raise SourceError(
                f"{sources} holds no feature that has a shape on {grid.name}. Nothing "
                f"was changed.\nDeliver it again, or correct source under [layers.{layer.name}]."
            )

        parts = layer.recipe.parts
        least_spans = {part.name: grid.span(part.zooms[1]) for part in parts if part.zooms}

        def top_zoom() -> int:
            finest = min(file.detail for file in files)
            return min(
                math.ceil(math.log2(grid.span(0) / VECTOR_UNITS / finest)), _MAX_MEASURED_ZOOM
            )

        def most_tiles(span: float) -> float:
            drawn = (file for file in files if span >= least_spans.get(file.sublayer, 0))
            touched = sum(
                file.area / span**2 + file.length / span + file.features for file in drawn
            )
            return touched or math.inf

        return SourceSize(top_zoom, most_tiles, most_pixels=lambda span: 0)

    def planner(self, connection: Connection, revision: Revision) -> VectorPlanner:
        features = self._index.load(connection, revision.layer, revision.number, revision.recipe)
        return VectorPlanner(connection, features, revision.recipe, revision.layout)

    def renderer(
        self,
        connection: Connection,
        database: Database,
        layer: ResolvedLayer,
        revision: Revision,
    ) -> VectorRenderer:
        pieces = Pieces(revision.layer, revision.recipe.load_grid())
        encoder = TileEncoder(revision.recipe, revision.layout.top_zoom, pieces)
        return VectorRenderer(connection, database, self.planner(connection, revision), encoder)

    def libraries_digest(self, connection: Connection, layer: ResolvedLayer, recipe: Recipe) -> str:
        shapes = fetch_one(connection, "vector_probe").shapes
        return sha256(compressed(shapes) if recipe.gzip else shapes).hex()[:32]

    def library_versions(self, connection: Connection) -> dict[str, str]:
        server = fetch_one(connection, "vector_probe")
        return {"postgis": server.postgis, "geos": server.geos}

    def why_reread(self, scene: SceneInfo, grid: Grid) -> str | None:
        return "datum grids" if datum_grids_changed(scene, grid) else None

    def explain(
        self,
        connection: Connection,
        store: Store,
        release: Release,
        tile: Tile,
        point: TilePoint | None,
    ) -> Explanation:
        return explain_vector(connection, release, tile, point)

    def describe_file(
        self, files: SceneFiles, access: S3Access, metadata: FileMetadata
    ) -> FileMetadata:
        return metadata

    def preview(self, connection: Connection, store: Store, layer_name: str) -> bytes | None:
        return None

    def to_rgba(self, data: bytes) -> NDArray[np.uint8]:
        raise GeoAssetsError("A vector tile has no pixels.\nUse read() to get its bytes.")

    def is_extra_intact(self, data: bytes) -> bool:
        return True  # Vector tiles have no extra objects.
