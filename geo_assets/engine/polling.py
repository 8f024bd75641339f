"""Compare a layer's source with its newest revision, without opening any scene."""

import time
from dataclasses import dataclass

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.environment import environment_digest
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import is_database
from geo_assets.core.periods import period_of
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.health import layer_health
from geo_assets.ledger.status import layer_state
from geo_assets.project import Layer, ResolvedLayer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.known_files import FILES_PER_POLL, KnownFiles
from geo_assets.sources.listing import fingerprint, list_scenes, listed_as
from geo_assets.sql import Connection, fetch_one, run


@dataclass(frozen=True, slots=True)
class Poll:
    """What a poll found in a layer's source."""

    layer: ResolvedLayer
    listing: list[SceneFiles]
    difference: str | None
    """Why the source needs to be ingested, or None if it does not."""


def poll_source(connection: Connection, layer: Layer, *, every_file: bool = False) -> Poll:
    """List the source, compare it with the newest revision, and record the outcome.

    Args:
        every_file: Ask for the version of every remote file in a catalog, instead of only a few.

    Raises:
        SourceError: If the source cannot be listed. That is recorded as the difference.
    """
    started, checked = time.monotonic(), layer_health(connection, layer.name).files_checked

    def record(difference: str | None) -> None:
        run(
            connection,
            "record_poll",
            layer=layer.name,
            seconds=time.monotonic() - started,
            difference=difference and difference.encode(errors="backslashreplace").decode(),
            # A poll that found a change must check the same files again, until it is ingested.
            files_checked=checked if difference else checked + FILES_PER_POLL,
        )

    try:
        listing = list_scenes(
            layer,
            products_of(connection, layer),
            may_be_empty=layer_state(connection, layer.name).revision is None,
            known=None if every_file else KnownFiles(lambda: _ingested(connection, layer), checked),
        )
        resolved = layer.resolve()
    except SourceError as error:
        record(error.first_sentence)
        raise
    difference = why_source_differs(connection, resolved, listing)
    record(difference)
    return Poll(resolved, listing, difference)


def table_may_have_changed(connection: Connection, layer: Layer) -> bool:
    """Return whether a layer reads a database, and a poll finds a change, which reads no row."""
    if not any(map(is_database, layer.sources)):
        return False
    try:
        known = KnownFiles(lambda: _ingested(connection, layer), 0)
        listing = list_scenes(layer, products_of(connection, layer), known=known)
        return bool(why_source_differs(connection, layer.resolve(), listing))
    except SourceError:
        return True


def why_source_differs(
    connection: Connection, layer: ResolvedLayer, listing: list[SceneFiles]
) -> str | None:
    """Return why a listing, the settings or the libraries call for an ingestion, or None."""
    state = layer_state(connection, layer.name)
    if state.revision is None:
        return "it has never been built"
    current = fingerprint(layer, listing)
    if (current, environment_digest()) == (state.fingerprint, state.environment):
        return None
    if current != state.fingerprint and _has_current_renderer(connection, layer):
        return "its source or settings have changed"
    from geo_assets.engine.reproducibility import why_irreproducible  # This imports GDAL.
    from geo_assets.ledger.revisions import load_head

    difference = why_irreproducible(connection, layer, load_head(connection, layer.name))
    return difference and f"a change of {difference} affects its tiles"


def changed_periods(
    connection: Connection, layer: ResolvedLayer, listing: list[SceneFiles]
) -> set[str] | None:
    """Return the periods whose files differ from the ingested ones, or None if any period may.

    That is so if the settings have changed, or if a new scene has its time only in its tags.
    """
    before, unit = _ingested(connection, layer), layer.settings.period
    state = layer_state(connection, layer.name)
    if not unit or (fingerprint(layer, before), environment_digest()) != (
        state.fingerprint,
        state.environment,
    ):
        return None
    periods = dict(run(connection, "scenes_of_periods", layer=layer.name))
    old, new = ({listed_as(files): files for files in side} for side in (before, listing))
    changed = {periods.get(old[entry].name) for entry in old.keys() - new}
    for files in (new[entry] for entry in new.keys() - old):
        changed.add(
            period_of(files.acquired_at, unit) if files.acquired_at else periods.get(files.name)
        )
    return None if None in changed else set(filter(None, changed))


def _ingested(connection: Connection, layer: Layer) -> list[SceneFiles]:
    rows = run(connection, "scene_files", layer=layer.name)
    return [SceneFiles.from_json(row.name, row.files) for row in rows]


def _has_current_renderer(connection: Connection, layer: Layer) -> bool:
    settings = fetch_one(connection, "head_revision", layer=layer.name).settings
    return Recipe.from_settings(settings).has_current_renderer
