"""Compare a vector layer's files with its newest revision, to find the features that changed.

A delivery is the set of files that the source holds now. It adds, changes and withdraws features.
"""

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
    """The layer's newest revision, or None if it has none yet."""
    before: Index
    """The features of `head`."""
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
        """Count the net loss of features, or of scenes if this was a raster layer until now."""
        if self.head and self.head.recipe.kind != "vector":
            return changes.losses(len(self.head.scenes))
        names = self.changed_names(changes)
        return Losses(len(names.withdrawn) - len(names.added), len(self.before), "features")

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> VectorPlanner:
        """Return a planner for the features that the layer has after this delivery."""
        return self._planner_with_new_versions(
            connection, self.before[~self._replaced], recipe, layout
        )

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        """Return the blocks and overviews that a changed feature touches, before or after."""
        return self._planner_with_new_versions(
            connection, self.before[self._replaced], recipe, layout
        ).work()

    @property
    def _replaced(self) -> Index:
        """A mask of the rows of `before` that this delivery changes or withdraws."""
        return np.isin(
            self.before["id"],
            [version.replaces for version in self.feature_versions if version.replaces],
        )

    def _planner_with_new_versions(
        self, connection: Connection, old: Index, recipe: Recipe, layout: Layout
    ) -> VectorPlanner:
        """Return a planner for the rows in `old` and the added and changed features."""
        new = [version for version in self.feature_versions if version.digest]
        index = np.concatenate([old, index_of(new)], dtype=ROW)
        return VectorPlanner(
            connection, index, recipe, layout, {version.id: version.shape for version in new}
        )


def compare_delivery(
    connection: Connection,
    layer: ResolvedLayer,
    listing: list[SceneFiles],
    head: Revision | None,
    before: Index,
    *,
    rehash: bool,
) -> Delivery:
    """Compare the listed files with the newest revision, whose features are in `before`.

    A feature may move from one file to another, so all files are read if any has changed. Nothing
    is recorded.

    Raises:
        SourceError: If a file cannot be used.
    """
    check_crs_setting(layer)
    has_same_recipe = head and head.recipe.without_libraries() == layer.recipe
    known = of_kind(VectorInfo, head.scenes if head and has_same_recipe else ())
    revision = head.number if head else 0
    known_by_name = {scene.name: scene for scene in known}
    with hashing(listing, known, layer.s3, rehash=rehash) as hashed:
        digests = {
            files.name: known_by_name[files.name].digest
            for files in listing
            if files.name in known_by_name
        }
        digests |= {name: digest.result() for name, digest in hashed.items()}
    grid = layer.recipe.load_grid()
    reusable = [scene for scene in known if not datum_grids_changed(scene.facts, grid)]
    if digests == {scene.name: scene.digest for scene in reusable}:
        scenes = [replace(known_by_name[files.name], files=files) for files in listing]
        return Delivery(layer, in_mosaic_order(scenes, layer.settings.order), head, before)

    # The reader is imported late because it loads pyogrio's copy of GDAL.
    from geo_assets.vector.formats.features import Feature, FeatureReader

    # Reading removes each unchanged feature from `unseen`. What remains was changed or withdrawn.
    unseen = dict(zip(before["digest"].tolist(), before["id"].tolist(), strict=True))
    reader = FeatureReader(layer)
    new_in_file: list[Feature] = []
    new_versions: dict[str, FeatureVersion] = {}
    scenes, task = [], Task(f"Reading the features of {layer.name}", len(listing))

    def keep_if_new(features: list[Feature]) -> None:
        new_in_file.extend(feature for feature in features if not unseen.pop(feature.digest, None))

    for files in listing:
        info = reader.read(files, keep_if_new)
        info = replace(info, transformation=transformation_digest(info.crs, grid.crs))
        scenes.append(scene := Scene(files, digests[files.name], info))
        valid_at, delivery_id = files.acquired_at or files.modified_at, scene_input(scene).id
        for key, digest, properties, shape in new_in_file:
            new_versions[key] = FeatureVersion(
                0, None, key, valid_at, digest, delivery_id, properties, shape
            )
        new_in_file.clear()
        task.advance()

    replaced_ids = dict(
        run(connection, "feature_keys", layer=layer.name, ids=list(unseen.values()))
    )
    latest = max(files.acquired_at or files.modified_at for files in listing)
    # Number the versions in the order of their keys. A key with no new version is a withdrawal.
    versions = [
        FeatureVersion(
            id_,
            replaced_ids.get(key),
            *(new_versions.pop(key)[2:] if key in new_versions else (key, latest)),
        )
        for id_, key in enumerate(
            sorted(replaced_ids.keys() | new_versions.keys()), first_id(revision + 1)
        )
    ]
    return Delivery(layer, in_mosaic_order(scenes, layer.settings.order), head, before, versions)
