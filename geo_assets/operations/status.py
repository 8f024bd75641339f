"""The `status` operation, which reports whether each layer is up to date."""

from dataclasses import dataclass
from datetime import datetime

from geo_assets.core.errors import SourceError
from geo_assets.engine.polling import why_source_differs
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.status import layer_state
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.publish.completeness import why_incomplete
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
    """The age of the watermark."""
    fresh: bool
    """Whether the layer has a watermark that is no older than its `max_age`."""
    behind: str | None
    """The reason why a build has work to do, or None if the layer is up to date."""


def status(project: Project, layer: str | None = None) -> dict[str, LayerStatus]:
    """Report whether layers are up to date. This lists their sources, but opens no scene.

    Args:
        project: The project, from `load_project`.
        layer: The name of the only layer to report. By default, all are reported.

    Returns:
        The state of each layer, by its name.

    Raises:
        GeoAssetsError: If the project has no such layer, or the database cannot be used.
    """
    layers = project.select(layer)
    with query_connection(project, current=True) as connection:
        return {selected.name: status_of(connection, selected) for selected in layers}


def why_behind(connection: Connection, layer: Layer) -> str | None:
    """Return why a build has work to do, or None if it has none. This opens no scene."""
    if reason := why_incomplete(connection, layer):
        return reason
    try:
        listing, resolved = list_scenes(layer, products_of(connection, layer)), layer.resolve()
    except SourceError as error:
        return error.first_sentence
    return why_source_differs(connection, resolved, listing)


def status_of(connection: Connection, layer: Layer) -> LayerStatus:
    state = layer_state(connection, layer.name)
    return LayerStatus(
        revision=state.revision,
        release=state.release,
        held=state.held,
        pending=state.pending,
        tiles=state.tiles,
        watermark=state.watermark,
        age_seconds=None if (age := state.age) is None else int(age.total_seconds()),
        fresh=state.is_fresh(layer.settings.max_age),
        behind=why_behind(connection, layer),
    )
