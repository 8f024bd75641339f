"""A delivery, as the features that it adds, changes and withdraws."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.core.progress import Task
from geo_assets.ledger.features import FeatureVersion, first_id
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.rows import scene_input
from geo_assets.project import ResolvedLayer
from geo_assets.project.crs_setting import check_crs_setting
from geo_assets.sources.changes import ChangedNames, Losses, SceneChanges, datum_grids_changed
from geo_assets.sources.digests import hashing
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.order import in_mosaic_order
from geo_assets.sources.scene import Scene, of_kind
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.sql import Connection, run
from geo_assets.vector.index import ROW, Index, index_of
from geo_assets.vector.planner import VectorPlanner


@dataclass(frozen=True, slots=True)
class Delivery:
    """A vector layer's files, compared with its newest revision. See `engine.protocols.Survey`."""

    layer: ResolvedLayer
    scenes: Sequence[Scene[VectorInfo]]
    head: Revision | None
    before: Index
    feature_versions: Sequence[FeatureVersion] = ()
    """The versions that the next revision records, ordered by key."""

    def changed_names(self, changes: SceneChanges) -> ChangedNames:
        versions = self.feature_versions
        return ChangedNames(
            added=[version.key for version in versions if not version.replaces],
            changed=[version.key for version in versions if version.replaces and version.digest],
            withdrawn=[version.key for version in versions if not version.digest],
        )

    def losses(self, changes: SceneChanges) -> Losses:
        if self.head and self.head.recipe.kind != "vector":
            return changes.losses(len(self.head.scenes))
        names = self.changed_names(changes)
        return Losses(len(names.withdrawn) - len(names.added), len(self.before), "features")

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> VectorPlanner:
        """For the layer as it leaves it."""
        return self._with_the_new(connection, self.before[~self._replaced], recipe, layout)

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """The blocks and overviews that the old or the new shapes touch."""
        return self._with_the_new(connection, self.before[self._replaced], recipe, layout).work()

    @property
    def _replaced(self) -> Index:
        return np.isin(
            self.before["id"], [one.replaces for one in self.feature_versions if one.replaces]
        )

    def _with_the_new(
        self, connection: Connection, old: Index, recipe: Recipe, layout: Layout
    ) -> VectorPlanner:
        new = [one for one in self.feature_versions if one.digest]
        index = np.concatenate([old, index_of(new)], dtype=ROW)
        return VectorPlanner(connection, index, recipe, layout, {one.id: one.shape for one in new})


def take_delivery(
    connection: Connection,
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    head: Revision | None,
    before: Index,
    *,
    rehash: bool,
) -> Delivery:
    """Compare the listed files with the newest revision, whose features are in `before`.

    A feature may move from one file to another, so all files are read if any has changed.
    """
    check_crs_setting(layer)
    has_same_recipe = head and head.recipe.without_libraries() == layer.recipe
    known = of_kind(VectorInfo, head.scenes if head and has_same_recipe else ())
    revision, was = head.number if head else 0, {scene.name: scene for scene in known}
    with hashing(listing, known, layer.s3, rehash=rehash) as hashed:
        digests = {one.name: was[one.name].digest for one in listing if one.name in was}
        digests |= {name: digest.result() for name, digest in hashed.items()}
    grid = layer.recipe.load_grid()
    if digests == {
        one.name: one.digest for one in known if not datum_grids_changed(one.facts, grid)
    }:
        scenes = [replace(was[files.name], files=files) for files in listing]
        return Delivery(layer, in_mosaic_order(scenes, layer.settings.order), head, before)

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
    return Delivery(layer, in_mosaic_order(scenes, layer.settings.order), head, before, versions)
