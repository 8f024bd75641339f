"""The interface that every kind of output implements."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol, cast

from geo_assets.core.outputs import ARCHIVE_WRITERS, archive_suffix
from geo_assets.ledger.rows import Author
from geo_assets.publish.target import Target
from geo_assets.publish.target_state import TargetState
from geo_assets.storage.store import Store

if TYPE_CHECKING:
    from geo_assets.publish.archives.area import Area

_TREE_WRITER = "geo_assets.publish.tree:WRITER"


@dataclass(frozen=True, slots=True)
class WriteRequest:
    """A request to make one target hold one release."""

    target: Target
    store: Store
    release: int
    state: TargetState
    """What the target holds before the write."""
    author: Author
    area: "Area | None" = None
    """The box and the CRS of an export to a GeoTIFF."""


class Writer(Protocol):
    """Writes releases in one output format."""

    def write(self, request: WriteRequest) -> int:
        """Make the target hold the release, and record that it does.

        The call is safe to repeat after a crash.

        Returns:
            The number of tiles in the target that this project did not make, and left in place.

        Raises:
            OSError: If a local file cannot be written.
            StoreError: If a bucket cannot be written, or a stored tile is missing or damaged.
        """


def writer_for(target: Target) -> Writer:
    """Import and return the writer for a target, which its suffix selects."""
    suffix = archive_suffix(target.archive)
    return cast(Writer, resolve_name(ARCHIVE_WRITERS[suffix] if suffix else _TREE_WRITER))
