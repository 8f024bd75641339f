"""Observe a layer's source, and work out what has to be built. Nothing is written here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from geo_assets.core.errors import SourceError
from geo_assets.core.grid import Layout, Tile
from geo_assets.engine.context import BuildCache
from geo_assets.engine.layout import choose_layout
from geo_assets.engine.protocols import Survey
from geo_assets.engine.reconcile import all_work
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.plans import Planner, Submit
from geo_assets.ledger.revisions import Revision
from geo_assets.project import ResolvedLayer
from geo_assets.sources.changes import ChangedNames, SceneChanges, compare_scenes
from geo_assets.sources.listing import as_listed, list_scenes, settled
from geo_assets.sources.scene import AnyScene
from geo_assets.sql import Connection


@dataclass(frozen=True, slots=True)
class Observation:
    """A layer's source and settings at one moment, compared with its newest revision."""

    layer: ResolvedLayer
    """The layer, with measured settings and with the digest of this process's libraries."""
    head: Revision | None
    """The newest revision before the observation."""
    survey: Survey
    layout: Layout
    changes: SceneChanges
    observed_at: datetime

    @property
    def scenes(self) -> Sequence[AnyScene]:
        return self.survey.scenes

    @property
    def names(self) -> ChangedNames:
        return self.survey.changed_names(self.changes)

    @property
    def replans_everything(self) -> bool:
        """Whether the recipe or the layout is new, so that every tile must be planned again."""
        head = self.head
        return not head or (head.recipe, head.layout) != (self.layer.recipe, self.layout)

    @property
    def opens_revision(self) -> bool:
        if self.head is None or self.changes or self.replans_everything:
            return True
        # An edit to a cutline is recorded in the lineage even if it changes no tile.
        return self.head.scene_references != self.layer.scene_references

    @property
    def revision(self) -> int:
        """The number of the newest revision once the observation has been recorded."""
        return (self.head.number if self.head else 0) + self.opens_revision

    @property
    def withdraws_most(self) -> bool:
        """Whether more than half of the scenes or features have gone."""
        losses = self.survey.losses(self.changes)
        return 2 * losses.lost > losses.before

    @property
    def delivered_at(self) -> datetime:
        """When the newest scene was last modified, or the time of the observation if that is
        earlier.
        """
        times = (scene.files.modified_at for scene in self.scenes)
        return min(max(times, default=self.observed_at), self.observed_at)

    def refuse_mass_withdrawal(self) -> None:
        """Raise SourceError if most of the source has gone, as after a failed copy."""
        if self.withdraws_most:
            lost, before, unit = self.survey.losses(self.changes)
            example = (self.names.withdrawn or self.changes.names.withdrawn)[0]
            raise SourceError(
                f"{lost} of the {before} {unit} of {self.layer.name} are gone, such as {example}. "
                "Nothing was withdrawn.\n"
                "Restore them. If you removed them on purpose, build with --allow-withdrawal."
            )

    def planner(self, connection: Connection) -> Planner:
        """Return the planner of the revision that the observation would open."""
        return self.survey.planner(connection, self.layer.recipe, self.layout)

    def changed_work(self, connection: Connection) -> set[Tile]:
        """Return the blocks and overviews whose keys may differ from the newest revision's."""
        if self.replans_everything:
            needed = self.survey.needed_work(connection, self.layer.recipe, self.layout)
            return all_work(connection, self.layer.name, needed, self.layout)
        return self.survey.changed_work(connection, self.layer.recipe, self.layout)


def observe(
    connection: Connection,
    cache: BuildCache,
    layer: ResolvedLayer,
    *,
    rehash: bool = False,
    settle: bool = False,
    submit: Submit | None = None,
) -> Observation:
    """List, hash and inspect the layer's source.

    Args:
        rehash: Hash every scene, even one that looks unchanged.
        settle: Leave out new files that may still be arriving.
        submit: Runs a function in a worker. With it, many scenes are inspected in parallel.

    Raises:
        GeoAssetsError: If the source cannot be read, or a scene or a setting cannot be used.
    """
    head = cache.find_head(connection, layer.name)
    known = head.scenes if head else ()
    listing = list_scenes(layer, products_of(connection, layer), for_reading=True)
    if settle:
        listing = settled(layer, listing, [scene.name for scene in known])
    layer = as_listed(layer, listing)
    kind = cache.kind(layer.recipe)
    survey = kind.survey(connection, layer, listing, head, rehash=rehash, submit=submit)
    libraries = kind.libraries_digest(connection, survey.layer, survey.layer.recipe)
    layer = replace(survey.layer, libraries=libraries)
    layout = choose_layout(layer, [scene.facts for scene in survey.scenes])
    changes = compare_scenes(known, survey.scenes)
    return Observation(layer, head, survey, layout, changes, datetime.now(UTC))
