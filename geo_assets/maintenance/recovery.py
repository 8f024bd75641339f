"""Rebuilding the database from the store."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from psycopg.types.json import Jsonb

from geo_assets.core.errors import ProjectError, SourceError
from geo_assets.engine.kinds import load_kind
from geo_assets.engine.layout import choose_layout
from geo_assets.engine.reconcile import all_work, unfinished
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.entries import Pointer, point_ledger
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


def recover_database(connection: Connection, store: Store, layers: Mapping[str, Layer]) -> int:
    """Replay the journal, and work out the current state again. Returns the records replayed.

    It is one transaction, so it may be killed. A whole database comes out as it was.
    """
    with holding(connection, "recover"), ExitStack() as locks:
        for name in recorded_layers(connection):
            locks.enter_context(holding_when_free(connection, objects_lock(name)))
            locks.enter_context(holding(connection, ingest_lock(name)))
        with connection.transaction():
            if replayed := replay(connection, store):
                run(connection, "drop_publications")  # The folders have moved on without them.
            for name in recorded_layers(connection):
                _restore_layer(connection, name, layers.get(name))
        for name in recorded_layers(connection):
            record_losses(connection, store, name)
    copy_journal(connection, store)
    return replayed


def _restore_layer(connection: Connection, name: str, layer: Layer | None) -> None:
    _restore_from_records(connection, name)
    head = load_head(connection, name)
    _restore_ledger(connection, head)
    _restore_work(connection, head)
    # Pending work waits for a new listing, since the journal has no signatures for URLs.
    if layer and _is_set_up_as(head, layer) and not layer_state(connection, name).pending:
        listing = (scene.files for scene in head.scenes)
        run(
            connection,
            "set_fingerprint",
            layer=name,
            fingerprint=fingerprint(layer.resolve(), listing),
        )


def _restore_from_records(connection: Connection, layer: str) -> None:
    """The head, the watermark and the scenes' files, which no append-only table holds."""
    files, marked, delivered_at = dict[str, Any](), None, None
    for row in run(connection, "layer_records", layer=layer):
        record = json.loads(row.record)
        files |= record.get("files", {})
        marked = record if "watermark" in record else marked
        delivered_at = record.get("delivered_at") or record.get("watermark") or delivered_at
    run(connection, "restore_layer", layer=layer, delivered_at=delivered_at)
    if marked:
        moved = {"watermark": marked["watermark"], "now": marked["advanced_at"]}
        run(connection, "advance_watermark", layer=layer, **moved)
    run(connection, "drop_replaced_scenes", layer=layer)
    names = [row.name for row in run(connection, "unlisted_scenes", layer=layer)]
    rows = [{"layer": layer, "name": name, "files": Jsonb(files[name])} for name in names]
    connection.cursor().executemany(query("put_scene"), rows)


def _restore_ledger(connection: Connection, head: Revision) -> None:
    run(connection, "drop_ledger", layer=head.layer)
    with connection.cursor("newest") as newest:
        newest.execute(query("newest_versions"), {"layer": head.layer})
        while rows := newest.fetchmany(20_000):
            pointers = [Pointer(address_of(row), row.built_at, row.empty) for row in rows]
            point_ledger(connection, head.layer, head.recipe.load_grid(), pointers)


def _restore_work(connection: Connection, head: Revision) -> None:
    layer, where = head.layer, {"layer": head.layer, "revision": head.number}
    run(connection, "drop_pending", layer=layer)
    run(connection, "drop_blocks", layer=layer)
    planner = load_kind(head.recipe.kind).planner(connection, head)
    work = all_work(connection, layer, planner, head.layout)
    blocks = [where | tile._asdict() for tile in work if tile.z == head.layout.block_zoom]
    connection.cursor().executemany(query("mark_block_built"), blocks)
    if layer_state(connection, layer).newest != head.number:
        mark_pending(connection, layer, unfinished(connection, head, planner, work))


def _is_set_up_as(head: Revision, layer: Layer) -> bool:
    """Whether the project file still asks for the head's recipe and layout."""
    try:
        resolved = as_kind(layer.resolve(), head.recipe.kind)
        layout = choose_layout(resolved, [scene.facts for scene in head.scenes])
        return (resolved.recipe, layout) == (head.recipe.without_libraries(), head.layout)
    except (ProjectError, SourceError):
        return False
