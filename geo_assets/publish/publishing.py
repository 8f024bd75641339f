"""Write a layer's served release to each of its targets."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from geo_assets.core.errors import ProjectError, StoreError
from geo_assets.engine.context import Engine
from geo_assets.engine.release import release_head
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.notifications import record_notification, unnotified_moves
from geo_assets.ledger.periods import pyramids_of
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer
from geo_assets.publish.completeness import releasable_periods
from geo_assets.publish.notifying import CommandFailed, notify
from geo_assets.publish.redaction import refuse_new_unredacted_copy
from geo_assets.publish.shards import write_shards
from geo_assets.publish.target import Target, targets_of
from geo_assets.publish.target_state import TargetState, target_state
from geo_assets.publish.withdrawal import withdraw
from geo_assets.publish.writers import WriteRequest, writer_for
from geo_assets.sql import Connection
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.storage.store import Store

if TYPE_CHECKING:
    from geo_assets.publish.archives.area import Area


def release_and_publish(
    engine: Engine, connection: Connection, layer: Layer, author: Author
) -> int | None:
    """Release each complete period and then the layer, and bring their targets up to date.

    Returns:
        The number of the layer's release. It is None if only periods were released, because `layer`
        is one or because others are still pending.

    Raises:
        GeoAssetsError: If nothing is complete, or a target cannot be written.
    """

    def release(pyramid: Layer) -> int:
        with publishing(connection, pyramid):
            number = release_head(engine, connection, pyramid, author)
            foreign = publish(connection, engine.store, pyramid, author)
        engine.totals.tiles[pyramid.name].foreign += foreign
        return number

    periods = [layer] if layer.parent else releasable_periods(connection, layer)
    for period in periods:
        release(period)
    if layer.parent or (periods and layer_state(connection, layer.name).pending):
        publish(connection, engine.store, layer.whole, author)  # Its TileJSON lists the periods.
        return None
    return release(layer)


def publish_all(connection: Connection, store: Store, layer: Layer, author: Author) -> None:
    """Publish a layer with its periods, or one period. See `publish` for the errors."""
    for pyramid in [*pyramids_of(connection, layer), *filter(None, [layer.parent])]:
        publish(connection, store, pyramid, author)


def publish(connection: Connection, store: Store, layer: Layer, author: Author) -> int:
    """Bring each target to the served release. A target that fails does not stop the others.

    Returns:
        The number of tiles that this project did not make, in targets that were filled for the
        first time.

    Raises:
        StoreError: If any target could not be written. The message names each of them.
        CommandFailed: If the command `on_publish`, which runs after the targets, failed.
    """
    foreign, failures = 0, []
    with publishing(connection, layer):
        if not (release := layer_state(connection, layer.name).release):
            return 0
        for target in targets_of(connection, layer):
            try:
                with _naming_target(target, release):
                    state = target_state(target)
                    if not _confirm_unchanged(target, state, release):
                        refuse_new_unredacted_copy(target, release)
                        request = WriteRequest(target, store, release, state, author)
                        write = (
                            withdraw if target.is_withdrawn(release) else writer_for(target).write
                        )
                        foreign += write(request)
            except (StoreError, ProjectError) as error:
                failures.append(str(error))
        if moves := unnotified_moves(connection, layer):
            try:
                notify(connection, layer, release, moves)
                if not failures:  # Otherwise a target has yet to change.
                    record_notification(connection, layer, moves[-1])
                    copy_journal(connection, store)
            except CommandFailed as error:
                if not failures:
                    raise
                failures.append(str(error))
    if failures:
        raise StoreError("\n\n".join(dict.fromkeys(failures)))
    return foreign


@contextmanager
def publishing(
    connection: Connection, layer: Layer, locations: Iterable[str] | None = None
) -> Iterator[None]:
    """Lock the layer's targets, or the given locations, and keep `gc` from deleting its tiles.

    Enter this before changing the served release, so that `verify` cannot see the new release
    together with a target that still holds the old one.
    """
    with sharing(connection, objects_lock(layer.name)), ExitStack() as locks:
        if locations is None:  # A layer may have no target, and still run `on_publish`.
            locks.enter_context(holding(connection, f"serve {layer.name}"))
        for lock in sorted(target.lock for target in targets_of(connection, layer, locations)):
            locks.enter_context(holding(connection, lock))
        yield


def write_release(
    target: Target, store: Store, release: int, author: Author, area: "Area | None" = None
) -> int:
    """Write any release to one target, even if it seems to be there. Call it inside `publishing`.

    Returns:
        The number of tiles in the target that this project did not make.
    """
    with _naming_target(target, release):
        request = WriteRequest(target, store, release, target_state(target), author, area=area)
        return writer_for(target).write(request)


def help_to_publish(connection: Connection, store: Store, layer: Layer) -> None:
    """Write pending shards of the layer's targets, beside the run that is publishing them."""
    for pyramid in pyramids_of(connection, layer):
        with sharing(connection, objects_lock(pyramid.name)):
            for target in targets_of(connection, pyramid):
                with _naming_target(target, layer_state(connection, pyramid.name).release or 0):
                    write_shards(target, store, lambda _: None, wait=False)


def _confirm_unchanged(target: Target, state: TargetState, release: int) -> bool:
    """Return whether the target needs no writing. Record a touched archive's new signature."""
    if not state.is_at(release) or state.is_recorded:
        return state.is_at(release)
    row = target.publication()
    # Schema version 1 recorded no digest. Its archives are written once more, because their
    # headers may name zooms that have no tile.
    if not (target.archive and row and row.sha256):
        return False
    target.record_release(row.high, row.sha256, row.size)
    return True


@contextmanager
def _naming_target(target: Target, release: int) -> Iterator[None]:
    """Turn an OSError into a StoreError that names the target and the remedy."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Release {release} of {target.layer.name} cannot be published to {target.location}: "
            f"{error}.\nFree some space or correct the folder's rights, and run the command again."
        ) from error
