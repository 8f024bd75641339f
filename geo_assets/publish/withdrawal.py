"""Remove a period that has lost all its scenes from a target."""

from pathlib import Path

from geo_assets.core.files import remove_if_empty
from geo_assets.core.locations import is_s3, uri_of
from geo_assets.lineage.records import records_at
from geo_assets.publish import marker, tilejson
from geo_assets.publish.target import Target
from geo_assets.publish.writers import WriteRequest


def withdraw(request: WriteRequest) -> int:
    """Delete the files that this project wrote there, as `Writer.write` would for no tiles."""
    target, foreign = request.target, 0
    target.drop_shards()
    target.record_span(0, request.release)
    if target.archive:
        _delete_archive(target)
    else:
        for column in target.columns():
            files = list(target.files_in(column))
            ours = [name for tile, name, _ in files if target.is_ours(tile, name)]
            target.backend.delete(ours)
            foreign += len(files) - len(ours)
        target.backend.remove_drafts()
        found = marker.read_marker(target)
        if found and found.layer == target.layer.name:
            is_generated = tilejson.published_layout(target) is not None
            target.backend.delete([*[tilejson.FILE_NAME] * is_generated, marker.FILE_NAME])
    target.backend.flush()
    if not target.archive and not is_s3(target.location):
        remove_if_empty([Path(target.location)])
    target.record_span(request.release, request.release)
    return foreign


def _delete_archive(target: Target) -> None:
    digest = target.backend.digest(target.archive, trust_label=True)
    records = records_at(target.connection, uri_of(target.location))
    if digest and any(record.sha256 == digest.hex() for record in records):
        target.backend.delete([target.archive])
