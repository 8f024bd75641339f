"""A recipe's references as sources: its cutline, colour file, function and grid."""

from uuid import NAMESPACE_URL, UUID, uuid5

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.core.grid import Grid
from geo_assets.ledger.rows import FileMetadata
from geo_assets.project.references import Kind, Reference
from geo_assets.sources.cutline import load_cutline

_MEDIA_TYPES = {"colours": "text/plain", "function": "text/x-python", "grid": "application/json"}


def reference_facts(kind: Kind, file: Reference, grid: Grid) -> FileMetadata:
    uri = file.path.as_uri()
    if kind != "cutline":
        return FileMetadata(uri, file.sha256, _MEDIA_TYPES[kind], modified_at=file.modified_at)
    cutline = load_cutline(file, grid)
    # The journal keeps it for good, and a border may have a million corners.
    extent = polygons_of(cutline.extent.simplify(cutline.extent.length / 100_000))
    return FileMetadata(uri, file.sha256, cutline.media_type, extent, modified_at=file.modified_at)


def reference_id(facts: FileMetadata) -> UUID:
    return uuid5(NAMESPACE_URL, f"reference {facts.uri} {facts.sha256.hex()}")
