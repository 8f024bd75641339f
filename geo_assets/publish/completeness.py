"""Check whether a layer's newest revision has reached its readers."""

from geo_assets.core.errors import StoreError
from geo_assets.ledger.notifications import unnotified_moves
from geo_assets.ledger.periods import blocks_of, pyramids_of
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer
from geo_assets.publish.target import Target, targets_of
from geo_assets.publish.target_state import target_state
from geo_assets.sql import Connection


def why_incomplete(connection: Connection, layer: Layer) -> str | None:
    """Return why the layer is not built, released and published, or None if it is.

    The source is not read, so a delivery that has not been ingested is not noticed.
    """
    reasons = (
        why_unpublished(connection, pyramid) for pyramid in pyramids_of(connection, layer)[::-1]
    )
    return next(filter(None, reasons), None)


def why_unpublished(connection: Connection, pyramid: Layer) -> str | None:
    """Do what `why_incomplete` does, without looking at the targets of a layer's periods."""
    state = layer_state(connection, pyramid.name)
    if state.revision is None:
        return "it has never been built"
    if state.pending:
        return "work is pending"
    if state.awaits_release:
        return f"revision {state.revision} awaits its release"
    if state.own_staged and not (pyramid.settings.approval or state.held):
        return f"release {state.own_staged} no longer needs approval"
    for target in targets_of(connection, pyramid) if state.release else ():
        if reason := _why_not_published(target, state.release or 0):
            return reason
    if unnotified_moves(connection, pyramid):
        return f"its on_publish command has not succeeded for release {state.release}"
    return None


def releasable_periods(connection: Connection, layer: Layer) -> list[Layer]:
    """Return the layer's periods that are completely built, but not yet released and published."""
    return [
        period
        for period in pyramids_of(connection, layer)[:-1]
        if not layer_state(connection, period.name).pending and why_unpublished(connection, period)
    ]


def rendered_periods(connection: Connection, layer: Layer) -> list[Layer]:
    """Return the periods that have no pending block, and still await their overviews or release."""
    busy = {block.period for block in blocks_of(connection, layer.name, pending_only=True)}
    periods = pyramids_of(connection, layer)[:-1]
    return [
        each for each in periods if each.period not in busy and why_unpublished(connection, each)
    ]


def has_unrecorded_target(connection: Connection, layer: Layer) -> bool:
    """Return whether any target still needs its marker written or its digest recorded."""
    targets = [
        target
        for pyramid in pyramids_of(connection, layer)
        if layer_state(connection, pyramid.name).release
        for target in targets_of(connection, pyramid)
        if target.archive or not pyramid.parent  # A period's tree has always had a marker.
    ]
    return not all(target_state(target).is_recorded for target in targets)


def _why_not_published(target: Target, release: int) -> str | None:
    try:
        state = target_state(target)
    except StoreError as error:
        return error.first_sentence.rstrip(".")
    except OSError as error:
        return f"{target.location} cannot be read: {error.strerror}"
    if state.is_at(release):
        return None
    lacks = f"{target.location} lacks release {release}"
    if state.origin == "another project":
        return f"{lacks}, and holds another project's tiles"
    if state.origin == "another history":
        return f"{lacks}, and may hold tiles that are not in this project's history"
    return lacks
