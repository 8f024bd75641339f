"""How current each layer is."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from geo_assets.delivery.folder import published_release
from geo_assets.errors import SourceError
from geo_assets.project import Layer, Project
from geo_assets.resources.database import Database
from geo_assets.sources.listing import fingerprint, list_scenes
from geo_assets.sql import Connection
from geo_assets.state.status import standing_of


@dataclass(frozen=True, slots=True)
class LayerStatus:
    revision: int | None
    release: int | None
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
    with Database.of(project).connect() as connection:
        return {one.name: _status_of(connection, one) for one in layers}


def why_behind(connection: Connection, layer: Layer) -> str | None:
    """None if a build would do nothing. No scene is opened."""
    return next(_reasons(connection, layer), None)


def _reasons(connection: Connection, layer: Layer) -> Iterator[str]:
    standing = standing_of(connection, layer.name)
    if standing.revision is None:
        yield "it has never been built"
    if standing.pending:
        yield "work is pending"
    if standing.release != standing.revision or standing.awaits_watermark:
        yield f"revision {standing.revision} awaits its release"
    try:
        if standing.fingerprint != fingerprint(layer, list_scenes(layer)):
            yield "its source or settings have changed"
    except SourceError as error:
        yield str(error).partition(". ")[0]
    for target in layer.targets:
        if published_release(connection, layer.name, target) != standing.release:
            yield f"{target} lacks release {standing.release}"


def _status_of(connection: Connection, layer: Layer) -> LayerStatus:
    standing, limit = standing_of(connection, layer.name), layer.settings.max_age
    age = datetime.now(UTC) - standing.watermark if standing.watermark else None
    return LayerStatus(
        revision=standing.revision,
        release=standing.release,
        pending=standing.pending,
        tiles=standing.tiles,
        watermark=standing.watermark,
        age_seconds=None if age is None else int(age.total_seconds()),
        fresh=age is not None and (limit is None or age <= limit),
        behind=why_behind(connection, layer),
    )
