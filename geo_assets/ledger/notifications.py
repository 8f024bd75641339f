"""Track the changes of the served release that the command `on_publish` has been told of.

The record is in the journal, so the command still runs after a crash or the loss of the database.
"""

from datetime import datetime
from typing import NamedTuple

from geo_assets.ledger import journal
from geo_assets.project import Layer
from geo_assets.sql import Connection, run


class Move(NamedTuple):
    """A change of the served release."""

    since: datetime
    release: int
    previous: int | None


def unnotified_moves(connection: Connection, layer: Layer) -> list[Move]:
    """Return the moves that the layer's command has yet to be told of, oldest first."""
    if not layer.settings.on_publish:
        return []
    return [Move._make(row) for row in run(connection, "unnotified_moves", layer=layer.name)]


def record_notification(connection: Connection, layer: Layer, move: Move) -> None:
    """Record that the command has been told of a move, and of all those before it."""
    with connection.transaction():
        rows = {"notification": [{"layer": layer.name, "since": move.since}]}
        journal.append(connection, "notification", layer.name, rows)
