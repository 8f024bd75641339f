"""Divide the observation of a layer among its periods.

The layer itself records every scene and the watermark, and has no tiles. Each period records its
own scenes again, as an ordinary pyramid with its own revisions and releases.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from geo_assets.core.errors import ProjectError
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.core.periods import MAX_PERIODS, period_of
from geo_assets.engine.context import BuildCache
from geo_assets.engine.observation import Observation
from geo_assets.engine.protocols import LayerKind
from geo_assets.ledger.features import FeatureVersion
from geo_assets.ledger.periods import recorded_periods
from geo_assets.ledger.plans import Planner
from geo_assets.ledger.revisions import Revision
from geo_assets.ledger.status import layer_state
from geo_assets.project import ResolvedLayer
from geo_assets.project.settings import LayerSettings
from geo_assets.sources.changes import ChangedNames, Losses, SceneChanges, compare_scenes, disturbed
from geo_assets.sources.scene import AnyScene
from geo_assets.sql import Connection


def observe_periods(
    connection: Connection, cache: BuildCache, whole: Observation
) -> list[Observation]:
    """Return an observation for each period that has scenes, or has had them until now.

    All periods have the layer's settings and zooms, including those measured from its scenes.

    Raises:
        ProjectError: If there are too many periods.
    """
    layer, unit = whole.layer, whole.layer.settings.period
    scenes = defaultdict[str, list[AnyScene]](list)
    for scene in whole.scenes:
        if unit and scene.acquired_at:
            scenes[period_of(scene.acquired_at, unit)].append(scene)
    if len(scenes) > MAX_PERIODS:
        raise ProjectError(
            f"Layer {layer.name} would have {len(scenes):,} periods; the limit is {MAX_PERIODS:,}."
            f"\nChoose a longer period under [layers.{layer.name}], or narrow its search."
        )
    observations = []
    for period in sorted({*scenes, *recorded_periods(connection, layer.name)}):
        pyramid = layer.for_period(period)
        head = cache.find_head(connection, pyramid.name)
        before = head.scenes if head else ()
        if not (scenes[period] or before or layer_state(connection, pyramid.name).pending):
            continue
        if head and head.recipe.kind != pyramid.recipe.kind:
            pyramid = _without_settings(connection, cache, pyramid)
        survey = _PeriodSurvey(pyramid, scenes[period], before, cache.kind(pyramid.recipe))
        changes = compare_scenes(before, scenes[period])
        observations.append(
            Observation(pyramid, head, survey, whole.layout, changes, whole.observed_at)
        )
    return observations


def _without_settings(
    connection: Connection, cache: BuildCache, pyramid: ResolvedLayer
) -> ResolvedLayer:
    """Return a plain raster pyramid, with which a layer of another kind removes an old period."""
    plain = replace(pyramid, settings=LayerSettings(source="none"), references={})
    libraries = cache.kind(plain.recipe).libraries_digest(connection, plain, plain.recipe)
    return replace(plain, libraries=libraries)


@dataclass(frozen=True, slots=True)
class _PeriodSurvey:
    """The scenes of one period. It implements `engine.protocols.Survey`."""

    layer: ResolvedLayer
    scenes: Sequence[AnyScene]
    scenes_before: Sequence[AnyScene]
    kind: LayerKind
    feature_versions: Sequence[FeatureVersion] = ()

    def changed_names(self, changes: SceneChanges) -> ChangedNames:
        return changes.names

    def losses(self, changes: SceneChanges) -> Losses:
        """Count nothing, because only the whole layer is guarded against losing its scenes."""
        return Losses(0, len(self.scenes_before), "scenes")

    def planner(self, connection: Connection, recipe: Recipe, layout: Layout) -> Planner:
        return self._planner(connection, self.scenes, recipe, layout)

    def changed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        scenes = disturbed(self.scenes_before, self.scenes)
        return self._planner(connection, scenes, recipe, layout).work()

    def needed_work(self, connection: Connection, recipe: Recipe, layout: Layout) -> set[Tile]:
        return self.planner(connection, recipe, layout).work()

    def record(self, connection: Connection) -> None:
        """Do nothing, because the scenes' own records are enough."""

    def _planner(
        self, connection: Connection, scenes: Sequence[AnyScene], recipe: Recipe, layout: Layout
    ) -> Planner:
        return self.kind.planner(
            connection, Revision(self.layer.name, 0, recipe, layout, scenes, (), (), "")
        )
