"""Keep the marker and the database accurate while the tiles of a folder or bucket change."""

from geo_assets.core.errors import StoreError
from geo_assets.core.keys import sha256
from geo_assets.publish.marker import (
    FILE_NAME,
    Marker,
    Scope,
    marker_for,
    read_marker,
    write_marker,
)
from geo_assets.publish.target import Target
from geo_assets.publish.tilejson import write_documents


def begin_update(target: Target, low: int, high: int) -> Marker:
    """Record that the tiles may be from any of these releases, so that a later run finishes."""
    target.record_span(low, high)
    return _begin(target, marker_for(target, high).model_copy(update={"oldest_release": low}))


def begin_repair(target: Target, release: int, scope: Scope) -> Marker:
    """Record that any tile in the scope may be wrong, so that a later run checks them all."""
    marker = marker_for(target, release)
    changes = {"has_unknown_tiles": True, "scope": marker.scope.union(scope)}
    return _begin(target, marker.model_copy(update=changes))


def finish_update(target: Target, release: int, begun: Marker) -> None:
    """Write the TileJSON, and record that the target holds exactly this release."""
    write_documents(target, release)  # After the tiles, so that it never promises missing ones.
    target.backend.flush()
    # Copies of a project have separate databases, so no lock keeps them from publishing at once.
    if (found := read_marker(target)) != begun:
        begin_repair(target, release, begun.scope.union(found.scope if found else None))
        raise StoreError(
            f"Something else changed {target.location} while {target.layer.name} was being "
            "published there.\nGive each project a target of its own, and run the command again."
        )
    if (finished := marker_for(target, release)) != begun:
        write_marker(target, finished)
    target.drop_shards()
    target.record_release(release, sha256(finished.to_bytes()))


def _begin(target: Target, marker: Marker) -> Marker:
    """Write a marker that says that a publish is unfinished, and return it."""
    target.drop_shards()
    previous = read_marker(target)
    if previous is None and target.backend.size(FILE_NAME):
        target.set_aside(FILE_NAME)
    scope = marker.scope.union(previous.scope if previous else None)
    marker = marker.model_copy(update={"settings": None, "scope": scope})
    write_marker(target, marker)
    target.backend.flush()  # The marker must be durable before any tile changes.
    return marker
