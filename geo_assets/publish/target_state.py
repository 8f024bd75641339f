"""Work out which release a target holds, without listing it."""

from dataclasses import dataclass
from typing import Literal

from geo_assets.core.grid import Tile
from geo_assets.core.keys import sha256
from geo_assets.core.locations import uri_of
from geo_assets.ledger import journal
from geo_assets.ledger.publications import Publication
from geo_assets.publish.marker import Marker, project_folder_hash, read_marker
from geo_assets.publish.target import Target, file_name
from geo_assets.sql import run
from geo_assets.sql.addresses import address_of, as_columns

Origin = Literal["this history", "no marker", "another history", "another project"]
"""Who wrote to a target last.

"another history" means a copy of this project, this project before a backup was restored, or an
earlier project in the same folder. "no marker" means that the database says that it was this
project, and the target does not confirm it.
"""


@dataclass(frozen=True, slots=True)
class TargetState:
    """What a target holds. Its tiles are from releases `low` to `high`, where 0 stands for none."""

    low: int = 0
    high: int = 0
    is_finished: bool = False
    """Whether the last publish finished, with the settings that the project file has now."""
    is_recorded: bool = False
    """Whether the database has the digest of the marker or archive that is there now."""
    origin: Origin = "this history"
    marker: Marker | None = None

    def is_at(self, release: int) -> bool:
        """Return whether the target holds exactly this release, with up-to-date metadata."""
        return self.is_finished and self.low == self.high == release

    @property
    def has_unknown_tiles(self) -> bool:
        """Whether the target may hold tiles that are not in this project's ledger."""
        return self.origin in ("another history", "another project")


def target_state(target: Target) -> TargetState:
    """Compare the target with the database. Raises OSError or StoreError if it is unreadable."""
    row = target.publication()
    if row and row.low and row.low == row.high and target.is_withdrawn(row.low):
        return TargetState(row.low, row.high, is_finished=True, is_recorded=True)
    if target.archive:
        return _archive_state(target, row)
    if marker := read_marker(target):
        return _marked_state(target, row, marker)
    return _unmarked_state(target, row)


def _archive_state(target: Target, row: Publication | None) -> TargetState:
    """Identify an archive by its digest. A local file is hashed only if its signature changed."""
    if not row or not row.low or target.backend.size(target.archive) != row.size:
        return TargetState()
    signature = target.archive_signature()
    if signature is None or signature != row.signature:
        expected = row.sha256 or _digest_in_lineage(target)
        if target.backend.digest(target.archive, trust_label=True) != expected:
            return TargetState()
    is_recorded = row.sha256 is not None and signature == row.signature
    return TargetState(row.low, row.high, row.wording == target.settings_digest, is_recorded)


def _digest_in_lineage(target: Target) -> bytes | None:
    """Return an archive's digest from the lineage, because schema version 1 kept it only there."""
    row = run(target.connection, "newest_digest_at", uri=uri_of(target.location)).fetchone()
    return row.sha256 if row else None


def _marked_state(target: Target, row: Publication | None, marker: Marker) -> TargetState:
    """Combine what the marker says with the database and with a few sample tiles."""
    if (origin := _origin(target, marker)) != "this history":
        return TargetState(origin=origin, marker=marker)
    if marker.layer != target.layer.name:
        return TargetState(marker=marker)
    low, high = marker.oldest_release, marker.release
    is_finished = marker.settings == target.settings_digest.hex()
    if row:  # An old backup of the target may have been copied over the newer tiles.
        low, high = min(low, row.low), max(high, row.high)
        is_finished &= row.wording == target.settings_digest
    is_recorded = row is not None and row.sha256 == sha256(marker.to_bytes())
    # Sampling the tiles of every period would make each check of a long series slow.
    is_trusted = is_recorded and target.layer.parent is not None
    if low and not is_trusted and (mismatches := _mismatched_samples(target, low, high)):
        if None in mismatches.values():
            return TargetState(marker=marker)
        # A tile with bytes that we never made was altered on purpose, as by an optimiser.
        if any(target.has_made(tile, digest) for tile, digest in mismatches.items()):
            return TargetState(0, high, marker=marker)
    return TargetState(low, high, is_finished, is_recorded, marker=marker)


def _unmarked_state(target: Target, row: Publication | None) -> TargetState:
    """Return the state of a tree that has no marker, from the database and a few sample tiles."""
    if not row or not row.low:
        return TargetState(0, row.high if row else 0)
    if target.backend.is_empty():
        return TargetState()
    is_finished = (
        row.sha256 is None  # It was published before targets had markers.
        and row.wording == target.settings_digest
        and not _mismatched_samples(target, row.low, row.high)
    )
    return TargetState(row.low, row.high, is_finished, origin="no marker")


def _origin(target: Target, marker: Marker) -> Origin:
    """Work out who wrote a marker, by comparing it with the journal."""
    if marker.project != journal.project_id(target.connection):
        is_predecessor = marker.project_folder == project_folder_hash(target)
        return "another history" if is_predecessor else "another project"
    head = journal.head_at_release(target.connection, marker.layer, marker.release)
    is_known = head is not None and head == marker.audit_head and not marker.has_unknown_tiles
    return "this history" if is_known else "another history"


def _mismatched_samples(target: Target, low: int, high: int) -> dict[Tile, bytes | None]:
    """Return the digests of the sample tiles that differ from the release's, None if missing.

    The samples are one tile at each zoom, and one of those that changed last.
    """
    connection, format_ = target.connection, target.format(low)
    where = {"layer": target.layer.name, "low": low, "high": high}
    tiles = {*map(address_of, run(connection, "sample_tiles", **where))}
    if low == high:
        tiles.update(map(address_of, run(connection, "last_changed_tile", **where)))
    mismatches = {}
    in_release = {"layer": target.layer.name, "release": low, **as_columns(tiles)}
    for row in run(connection, "versions_in_release", **in_release).fetchall():
        tile = address_of(row)
        digest = target.backend.digest(file_name(tile, format_), trust_label=True)
        if row.sha256 and digest != row.sha256 and (digest is None or low == high):
            mismatches[tile] = digest
    return mismatches
