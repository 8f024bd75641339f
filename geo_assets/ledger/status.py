"""Read a layer's current state. No geometry is loaded, so the query is quick."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class LayerState:
    """A layer's newest revision, its releases and its watermark."""

    revision: int | None = None
    release: int | None = None
    """The number of the release that is served."""
    newest: int | None = None
    """The number of the newest release. It is served unless it is staged or the layer is held."""
    held: bool = False
    fingerprint: bytes | None = None
    environment: bytes | None = None
    delivered_at: datetime | None = None
    """The watermark that the newest revision earns. It is None for a period."""
    watermark: datetime | None = None
    tiles: int = 0
    """The number of tiles in the served release that are not empty."""
    pending: int = 0
    """The number of blocks and overviews that are not built yet, in all periods."""
    held_periods: Sequence[str] = ()
    """The periods that a rollback holds."""
    has_unreleased_period: bool = False
    served_watermark: datetime | None = None
    """The last watermark that the layer had while the served release was its newest."""
    cleared: int | None = None
    """The newest release that was approved or needed no approval."""
    own_staged: int | None = None
    """The newest release that awaits approval, not counting those of periods."""
    staged_periods: Sequence[str] = ()

    @property
    def staged(self) -> int | None:
        """The release that awaits approval. A layer's release stands for those of its periods."""
        return self.own_staged or (self.newest if self.staged_periods else None)

    @property
    def is_held(self) -> bool:
        """Whether a rollback holds the layer, or any of its periods."""
        return self.held or bool(self.held_periods)

    @property
    def awaits_release(self) -> bool:
        """Whether the newest revision is unreleased, or the watermark lags the last delivery."""
        if self.newest != self.revision or self.has_unreleased_period:
            return True
        return bool(
            self.delivered_at and (not self.watermark or self.watermark < self.delivered_at)
        )

    @property
    def required_releases(self) -> set[int]:
        """The releases that are kept whatever the retention settings say."""
        return {
            number
            for number in (self.release, self.newest, self.cleared, self.own_staged)
            if number
        }

    @property
    def age(self) -> timedelta | None:
        """The time since the watermark of the served release."""
        return datetime.now(UTC) - self.served_watermark if self.served_watermark else None

    def is_fresh(self, max_age: timedelta | None) -> bool:
        """Return whether the layer has a watermark, and serves one at most `max_age` old."""
        if max_age is None:
            return self.watermark is not None
        return (age := self.age) is not None and age <= max_age


def layer_state(connection: Connection, layer_name: str) -> LayerState:
    """Return the layer's state, which is empty if the layer has no revision."""
    row = run(connection, "layer_status", layer=layer_name).fetchone()
    return LayerState(**row._asdict()) if row else LayerState()


def recorded_layers(connection: Connection) -> list[str]:
    """Return every layer and period that has a revision, even if it has left the project."""
    return [row.name for row in run(connection, "recorded_layers")]
