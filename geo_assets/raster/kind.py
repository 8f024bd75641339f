"""Implement the `LayerKind` protocol for raster layers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyproj
import rasterio
from numpy.typing import NDArray

from geo_assets.core.errors import SourceError
from geo_assets.core.grid import Grid, Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access
from geo_assets.core.styles import Rgb, Terrain
from geo_assets.ledger.features import FeatureVersion
from geo_assets.ledger.plans import Submit
from geo_assets.ledger.releases import Release
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import FileMetadata
from geo_assets.ledger.tile_store import TileRef, TileStore
from geo_assets.lineage.explain import Explanation, TilePoint
from geo_assets.project import Layer, ResolvedLayer
from geo_assets.raster.balancing import Balancing, balance_scenes
from geo_assets.raster.explain import explain_raster
from geo_assets.raster.file_metadata import describe_raster
from geo_assets.raster.legend import Key, key_of, reading_of
from geo_assets.raster.materials import load_materials
from geo_assets.raster.planner import RasterPlanner
from geo_assets.raster.preparation import measured, prepare
from geo_assets.raster.preview import preview
from geo_assets.raster.proposal import with_collar, with_usual_mask
from geo_assets.raster.render.encoding import decode
from geo_assets.raster.render.pixels import is_intact, unpack_contributors
from geo_assets.raster.render.probe import rendering_digest
from geo_assets.raster.source_size import measure_rasters
from geo_assets.raster.survey import inspect_scenes, why_reread
from geo_assets.raster.treatment import treat_scenes
from geo_assets.raster.work import RasterRenderer
from geo_assets.sources.changes import ChangedNames, Losses, SceneChanges, disturbed
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene import AnyScene, Scene, of_kind
from geo_assets.sources.scene_info import Balance, RasterInfo, SceneInfo, SourceSize
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database
from geo_assets.storage.store import Store


@dataclass(frozen=True, slots=True)
class RasterSurvey:
    """The scenes of a raster layer, compared with those of its newest revision."""

    layer: ResolvedLayer
    scenes: Sequence[Scene]
    scenes_before: Sequence[AnyScene]
    feature_versions: Sequence[FeatureVersion] = ()

    def changed_names(self, changes: SceneChanges) -> ChangedNames:
        return changes.names

    def losses(self, changes: SceneChanges) -> Losses:
        return changes.losses(len(self.scenes_before))

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> RasterPlanner:
        return RasterPlanner(self.scenes, recipe, layout)

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        scenes = of_kind(RasterInfo, disturbed(self.scenes_before, self.scenes))
        return RasterPlanner(scenes, recipe, layout).work() if scenes else set()

    def needed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        return self.planner(connection, recipe, layout).work()

    def record(self, connection: Connection) -> None:
        """Do nothing, because the scenes' own records are enough."""


class RasterKind:
    """See `engine.protocols.LayerKind`, which documents the methods that all kinds have."""

    def choose_settings(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> ResolvedLayer:
        return with_collar(measured(with_usual_mask(layer, listing), listing), listing)

    def inspect(self, layer: ResolvedLayer, listing: list[SceneFiles]) -> Sequence[SceneInfo]:
        return inspect_scenes(layer, listing)

    def survey(
        self,
        connection: Connection,
        layer: ResolvedLayer,
        listing: list[SceneFiles],
        head: Revision | None,
        *,
        rehash: bool,
        submit: Submit | None = None,
    ) -> RasterSurvey:
        known, recipe = (head.scenes, head.recipe.without_libraries()) if head else ((), None)
        layer, scenes = prepare(
            layer, listing, of_kind(RasterInfo, known), recipe, rehash=rehash, submit=submit
        )
        return RasterSurvey(layer, scenes, known)

    def measure(self, layer: ResolvedLayer, scenes: Sequence[SceneInfo]) -> SourceSize:
        return measure_rasters(layer, [info for info in scenes if isinstance(info, RasterInfo)])

    def planner(self, connection: Connection, revision: Revision) -> RasterPlanner:
        return RasterPlanner(of_kind(RasterInfo, revision.scenes), revision.recipe, revision.layout)

    def renderer(
        self,
        connection: Connection,
        database: Database,
        layer: ResolvedLayer,
        revision: Revision,
    ) -> RasterRenderer:
        materials = load_materials(layer, revision.recipe)
        return RasterRenderer(connection, self.planner(connection, revision), materials)

    def libraries_digest(self, connection: Connection, layer: ResolvedLayer, recipe: Recipe) -> str:
        return rendering_digest(recipe)

    def library_versions(self, connection: Connection) -> dict[str, str]:
        return {"gdal": rasterio.__gdal_version__, "proj": pyproj.proj_version_str}

    def why_reread(self, scene: SceneInfo, grid: Grid) -> str | None:
        return why_reread(scene, grid)

    def explain(
        self,
        connection: Connection,
        store: Store,
        release: Release,
        tile: Tile,
        point: TilePoint | None,
    ) -> Explanation:
        return explain_raster(connection, store, release, tile, point)

    def describe_file(
        self, files: SceneFiles, access: S3Access, metadata: FileMetadata
    ) -> FileMetadata:
        return describe_raster(files, access, metadata)

    def preview(self, connection: Connection, store: Store, layer_name: str) -> bytes | None:
        return preview(connection, store, layer_name)

    def to_rgba(self, data: bytes) -> NDArray[np.uint8]:
        return decode(data).rgba()

    def is_extra_intact(self, data: bytes) -> bool:
        return is_intact(data)

    def balance(
        self, layer: ResolvedLayer, scenes: Sequence[Scene], fixed: Mapping[str, Balance | None]
    ) -> Balancing:
        """Match the colours of the scenes that are not `fixed`. See `balance_scenes`."""
        return balance_scenes(layer, scenes, fixed)

    def picture(
        self, tiles: TileStore, ref: TileRef, data: bytes, *, has_gaps: bool
    ) -> NDArray[np.uint8]:
        """Decode a top-zoom tile to RGBA, with the transparency that a JPEG file does not hold."""
        rgba = decode(data).rgba()
        if ref.format == "jpeg" and has_gaps:
            (stored,) = tiles.get_extras("contributors", {ref.tile: ref.work_key}).values()
            recorded = unpack_contributors(stored)
            rgba[~np.logical_or.reduce(recorded.planes)] = 0
        return rgba

    def treats_alike(self, layer: ResolvedLayer, revision: Revision) -> bool:
        """Return whether the layer's settings would treat the revision's scenes as it does."""
        scenes = of_kind(RasterInfo, revision.scenes)
        return treat_scenes(layer, scenes, scenes) == scenes

    def legend(self, connection: Connection, layer: Layer, release: Release) -> Key | None:
        """Return what the colours of a release stand for, if that is known."""
        if isinstance(release.recipe.style, Rgb | Terrain):
            return None
        try:
            resolved = layer.resolve()
        except SourceError:
            return None
        rows = islice(run(connection, "scene_files", layer=layer.name), 1)
        return key_of(resolved, release.recipe, [SceneFiles.from_json(*row) for row in rows])

    def reading(
        self, data: bytes, pixel: tuple[int, int], recipe: Recipe, legend: Key | None
    ) -> dict[str, object] | None:
        """Return the height or the classes at a column and row of a tile, if it holds either."""
        return reading_of(decode(data).rgba()[pixel[::-1]].tolist(), recipe, legend)
