"""Define the IO manager that users give to their own assets, as `dataset_io_manager`."""

import json
from collections.abc import Mapping
from typing import Any
from uuid import UUID
from weakref import WeakKeyDictionary

import dagster as dg

from geo_assets.core.errors import LineageError
from geo_assets.core.locations import S3Access
from geo_assets.engine.descriptions import given_as
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.datasets import WHOLE, DatasetEntry, entries_of
from geo_assets.ledger.rows import Author
from geo_assets.lineage.derivation import Given, Method
from geo_assets.lineage.models import Source
from geo_assets.lineage.records import load_records
from geo_assets.orchestration.assets.specs import LayerAsset
from geo_assets.orchestration.dagster_internals.steps import step_config, step_identity
from geo_assets.orchestration.io_managers.datasets.commit import PartitionWriter, partition_label
from geo_assets.orchestration.io_managers.datasets.stored import StoredDataset
from geo_assets.orchestration.io_managers.datasets.upstream import RecordIds, Upstream, upstream_of
from geo_assets.orchestration.io_managers.datasets.values import Derivation
from geo_assets.sql.database import Database
from geo_assets.sql.locks import DATASETS_LOCK, sharing
from geo_assets.storage.store import Store

_UNVERSIONED = "unversioned"
"""The version that is recorded for an asset without a `code_version`."""


class DatasetIOManager(dg.IOManager):
    """Stores a raster or a file under its work key, and records it with its upstream assets."""

    def __init__(
        self,
        database: Database,
        store: Store,
        access: S3Access,
        layer_assets: Mapping[dg.AssetKey, LayerAsset],
    ) -> None:
        self._database, self._store, self._access = database, store, access
        self._layer_assets = layer_assets
        # This remembers the records that each step loaded, which may be replaced while it runs.
        self._loaded_by_step = WeakKeyDictionary[Any, dict[str, RecordIds]]()

    def handle_output(self, context: dg.OutputContext, obj: object) -> None:
        """Store and record what an asset returned. None withdraws the partition."""
        asset, partition = _asset_and_partition(context)
        with self._database.connect() as connection, sharing(connection, DATASETS_LOCK):
            journal.check_store(connection, self._store)
            loaded = self._loaded_by_step.get(step_identity(context), {})
            upstream = upstream_of(context, connection, loaded, self._layer_assets)
            author = Author(context.run_id)
            writer = PartitionWriter(
                asset, partition, connection, self._store, self._access, author, upstream.record_ids
            )
            entry_before, skipped = writer.entry(), False
            if obj is None:
                writer.withdraw()
            elif isinstance(obj, Source):
                writer.refer_to(obj)
            else:
                skipped = self._store_or_reuse(context, writer, upstream, obj)
            copy_journal(connection, self._store)
            context.add_output_metadata({"skipped": skipped, **_metadata(writer, entry_before)})

    def load_input(
        self, context: dg.InputContext
    ) -> StoredDataset | dict[str, StoredDataset] | None:
        """Return the upstream partition, or None if it was withdrawn. Its bytes are not read yet.

        If there are several partitions, or the argument is annotated as a dict, return a dict by
        partition key that leaves out the withdrawn ones.

        Raises:
            LineageError: If a partition has never been materialized.
        """
        asset = context.asset_key.to_user_string()
        partitions = list(context.asset_partition_keys) if context.has_asset_partitions else [WHOLE]
        with self._database.connect() as connection:
            entries = entries_of(connection, asset, partitions)
            records = load_records(connection, (entry.id for entry in entries.values() if entry.id))
        if missing := [partition for partition in partitions if partition not in entries]:
            raise LineageError(
                f"{partition_label(asset, missing[0])} has not been materialized.\n"
                "Materialize it before the assets that depend on it."
            )
        if step := step_identity(context):
            record_ids = {partition: entries[partition].id for partition in partitions}
            self._loaded_by_step.setdefault(step, {})[asset] = record_ids
        datasets = {
            partition: StoredDataset(
                record.id,
                partition_label(asset, partition),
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
        return datasets if _expects_dict(context) else datasets.get(partitions[0])

    def _store_or_reuse(
        self, context: dg.OutputContext, writer: PartitionWriter, upstream: Upstream, obj: Any
    ) -> bool:
        """Store an asset's value, and return whether an earlier result was reused instead."""
        derivation = obj if isinstance(obj, Derivation) else Derivation(obj)
        version = context.asset_spec.code_version
        method = Method(writer.asset, version or _UNVERSIONED, derivation.parameters)
        inputs = self._inputs(derivation, upstream)
        # The run config enters the work key but is not recorded, because it may hold secrets.
        settings = [step_config(context), derivation.acquired_at, derivation.suffix]
        settings += [derivation.extent, derivation.crs]
        key = writer.work_key(method, json.dumps(settings, sort_keys=True, default=str), inputs)
        value: object = derivation.value
        if callable(value):
            if not version:
                context.log.warning(f"{writer.asset} has no code_version, so it is never skipped.")
            elif upstream.unversioned:
                context.log.warning(
                    f"{upstream.unversioned[0]} has no materialization or observation to say "
                    f"whether it has changed, so {writer.asset} is not skipped."
                )
            elif writer.reuse(key):
                return True
            value = value()
        if value is None:
            writer.withdraw()
        else:
            writer.store_value(value, derivation, method, inputs, key)
        return False

    def _inputs(self, derivation: Derivation, upstream: Upstream) -> list[Given]:
        """List the upstream assets as primary inputs, followed by those that the derivation names.

        An upstream asset that the derivation names appears once, with the role that it has there.
        """
        named = given_as(derivation.inputs, derivation.references, self._access)
        named_ids = {input_ for input_, _ in named if isinstance(input_, UUID)}
        implicit: list[Given] = [
            (input_, "primary")
            for input_ in upstream.inputs
            if not (isinstance(input_, UUID) and input_ in named_ids)
        ]
        return [*implicit, *named]


def _asset_and_partition(context: dg.OutputContext) -> tuple[str, str]:
    """Return the output's asset key and partition key. Raise LineageError if it has several."""
    if not context.has_asset_key:
        raise LineageError(
            "The dataset IO manager stores assets, but this output comes from a plain op.\n"
            "Define it with @asset."
        )
    asset = context.asset_key.to_user_string()
    partitions = context.asset_partition_keys if context.has_asset_partitions else [WHOLE]
    if len(partitions) != 1:
        raise LineageError(
            f"{asset} returned one value for {len(partitions)} partitions.\n"
            "Remove its backfill_policy, so that each partition has a run of its own."
        )
    return asset, str(partitions[0])


def _expects_dict(context: dg.InputContext) -> bool:
    annotation = context.dagster_type.typing_type
    is_dict = getattr(annotation, "__origin__", annotation) is dict
    return is_dict or (context.has_asset_partitions and len(context.asset_partition_keys) != 1)


def _metadata(writer: PartitionWriter, entry_before: DatasetEntry | None) -> dict[str, Any]:
    """Describe the partition's new value, for its materialization."""
    entry = writer.entry()
    metadata: dict[str, Any] = {"changed": entry != entry_before}
    if entry and entry.id:
        record = load_records(writer.connection, [entry.id])[entry.id]
        metadata |= {"uri": record.uri, "sha256": record.sha256, "record": str(record.id)}
    if entry and entry.work_key:
        metadata["work_key"] = entry.work_key.hex()
    return metadata
