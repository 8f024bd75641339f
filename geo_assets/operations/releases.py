"""List a layer's releases and a feature's versions."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from geo_assets.core.errors import LineageError
from geo_assets.core.keys import Recipe
from geo_assets.engine.kinds import KINDS
from geo_assets.ledger.decisions import Decision, Review, decisions_of
from geo_assets.ledger.periods import pyramids_of, require_pyramid
from geo_assets.ledger.retention import kept_releases
from geo_assets.ledger.status import layer_state
from geo_assets.lineage.feature_history import FeatureHistory, versions_of_feature
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.project.differences import RevisionSettings
from geo_assets.sql import Connection, run, snapshot
from geo_assets.sql.addresses import layout_of


@dataclass(frozen=True, slots=True)
class PastRelease:
    """One release in a layer's history."""

    release: int
    """The release's number."""
    released_at: datetime
    """When the release was made."""
    actor: str
    """Who ran the build."""
    tiles: int
    """The number of tiles in the release, not counting empty ones."""
    counted: Literal["scenes", "features"]
    """What `added`, `corrected` and `withdrawn` count."""
    added: int
    """The number of scenes or features that were added since the previous release."""
    corrected: int
    """The number of scenes or features that have changed since the previous release."""
    withdrawn: int
    """The number of scenes or features that were removed since the previous release."""
    recipe_version: str
    """The digest of the recipe, which is every setting that affects the tiles' bytes."""
    served: bool
    """Whether this release is the one that is served and published."""
    kept: bool
    """Whether the store still keeps its tiles. This is false once `gc` has expired it."""
    settings: list[str] = field(default_factory=list)
    """The names of the settings that differ from those of the previous release."""
    review: Review | None = None
    """Whether it is "staged", "approved" or "rejected". It is None if it needed no approval."""


@dataclass(frozen=True, slots=True)
class History:
    """A layer's releases, as `history`, `approve`, `reject` and `rollback` return them."""

    layer: str
    """The layer's name."""
    release: int | None
    """The number of the served release, or None if the layer has no release yet."""
    held: bool
    """Whether a rollback keeps later releases from being served."""
    releases: list[PastRelease]
    """Every release, oldest first, including those that have expired."""
    period: str | None = None
    """The period that these releases are of, if one was asked for."""
    periods: "dict[str, History] | None" = None
    """The history of each period, if the layer has periods and none was asked for."""
    staged: int | None = None
    """The number of the release that awaits approval, if one does."""
    decisions: list[Decision] = field(default_factory=list)
    """Every approval, rejection, rollback and resume, oldest first."""


def history(project: Project, layer: str, *, period: str | None = None) -> History:
    """List a layer's releases, and what changed in each.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        period: The only period whose releases to list.

    Returns:
        The releases, and which of them is served.

    Raises:
        GeoAssetsError: If the project has no such layer, or the database cannot be reached.
    """
    (selected,) = project.select(layer, period)
    with query_connection(project) as connection:
        if selected.parent:
            require_pyramid(connection, selected)
        return history_of(connection, selected)


def feature_history(project: Project, layer: str, key: str) -> FeatureHistory:
    """List every version of one feature of a vector layer.

    Args:
        project: The project, from `load_project`.
        layer: The layer's name.
        key: The feature's key, as `explain` lists it. In a tileset that is SUBLAYER/KEY, but the
            key alone will do if only one sublayer has it.

    Returns:
        The versions, oldest first, each with its properties, its times and the file it came from.

    Raises:
        GeoAssetsError: If the project has no such layer, or the layer never had such a feature.
    """
    (selected,) = project.select(layer)
    with query_connection(project) as connection:
        found = []
        for name in selected.sublayers:
            with suppress(LineageError):
                found.append(versions_of_feature(connection, layer, f"{name}/{key}"))
        if found[1:]:
            keys = ", ".join(history.feature for history in found)
            raise LineageError(f"Several sublayers have a feature {key!r}.\nChoose one of: {keys}.")
        return found[0] if found else versions_of_feature(connection, layer, key)


def history_of(connection: Connection, layer: Layer) -> History:
    """Return the history of a layer with that of its periods, or of one period."""
    layer_name, periods = layer.name, None
    if layer.settings.period:
        pyramids = pyramids_of(connection, layer)[:-1]
        periods = {str(pyramid.period): history_of(connection, pyramid) for pyramid in pyramids}
    with snapshot(connection):
        state, kept = layer_state(connection, layer_name), kept_releases(connection, layer_name)
        decisions = decisions_of(connection, layer_name)
        rows = run(connection, "releases_of_layer", layer=layer_name).fetchall()
        scenes = run(connection, "scene_changes_by_release", layer=layer_name)
        features = run(connection, "feature_changes_by_release", layer=layer_name)
        changes = {
            "scenes": Counter({(row.release, row.kind): row.scenes for row in scenes}),
            "features": Counter({(row.release, row.kind): row.features for row in features}),
        }
    releases, previous = [], None
    for row in rows:
        digests = {kind: bytes.fromhex(digest) for kind, digest in (row.digests or {}).items()}
        settings = RevisionSettings(Recipe.from_settings(row.settings), layout_of(row), digests)
        counted = KINDS[settings.recipe.kind].counted
        releases.append(
            PastRelease(
                release=row.number,
                released_at=row.released_at,
                actor=row.actor,
                tiles=row.tiles,
                counted=counted,
                added=changes[counted][row.number, "added"],
                corrected=changes[counted][row.number, "corrected"],
                withdrawn=changes[counted][row.number, "withdrawn"],
                recipe_version=row.recipe_version.hex(),
                served=row.number == state.release and not state.staged_periods,
                kept=row.number in kept,
                settings=sorted(settings.changed_since(previous or settings)),
                review=row.review,
            )
        )
        previous = settings
    return History(
        layer.whole.name,
        state.release,
        state.is_held,
        releases,
        layer.period,
        periods,
        state.staged,
        decisions,
    )
