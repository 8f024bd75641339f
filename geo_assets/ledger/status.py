"""Where a layer stands. This loads no geometry, so that asking is quick."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class LayerState:
    revision: int | None = None
    release: int | None = None
    """The one that is served."""
    newest: int | None = None
    """The last release, which is the served one unless a rollback holds another."""
    held: bool = False
    fingerprint: bytes | None = None
    environment: bytes | None = None
    delivered_at: datetime | None = None
    watermark: datetime | None = None
    tiles: int = 0
    """In the served release, leaving out empty ones."""
    pending: int = 0
    """Blocks and overviews."""

    @property
    def awaits_release(self) -> bool:
        """Or, after an identical redelivery, only its watermark."""
        if self.delivered_at is None:
            return False
        return (
            self.newest != self.revision or not self.watermark or self.watermark < self.delivered_at
        )

    @property
    def required_releases(self) -> set[int]:
        """The releases that no retention setting lets go."""
        return {number for number in (self.release, self.newest) if number}

    @property
    def age(self) -> timedelta | None:
        return datetime.now(UTC) - self.watermark if self.watermark else None

    def is_fresh(self, max_age: timedelta | None) -> bool:
        return (age := self.age) is not None and (max_age is None or age <= max_age)


def layer_state(connection: Connection, layer: str) -> LayerState:
    row = run(connection, "layer_status", layer=layer).fetchone()
    return LayerState(**row._asdict()) if row else LayerState()


def recorded_layers(connection: Connection) -> list[str]:
    """Every layer that has a revision, whether or not the project still has it."""
    return [row.name for row in run(connection, "recorded_layers")]
