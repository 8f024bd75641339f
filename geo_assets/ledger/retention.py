"""Which of a layer's releases are kept, so that one can return to them."""

from collections.abc import Collection
from datetime import UTC, datetime

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.status import layer_state
from geo_assets.sql import Connection, run


def kept_releases(connection: Connection, layer: str) -> list[int]:
    """The oldest first. The served one and the newest are kept even if they have expired."""
    always = layer_state(connection, layer).required_releases
    rows = run(connection, "releases_of_layer", layer=layer)
    return [row.number for row in rows if not row.expired or row.number in always]


def refuse_expired(connection: Connection, layer: str, release: int) -> None:
    if release not in kept_releases(connection, layer):
        raise StoreError(
            f"Release {release} of {layer} has expired. Nothing was changed.\n"
            f"Choose one that `geo-assets history {layer}` shows as kept."
        )


def expire(connection: Connection, layer: str, releases: Collection[int]) -> list[int]:
    """Record that their objects are no longer kept. Returns those that had not expired before."""
    with connection.transaction():
        journal.lock(connection)
        known = run(connection, "releases_of_layer", layer=layer)
        new = [row.number for row in known if row.number in releases and not row.expired]
        now = datetime.now(UTC)
        rows: list[Row] = [{"layer": layer, "release": one, "expired_at": now} for one in new]
        if rows:
            journal.append(connection, "expiry", layer, {"expiry": rows})
    return new
