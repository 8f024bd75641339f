"""Describe the files that a recipe names, such as a cutline, as sources in the lineage."""

from uuid import NAMESPACE_URL, UUID, uuid5

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.ledger.rows import FileMetadata
from geo_assets.project import ResolvedLayer
from geo_assets.project.references import Kind
from geo_assets.sources.cutline import load_cutline

_MEDIA_TYPES = {
    "balance": "application/toml",
    "colours": "text/plain",
    "function": "text/x-python",
    "grid": "application/json",
}


def reference_facts(layer: ResolvedLayer, kind: Kind) -> FileMetadata:
    """Return the metadata to record for one such file."""
    file = layer.references[kind]
    uri = file.path.as_uri()
    if kind in _MEDIA_TYPES:
        return FileMetadata(uri, file.sha256, _MEDIA_TYPES[kind], modified_at=file.modified_at)
    column = layer.settings.cutline_column if kind == "cutline" else None
    cutline = load_cutline(file, layer.recipe.load_grid(), column)
    # The extent is simplified, because the journal keeps it and it may have a million vertices.
    extent = polygons_of(cutline.extent.simplify(cutline.extent.length / 100_000))
    return FileMetadata(uri, file.sha256, cutline.media_type, extent, modified_at=file.modified_at)


def reference_id(facts: FileMetadata) -> UUID:
    """Return the id of the file's record, which depends on its URI and its content."""
    return uuid5(NAMESPACE_URL, f"reference {facts.uri} {facts.sha256.hex()}")
