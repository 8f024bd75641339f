"""Check that a published folder, bucket or archive matches the layer's served release."""

from collections.abc import Iterator
from typing import NamedTuple

from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.findings import Kind
from geo_assets.publish import marker, tilejson
from geo_assets.publish.archives.writer import newest_record
from geo_assets.publish.comparison import FaultyTile, faulty_tiles, scope_of
from geo_assets.publish.map_style import STYLE_NAME
from geo_assets.publish.target import Target
from geo_assets.publish.target_state import TargetState, target_state


class FaultyFile(NamedTuple):
    """A file of a target that is missing, has the wrong contents or should not be there."""

    kind: Kind
    name: str
    """The file's name, relative to the target's folder or prefix."""


def faulty_files(target: Target, *, deep: bool) -> Iterator[FaultyFile]:
    """Yield the files in which the target differs from the served release."""
    if not (release_number := layer_state(target.connection, target.layer.name).release):
        return
    state = target_state(target)
    if target.is_withdrawn(release_number):
        return
    if target.archive:
        if not state.is_at(release_number) or (deep and not _is_intact(target)):
            yield _faulty_file(target, target.archive)
        return
    for tile in tiles_to_repair(target, release_number, state, deep=deep):
        yield FaultyFile(tile.kind, tile.name)
    for name in tilejson.documents_to_write(target, release_number):
        if name != STYLE_NAME or target.backend.size(name):  # Format version 1 had no style.
            yield _faulty_file(target, name)
    publication = target.publication()
    had_marker = publication is not None and publication.sha256 is not None
    if state.has_unknown_tiles or (state.origin == "no marker" and had_marker):
        yield _faulty_file(target, marker.FILE_NAME)


def tiles_to_repair(
    target: Target, release_number: int, state: TargetState, *, deep: bool
) -> Iterator[FaultyTile]:
    """Yield the tiles in which a folder or a bucket differs from the numbered release.

    With `deep`, every tile is read and hashed. Otherwise only sizes are compared, if the target is
    known to hold that release. If it is not, digests are compared too, and a bucket's digests are
    taken from the objects' metadata.
    """
    release = choose_release(target.connection, target.layer.name, release_number)
    scope = scope_of(release)
    if state.marker and state.has_unknown_tiles:
        scope = scope.union(state.marker.scope)
    if deep:
        return faulty_tiles(target, release, "bytes", scope)
    return faulty_tiles(
        target, release, "sizes" if state.is_at(release_number) else "labels", scope
    )


def _faulty_file(target: Target, name: str) -> FaultyFile:
    """Report a file that failed its check, as missing if it does not exist and else as wrong."""
    return FaultyFile("missing" if target.backend.size(name) is None else "wrong", name)


def _is_intact(target: Target) -> bool:
    """Return whether an archive has the digest that the lineage last recorded for it."""
    record, digest = newest_record(target), target.backend.digest(target.archive)
    return bool(record and digest and record.sha256 == digest.hex())
