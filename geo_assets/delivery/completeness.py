"""Whether a layer's newest revision has reached its readers."""

from geo_assets.delivery.holdings import holding_of
from geo_assets.delivery.target import Target, targets_of
from geo_assets.errors import StoreError
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.state.status import standing_of


def why_incomplete(connection: Connection, layer: Layer) -> str | None:
    """None if it is built, released and published. The source is not looked at."""
    standing = standing_of(connection, layer.name)
    if standing.revision is None:
        return "it has never been built"
    if standing.pending:
        return "work is pending"
    if standing.awaits_release:
        return f"revision {standing.revision} awaits its release"
    for target in targets_of(connection, layer):
        if reason := _why_not_published(target, standing.release or 0):
            return reason
    return None


def has_unrecorded_target(connection: Connection, layer: Layer) -> bool:
    """Whether a target that holds the served release still needs its marker or its digest."""
    return not all(holding_of(target).is_recorded for target in targets_of(connection, layer))


def _why_not_published(target: Target, release: int) -> str | None:
    try:
        holding = holding_of(target)
    except StoreError as error:
        return error.first_sentence.rstrip(".")
    except OSError as error:
        return f"{target.location} cannot be read: {error.strerror}"
    if holding.is_at(release):
        return None
    lacks = f"{target.location} lacks release {release}"
    if holding.origin == "another project":
        return f"{lacks}, and holds another project's tiles"
    if holding.origin == "another history":
        return f"{lacks}, and may hold tiles that are not in this project's history"
    return lacks
