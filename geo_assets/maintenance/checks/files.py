"""A published copy, against its release."""

from collections.abc import Iterator
from typing import NamedTuple

from geo_assets.ledger.releases import choose_release
from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.findings import Kind
from geo_assets.publish import marker, tilejson
from geo_assets.publish.archives import newest_record
from geo_assets.publish.comparison import FaultyTile, faulty_tiles, scope_of
from geo_assets.publish.target import Target
from geo_assets.publish.target_state import TargetState, target_state


class FaultyFile(NamedTuple):
    kind: Kind
    name: str
    """On the target's shelf."""


def faulty_files(target: Target, *, deep: bool) -> Iterator[FaultyFile]:
    """Compare the target with the served release."""
    if not (number := layer_state(target.connection, target.layer.name).release):
        return
    holding = target_state(target)
    if target.archive:
        if not holding.is_at(number) or (deep and not _is_whole(target)):
            yield _fault(target, target.archive)
        return
    for fault in tiles_to_mend(target, number, holding, deep=deep):
        yield FaultyFile(fault.kind, fault.name)
    if tilejson.due_tilejson(target, number):
        yield _fault(target, tilejson.FILE_NAME)
    if holding.has_unknown_tiles or (holding.origin == "no marker" and target.publication().sha256):
        yield _fault(target, marker.FILE_NAME)


def tiles_to_mend(
    target: Target, number: int, holding: TargetState, *, deep: bool
) -> Iterator[FaultyTile]:
    """Yield the tiles that differ. Sizes are enough only if the target claims the release."""
    release = choose_release(target.connection, target.layer.name, number)
    scope = scope_of(release)
    if holding.marker and holding.has_unknown_tiles:
        scope = scope.union(holding.marker.scope)
    if deep:
        return faulty_tiles(target, release, "bytes", scope)
    return faulty_tiles(target, release, "sizes" if holding.is_at(number) else "labels", scope)


def _fault(target: Target, name: str) -> FaultyFile:
    return FaultyFile("missing" if target.destination.size(name) is None else "wrong", name)


def _is_whole(archive: Target) -> bool:
    record, digest = newest_record(archive), archive.destination.digest(archive.archive)
    return bool(record and digest and record.sha256 == digest.hex())
