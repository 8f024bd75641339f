"""Whether a layer's newest revision has reached its readers."""

from geo_assets.delivery.target import targets_of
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
    try:
        for target in targets_of(connection, layer):
            if not target.is_at(standing.release or 0):
                return f"{target.location} lacks release {standing.release}"
    except StoreError as error:
        return error.first_sentence.rstrip(".")
    return None
