"""Bringing a layer's targets to a release."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from geo_assets.core.errors import StoreError
from geo_assets.engine.context import Engine
from geo_assets.engine.release import Released, release_head
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer
from geo_assets.publish.archives import record_signature, write_archive
from geo_assets.publish.target import Target, targets_of
from geo_assets.publish.target_state import TargetState, target_state
from geo_assets.publish.tree import update_tree
from geo_assets.sql import Connection
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.storage.store import Store


def release_and_publish(
    engine: Engine, connection: Connection, layer: Layer, author: Author
) -> Released:
    """Release the layer's newest revision, and bring each target to the served release.

    Raises:
        GeoAssetsError: If the revision is not complete, or a target cannot be written.
    """
    with publishing(connection, layer):
        is_first = not layer_state(connection, layer.name).release
        number = release_head(engine, connection, layer.name)
        return Released(
            number, publish(connection, engine.store, layer, author, just_built=is_first)
        )


def publish(
    connection: Connection, store: Store, layer: Layer, author: Author, *, just_built: bool = False
) -> int:
    """Bring each target to the served release. One that fails does not stop the others.

    `just_built` says that this run made the layer's first release, whose tiles are taken on trust.
    Returns how many tiles it found, on first filling one, that this project did not make.
    """
    foreign, faults = 0, []
    with publishing(connection, layer):
        if not (release := layer_state(connection, layer.name).release):
            return 0
        for target in targets_of(connection, layer):
            try:
                with _naming_target(target, release):
                    foreign += _bring_to(target, store, release, author, just_built)
            except StoreError as error:
                faults.append(str(error))
    if faults:
        raise StoreError("\n\n".join(dict.fromkeys(faults)))
    return foreign


@contextmanager
def publishing(
    connection: Connection, layer: Layer, locations: Iterable[str] | None = None
) -> Iterator[None]:
    """Held from before the pointer moves, so that `verify` never meets a target that lags."""
    with sharing(connection, objects_lock(layer.name)), ExitStack() as locks:
        for lock in sorted(target.lock for target in targets_of(connection, layer, locations)):
            locks.enter_context(holding(connection, lock))
        yield


def deliver(target: Target, store: Store, release: int, author: Author) -> int:
    """Write the release whatever the target holds. Call it inside `publishing`.

    Returns the count of foreign tiles.
    """
    with _naming_target(target, release):
        return _write(target, store, release, target_state(target), author, just_built=False)


def _bring_to(target: Target, store: Store, release: int, author: Author, just_built: bool) -> int:
    held = target_state(target)
    if held.is_at(release) and (held.is_recorded or (target.archive and record_signature(target))):
        return 0
    return _write(target, store, release, held, author, just_built=just_built)


def _write(
    target: Target,
    store: Store,
    release: int,
    held: TargetState,
    author: Author,
    *,
    just_built: bool,
) -> int:
    if not target.archive:
        return update_tree(target, store, release, held, just_built=just_built)
    write_archive(target, store, release, held, author)
    return 0


@contextmanager
def _naming_target(target: Target, release: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Release {release} of {target.layer.name} cannot be published to {target.location}: "
            f"{error}.\nFree some space or correct the folder's rights, and run the command again."
        ) from error
