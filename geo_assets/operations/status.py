"""The `status` operation, which reports whether each layer is up to date."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from geo_assets.core.errors import SourceError
from geo_assets.engine.polling import changed_periods, why_source_differs
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.periods import has_scenes, pyramids_of, require_pyramid
from geo_assets.ledger.status import layer_state
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.publish.completeness import why_incomplete, why_unpublished
from geo_assets.sources.listing import list_scenes
from geo_assets.sql import Connection


@dataclass(frozen=True, slots=True)
class LayerStatus:
    """The state of one layer."""

    revision: int | None
    """The number of the newest revision, or None if the layer was never built."""
    release: int | None
    """The number of the release that is served, or None if there is none."""
    held: bool
    """Whether a rollback keeps later releases from being served."""
    pending: int
    """The number of blocks and overviews that are not built yet."""
    tiles: int
    """The number of tiles in the served release."""
    watermark: datetime | None
    """The time up to which the source's deliveries are completely built."""
    age_seconds: int | None
    """The age of `served_watermark`."""
    fresh: bool
    """Whether the layer has a watermark, and serves one that is no older than its `max_age`."""
    behind: str | None
    """The reason why a build has work to do, or None if the layer is up to date."""
    periods: "dict[str, LayerStatus] | None" = None
    """The state of each period, if the layer has periods. The other fields are then totals."""
    staged: int | None = None
    """The number of the release that awaits approval, if one does."""
    newest_release: int | None = None
    """The number of the newest release."""
    served_watermark: datetime | None = None
    """The watermark of the served release, which is earlier if a newer one is not served."""


def status(
    project: Project, layer: str | None = None, *, period: str | None = None
) -> dict[str, LayerStatus]:
    """Report whether layers are up to date. This lists their sources, but opens no scene.

    Args:
        project: The project, from `load_project`.
        layer: The name of the only layer to report. By default, all are reported.
        period: The only period to report.

    Returns:
        The state of each layer, by its name.

    Raises:
        GeoAssetsError: If the project has no such layer, or the database cannot be used.
    """
    layers = project.select(layer, period)
    with query_connection(project, current=True) as connection:
        return {selected.whole.name: status_of(connection, selected) for selected in layers}


def why_behind(connection: Connection, layer: Layer) -> str | None:
    """Return why a build has work to do, or None if it has none. This opens no scene."""
    return why_incomplete(connection, layer) or _source_change(connection, layer).of(layer.period)


def status_of(connection: Connection, layer: Layer) -> LayerStatus:
    """Return the state of a layer with that of its periods, or of one period."""
    if not layer.whole.settings.period:
        return _status(connection, layer, why_behind(connection, layer))
    change, periods, unpublished = _source_change(connection, layer), {}, None
    if layer.parent and not change.of(layer.period):
        require_pyramid(connection, layer)
    pyramids = {each.period: each for each in pyramids_of(connection, layer) if each.period}
    if not layer.parent:
        pyramids |= {period: layer.for_period(period) for period in change.periods or ()}
    for period, pyramid in sorted(pyramids.items()):
        reason = why_unpublished(connection, pyramid)
        state = _status(connection, pyramid, reason or change.of(period))
        unpublished = unpublished or (reason if state.revision else None)
        if (
            layer.parent
            or state.behind
            or state.held
            or state.newest_release != state.release
            or has_scenes(connection, pyramid.name, state.release)
        ):
            periods[period] = state
    if layer.period:
        return replace(periods[layer.period], periods=periods)
    behind = why_unpublished(connection, layer) or unpublished or change.reason
    return replace(_status(connection, layer, behind), periods=periods)


class _SourceChange(NamedTuple):
    """How a layer's source differs from its newest revision."""

    reason: str | None
    periods: set[str] | None = None
    """The only periods that differ, or None if any may."""

    def of(self, period: str | None) -> str | None:
        return (
            self.reason
            if period is None or self.periods is None or period in self.periods
            else None
        )


def _source_change(connection: Connection, layer: Layer) -> _SourceChange:
    whole = layer.whole
    try:
        listing, resolved = list_scenes(whole, products_of(connection, whole)), whole.resolve()
    except SourceError as error:
        return _SourceChange(error.first_sentence)
    reason = why_source_differs(connection, resolved, listing)
    is_divided = reason and whole.settings.period
    return _SourceChange(
        reason, changed_periods(connection, resolved, listing) if is_divided else None
    )


def _status(connection: Connection, layer: Layer, behind: str | None) -> LayerStatus:
    state = layer_state(connection, layer.name)
    return LayerStatus(
        revision=state.revision,
        release=state.release,
        held=state.is_held,
        pending=state.pending,
        tiles=state.tiles,
        watermark=state.watermark,
        age_seconds=None if (age := state.age) is None else int(age.total_seconds()),
        fresh=state.is_fresh(layer.settings.max_age),
        behind=behind,
        staged=state.staged,
        newest_release=state.newest,
        served_watermark=state.served_watermark,
    )
