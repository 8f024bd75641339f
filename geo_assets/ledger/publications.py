"""Record which release was last written to each publish target."""

from typing import NamedTuple

from geo_assets.sql import Connection, run


class Publication(NamedTuple):
    """What the database knows about the contents of one target.

    The target's tiles are from releases `low` to `high`, where 0 stands for no release. The other
    fields are None until a publish has finished.
    """

    low: int
    high: int
    wording: bytes | None = None
    """The digest of the settings that appear in the target's metadata."""
    size: int | None = None
    """The size of an archive in bytes."""
    sha256: bytes | None = None
    """The digest of the archive, or of a tree's marker. Schema version 1 did not record it."""
    signature: str | None = None
    """A local archive's inode and times, which show that it is unchanged without reading it."""


def find_publication(connection: Connection, layer_name: str, location: str) -> Publication | None:
    """Return what was last written to a location, or None if it was not written by this layer."""
    row = run(connection, "publication", layer=layer_name, target=location).fetchone()
    return Publication._make(row) if row else None


def record_publication(
    connection: Connection, layer_name: str, location: str, publication: Publication
) -> None:
    """Replace the record of what a location holds."""
    run(
        connection, "record_publication", layer=layer_name, target=location, **publication._asdict()
    )


def layer_published_at(connection: Connection, location: str) -> str | None:
    """Return the name of the layer that was last written to a location, if any was."""
    row = run(connection, "layer_at_target", target=location).fetchone()
    return row.layer if row else None
