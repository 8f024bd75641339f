"""How current each layer is."""

from dataclasses import dataclass
from datetime import datetime

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.environment import environment_digest
from geo_assets.core.keys import Recipe
from geo_assets.ledger.datasets import products_of
from geo_assets.ledger.status import layer_state
from geo_assets.operations.connection import query_connection
from geo_assets.project import Layer, Project
from geo_assets.publish.completeness import why_incomplete
from geo_assets.sources.listing import fingerprint, list_scenes
from geo_assets.sql import Connection, fetch_one


@dataclass(frozen=True, slots=True)
class LayerStatus:
    revision: int | None
    release: int | None
    """The one that is served."""
    held: bool
    """Whether a rollback keeps later releases from being served."""
    pending: int
    """Blocks and overviews."""
    tiles: int
    watermark: datetime | None
    age_seconds: int | None
    fresh: bool
    """Whether there is a watermark, no older than the layer's `max_age`."""
    behind: str | None
    """Why a build has something to do, if it has."""


def status(project: Project, layer: str | None = None) -> dict[str, LayerStatus]:
    """The state of one layer, or of all."""
    layers = project.select(layer)
    with query_connection(project, current=True) as connection:
        return {one.name: status_of(connection, one) for one in layers}


def why_behind(connection: Connection, layer: Layer) -> str | None:
    """None if a build would do nothing. No scene is opened."""
    if reason := why_incomplete(connection, layer):
        return reason
    try:
        listing, resolved = list_scenes(layer, products_of(connection, layer)), layer.resolve()
        seen = fingerprint(resolved, listing)
    except SourceError as error:
        return error.first_sentence
    state = layer_state(connection, layer.name)
    if (seen, environment_digest()) == (state.fingerprint, state.environment):
        return None
    if seen != state.fingerprint and _has_current_renderer(connection, layer):
        return "its source or settings have changed"
    from geo_assets.engine.reproducibility import why_irreproducible  # It imports GDAL.
    from geo_assets.ledger.revisions import load_head

    difference = why_irreproducible(connection, resolved, load_head(connection, layer.name))
    return difference and f"a change of {difference} affects its tiles"


def _has_current_renderer(connection: Connection, layer: Layer) -> bool:
    settings = fetch_one(connection, "head_revision", layer=layer.name).settings
    return Recipe.from_settings(settings).has_current_renderer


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
