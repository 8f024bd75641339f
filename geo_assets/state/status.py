"""Where a layer stands. This loads no geometry, so that asking is quick."""

from dataclasses import dataclass
from datetime import datetime

from geo_assets.sql import Connection, run


@dataclass(frozen=True, slots=True)
class Standing:
    revision: int | None = None
    release: int | None = None
    fingerprint: bytes | None = None
    delivered_at: datetime | None = None
    watermark: datetime | None = None
    tiles: int = 0
    """In the release, leaving out empty ones."""
    pending: int = 0
    """Blocks and overviews."""

    @property
    def awaits_watermark(self) -> bool:
        if self.delivered_at is None:
            return False
        return self.watermark is None or self.watermark < self.delivered_at


def standing_of(connection: Connection, layer: str) -> Standing:
    row = run(connection, "layer_status", layer=layer).fetchone()
    return Standing(**row._asdict()) if row else Standing()
