"""A delivery, as the features that it adds, changes and withdraws."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.core.progress import Task
from geo_assets.ledger.features import FeatureVersion, first_id
from geo_assets.ledger.rows import scene_input
from geo_assets.project import Layer
from geo_assets.raster.formats.georeferencing import check_crs_setting
from geo_assets.raster.survey import why_reread
from geo_assets.sources.digests import hashing
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.scene import Scene
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.sql import Connection, run
from geo_assets.vector.index import ROW, Index, index_of, load_index
from geo_assets.vector.planner import VectorPlanner


@dataclass(frozen=True, slots=True)
class Delivery:
    before: Index
    versions: list[FeatureVersion] = field(default_factory=list)
    """For the next revision, by key."""

    @property
    def added(self) -> list[str]:
        return [one.key for one in self.versions if not one.replaces]

    @property
    def changed(self) -> list[str]:
        return [one.key for one in self.versions if one.replaces and one.digest]

    @property
    def withdrawn(self) -> list[str]:
        return [one.key for one in self.versions if not one.digest]

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> VectorPlanner:
        """For the layer as it leaves it."""
        return self._with_the_new(connection, self.before[~self._replaced], recipe, layout)

    def disturbed(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """The blocks and overviews that the old or the new shapes touch."""
        return self._with_the_new(connection, self.before[self._replaced], recipe, layout).work()

    @property
    def _replaced(self) -> Index:
        return np.isin(self.before["id"], [one.replaces for one in self.versions if one.replaces])

    def _with_the_new(
        self, connection: Connection, old: Index, recipe: Recipe, layout: Layout
    ) -> VectorPlanner:
        new = [one for one in self.versions if one.digest]
        index = np.concatenate([old, index_of(new)], dtype=ROW)
        return VectorPlanner(connection, index, recipe, layout, {one.id: one.shape for one in new})


def take_delivery(
    connection: Connection,
    layer: Layer,
    listing: list[SceneFiles],
    known: Sequence[Scene[VectorInfo]],
    revision: int,
    *,
    rehash: bool,
) -> tuple[list[Scene[VectorInfo]], Delivery]:
    """Against that revision, whose scenes are `known` unless its recipe was another.

    A feature may move from file to file, so all are read if any has changed.
    """
    check_crs_setting(layer)
    before, was = load_index(connection, layer.name, revision), {one.name: one for one in known}
    with hashing(listing, known, layer.s3, rehash=rehash) as hashed:
        digests = {one.name: was[one.name].digest for one in listing if one.name in was}
        digests |= {name: digest.result() for name, digest in hashed.items()}
    grid = layer.recipe.load_grid()
    if digests == {one.name: one.digest for one in known if not why_reread(one.facts, grid)}:
        scenes = [replace(was[files.name], files=files) for files in listing]
        return in_mosaic_order(scenes, layer.settings.order), Delivery(before)

    from geo_assets.vector.formats.features import Feature, FeatureReader  # With its own GDAL.

    unseen = dict(zip(before["digest"].tolist(), before["id"].tolist(), strict=True))
    reader, fresh, new = FeatureReader(layer), list[Feature](), dict[str, FeatureVersion]()
    scenes, task = [], Task(f"Reading the features of {layer.name}", len(listing))

    def take(features: list[Feature]) -> None:
        fresh.extend(one for one in features if not unseen.pop(one.digest, None))

    for files in listing:
        table = reader.read(files, take)
        table = replace(table, transformation=transformation_digest(table.crs, grid.crs))
        scenes.append(scene := Scene(files, digests[files.name], table))
        valid_at, record = files.acquired_at or files.modified_at, scene_input(scene).id
        for key, digest, properties, shape in fresh:
            new[key] = FeatureVersion(0, None, key, valid_at, digest, record, properties, shape)
        fresh.clear()
        task.advance()

    old = dict(run(connection, "feature_keys", layer=layer.name, ids=list(unseen.values())))
    latest = max(files.acquired_at or files.modified_at for files in listing)
    versions = [
        FeatureVersion(id_, old.get(key), *(new.pop(key)[2:] if key in new else (key, latest)))
        for id_, key in enumerate(sorted(old.keys() | new.keys()), first_id(revision + 1))
    ]
    return in_mosaic_order(scenes, layer.settings.order), Delivery(before, versions)
