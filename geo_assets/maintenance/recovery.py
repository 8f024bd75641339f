"""Rebuild the database from the store.

The journal restores the append-only tables. The tables of current state are then derived from them.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from psycopg.types.json import Jsonb

from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.core.geometry.environment import environment_digest
from geo_assets.engine.kinds import load_kind, raster_kind
from geo_assets.engine.layout import choose_layout
from geo_assets.engine.reconcile import all_work, unfinished
from geo_assets.engine.reproducibility import why_irreproducible
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.entries import NewestVersion, insert_entries
from geo_assets.ledger.losses import record_losses
from geo_assets.ledger.pending import mark_pending
from geo_assets.ledger.revisions import Revision, load_head
from geo_assets.ledger.status import layer_state, recorded_layers
from geo_assets.maintenance.replay import replay
from geo_assets.project import Layer
from geo_assets.sources.listing import as_kind, fingerprint
from geo_assets.sql import Connection, query, run
from geo_assets.sql.addresses import address_of
from geo_assets.sql.locks import holding, holding_when_free, ingest_lock, objects_lock
from geo_assets.storage.store import Store

_ROWS_AT_ONCE = 20_000


def recover_database(connection: Connection, store: Store, layers: Mapping[str, Layer]) -> int:
    """Replay the store's journal, rebuild the current state, and mark lost tiles.

    The database is rebuilt in one transaction, so it is safe to kill this. A database that lacks
    nothing keeps its contents. Returns the number of records that were replayed.
    """
    with holding(connection, "recover"), ExitStack() as locks:
        for name in recorded_layers(connection):
            locks.enter_context(holding_when_free(connection, objects_lock(name)))
            locks.enter_context(holding(connection, ingest_lock(name)))
        with connection.transaction(), _postponing_spatial_index(connection):
            if replayed := replay(connection, store):
                # An old database does not know what has been published since its backup.
                run(connection, "drop_publications")
            # A layer comes after its periods, because their pending work counts as its own.
            for name in sorted(recorded_layers(connection), reverse=True):
                _restore_layer(connection, name, layers.get(name))
        for name in recorded_layers(connection):
            record_losses(connection, store, name)
    copy_journal(connection, store)
    return replayed


@contextmanager
def _postponing_spatial_index(connection: Connection) -> Iterator[None]:
    """Build the index of an empty ledger after filling it, which is several times as fast."""
    if index := run(connection, "spatial_index_to_postpone").fetchone():
        run(connection, "drop_spatial_index")
    yield
    if index:
        connection.execute(index.definition)


def _restore_layer(connection: Connection, layer_name: str, layer: Layer | None) -> None:
    """Rebuild a layer's current state. `layer` is None if it is no longer in the project file."""
    _restore_from_records(connection, layer_name)
    head = load_head(connection, layer_name)
    _restore_ledger(connection, head)
    _restore_work(connection, head)
    # The journal holds URLs without their signatures, so pending work needs a new listing. A layer
    # with pending work is left without a fingerprint, which makes the next build list its source.
    if layer and _matches_settings(head, layer) and not layer_state(connection, layer_name).pending:
        _restore_fingerprint(connection, head, layer)


def _restore_from_records(connection: Connection, layer_name: str) -> None:
    """Restore the layer's row, its watermark and its scenes' files from the journal's records.

    No append-only table holds the watermark, the time of delivery or the files.
    """
    files, watermark_record, delivered_at = dict[str, Any](), None, None
    for row in run(connection, "layer_records", layer=layer_name):
        record = json.loads(row.record)
        files |= record.get("files", {})
        watermark_record = record if "watermark" in record else watermark_record
        delivered_at = record.get("delivered_at") or record.get("watermark") or delivered_at
    run(connection, "restore_layer", layer=layer_name, delivered_at=delivered_at)
    if watermark_record:
        run(
            connection,
            "advance_watermark",
            layer=layer_name,
            watermark=watermark_record["watermark"],
            now=watermark_record["advanced_at"],
        )
    run(connection, "drop_replaced_scenes", layer=layer_name)
    names = [row.name for row in run(connection, "unlisted_scenes", layer=layer_name)]
    rows = [{"layer": layer_name, "name": name, "files": Jsonb(files[name])} for name in names]
    connection.cursor().executemany(query("put_scene"), rows)


def _restore_ledger(connection: Connection, head: Revision) -> None:
    """Refill the table `tile` from the newest version of each of the layer's tiles."""
    run(connection, "drop_ledger", layer=head.layer)
    if head.recipe.load_grid().is_web_mercator:  # The database computes those outlines itself.
        run(connection, "restore_mercator_ledger", layer=head.layer)
        return
    with connection.cursor("newest") as newest:
        newest.execute(query("newest_versions"), {"layer": head.layer})
        while rows := newest.fetchmany(_ROWS_AT_ONCE):
            pointers = [NewestVersion(address_of(row), row.built_at, row.empty) for row in rows]
            insert_entries(connection, head.layer, head.recipe.load_grid(), pointers)


def _restore_work(connection: Connection, head: Revision) -> None:
    """Refill the table `block`, and make pending whatever an unreleased revision still lacks."""
    layer_name = head.layer
    run(connection, "drop_pending", layer=layer_name)
    run(connection, "drop_blocks", layer=layer_name)
    planner = load_kind(head.recipe.kind).planner(connection, head)
    work = all_work(connection, layer_name, planner.work(), head.layout)
    revision = {"layer": layer_name, "revision": head.number, "checksum": None}
    blocks = [revision | tile._asdict() for tile in work if tile.z == head.layout.block_zoom]
    connection.cursor().executemany(query("mark_block_built"), blocks)
    if layer_state(connection, layer_name).newest != head.number:
        mark_pending(connection, layer_name, unfinished(connection, head, planner, work))


def _restore_fingerprint(connection: Connection, head: Revision, layer: Layer) -> None:
    """Record the digests by which `status` and `build` see that a layer needs no work.

    The journal does not hold the environment, which is a digest of the library versions and datum
    grids under which the revision is known to be current. This machine's environment is recorded
    only if it would render the same bytes. Otherwise the column stays null, so that `status`
    measures the libraries itself and reports the difference.
    """
    resolved = layer.resolve()
    try:
        is_reproducible = why_irreproducible(connection, resolved, head) is None
    except (ProjectError, SourceError):  # A file that the recipe names cannot be read here.
        is_reproducible = False
    run(
        connection,
        "set_fingerprint",
        layer=layer.name,
        fingerprint=fingerprint(resolved, (scene.files for scene in head.scenes)),
        environment=environment_digest() if is_reproducible else None,
    )


def _matches_settings(head: Revision, layer: Layer) -> bool:
    """Return whether the project file still asks for the revision's recipe and layout."""
    try:
        resolved = as_kind(layer.resolve(), head.recipe.kind)
        layout = choose_layout(resolved, [scene.facts for scene in head.scenes])
        recorded = head.recipe.without_libraries(), head.layout, head.scene_references
        if (resolved.recipe, layout, resolved.scene_references) != recorded:
            return False
        return not head.scene_references or raster_kind().treats_alike(resolved, head)
    except (ProjectError, SourceError):
        return False
