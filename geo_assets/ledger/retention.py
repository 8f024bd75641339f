"""Track which of a layer's releases are kept, so that the layer can be rolled back to them."""

from collections.abc import Collection
from datetime import UTC, datetime

from geo_assets.core.errors import StoreError
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.status import layer_state
from geo_assets.sql import Connection, run


def kept_releases(connection: Connection, layer_name: str) -> list[int]:
    """Return the kept releases, oldest first. The required ones are always among them."""
    always = layer_state(connection, layer_name).required_releases
    rows = run(connection, "releases_of_layer", layer=layer_name)
    return [row.number for row in rows if not row.expired or row.number in always]


def refuse_expired(connection: Connection, layer_name: str, release: int) -> None:
    """Raise StoreError if the release is no longer kept."""
    if release not in kept_releases(connection, layer_name):
        raise StoreError(
            f"Release {release} of {layer_name} has expired. Nothing was changed.\n"
            f"Choose one that `geo-assets history {layer_name}` shows as kept."
        )


def expire(connection: Connection, layer_name: str, releases: Collection[int]) -> list[int]:
    """Record that the releases are no longer kept, and return those that had not expired before."""
    with connection.transaction():
        journal.lock(connection)
        known = run(connection, "releases_of_layer", layer=layer_name)
        new = [row.number for row in known if row.number in releases and not row.expired]
        now = datetime.now(UTC)
        rows: list[Row] = [
            {"layer": layer_name, "release": number, "expired_at": now} for number in new
        ]
        if rows:
            journal.append(connection, "expiry", layer_name, {"expiry": rows})
    return new
