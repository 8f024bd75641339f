"""The IO manager of a user's own assets."""

import json
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import dagster as dg

from geo_assets.core.errors import LineageError
from geo_assets.core.locations import S3Access
from geo_assets.engine.descriptions import given_as
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.datasets import WHOLE, entries_of
from geo_assets.ledger.rows import Author
from geo_assets.lineage.derivation import Given, Method
from geo_assets.lineage.models import Source
from geo_assets.lineage.records import load_records
from geo_assets.orchestration.io_managers.datasets.commit import Slot, label_of
from geo_assets.orchestration.io_managers.datasets.stored import StoredDataset
from geo_assets.orchestration.io_managers.datasets.upstream import Holdings, Upstream, upstream_of
from geo_assets.orchestration.io_managers.datasets.values import Derivation
from geo_assets.sql.database import Database
from geo_assets.sql.locks import DATASETS_LOCK, sharing
from geo_assets.storage.store import Store

_UNVERSIONED = "unversioned"


class DatasetIOManager(dg.IOManager):
    """Stores a raster or a file under its work key, and records it with its upstream assets."""

    def __init__(self, database: Database, store: Store, access: S3Access) -> None:
        self._database, self._store, self._access = database, store, access
        self._loaded = WeakKeyDictionary[Any, dict[str, Holdings]]()

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        asset, partition = _address(context)
        with self._database.connect() as connection, sharing(connection, DATASETS_LOCK):
            journal.check_store(connection, self._store)
            upstream = upstream_of(context, connection, self._loaded.get(context.step_context, {}))
            author = Author(context.run_id)
            slot = Slot(
                asset, partition, connection, self._store, self._access, author, upstream.holdings
            )
            before, skipped = slot.entry(), False
            if obj is None:
                slot.withdraw()
            elif isinstance(obj, Source):
                slot.refer_to(obj)
            else:
                skipped = self._derive(context, slot, upstream, obj)
            copy_journal(connection, self._store)
            context.add_output_metadata({"skipped": skipped, **_metadata(slot, before)})

    def load_input(
        self, context: dg.InputContext
    ) -> StoredDataset | dict[str, StoredDataset] | None:
        """A dict for several partitions, or if the argument is annotated as one."""
        asset = context.asset_key.to_user_string()
        partitions = list(context.asset_partition_keys) if context.has_asset_partitions else [WHOLE]
        with self._database.connect() as connection:
            entries = entries_of(connection, asset, partitions)
            records = load_records(connection, filter(None, (one.id for one in entries.values())))
        if missing := [partition for partition in partitions if partition not in entries]:
            raise LineageError(
                f"{label_of(asset, missing[0])} has not been materialized.\nMaterialize it first."
            )
        if step := getattr(context, "_step_context", None):  # None outside a run.
            self._loaded.setdefault(step, {})[asset] = {p: entries[p].id for p in partitions}
        found = {
            partition: StoredDataset(
                record.id,
                label_of(asset, partition),
                record.uri,
                record.sha256,
                record.media_type,
                record.bounds,
                record.acquired_at,
                entries[partition].object,
                self._store,
                self._access,
            )
            for partition in partitions
            if (id_ := entries[partition].id) and (record := records[id_])
        }
        return found if _wants_several(context) else found.get(partitions[0])

    def _derive(self, context: dg.OutputContext, slot: Slot, upstream: Upstream, obj: Any) -> bool:
        """Returns whether the work was skipped."""
        derivation = obj if isinstance(obj, Derivation) else Derivation(obj)
        version = context.asset_spec.code_version
        method = Method(slot.asset, version or _UNVERSIONED, derivation.parameters)
        given = self._given(derivation, upstream)
        # The config is in the key, but not in the record, since it may hold secrets.
        settings = [context.step_context.op_config, derivation.acquired_at, derivation.suffix]
        settings += [derivation.extent, derivation.crs]
        key = slot.work_key(method, json.dumps(settings, sort_keys=True, default=str), given)
        value: object = derivation.value
        if callable(value):
            if not version:
                context.log.warning(f"{slot.asset} has no code_version, so it is never skipped.")
            elif upstream.opaque:
                context.log.warning(
                    f"{upstream.opaque[0]} has no materialization or observation to say whether "
                    f"it has changed, so {slot.asset} is not skipped."
                )
            elif slot.reuse(key):
                return True
            value = value()
        if value is None:
            slot.withdraw()
        else:
            slot.store_value(value, derivation, method, given, key)
        return False

    def _given(self, derivation: Derivation, upstream: Upstream) -> list[Given]:
        named = given_as(derivation.inputs, derivation.references, self._access)
        ids = {one for one, _ in named if isinstance(one, UUID)}
        rest = (one for one in upstream.inputs if not (isinstance(one, UUID) and one in ids))
        return [*((one, "primary") for one in rest), *named]


def _address(context: dg.OutputContext) -> tuple[str, str]:
    if not context.has_asset_key:
        raise LineageError("The dataset IO manager stores assets, not ops.\nUse @asset.")
    asset = context.asset_key.to_user_string()
    partitions = context.asset_partition_keys if context.has_asset_partitions else [WHOLE]
    if len(partitions) != 1:
        raise LineageError(
            f"{asset} returned one value for {len(partitions)} partitions.\n"
            "Remove its backfill_policy, so that each has a run of its own."
        )
    return asset, str(partitions[0])


def _wants_several(context: dg.InputContext) -> bool:
    annotation = context.dagster_type.typing_type
    is_dict = getattr(annotation, "__origin__", annotation) is dict
    return is_dict or (context.has_asset_partitions and len(context.asset_partition_keys) != 1)


def _metadata(slot: Slot, before: object) -> dict[str, Any]:
    entry = slot.entry()
    metadata: dict[str, Any] = {"changed": entry != before}
    if entry and entry.id:
        record = load_records(slot.connection, [entry.id])[entry.id]
        metadata |= {"uri": record.uri, "sha256": record.sha256, "record": str(record.id)}
    if entry and entry.work_key:
        metadata["work_key"] = entry.work_key.hex()
    return metadata
