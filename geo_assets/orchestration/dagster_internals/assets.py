"""Read and adjust what Dagster shows for assets, their partitions and their checks."""

from collections.abc import Collection

import dagster as dg
from dagster._core.definitions import data_version
from dagster._core.definitions.source_asset import SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION
from dagster._core.storage.partition_status_cache import get_and_update_asset_status_cache_value

DATA_VERSION_TAG = data_version.DATA_VERSION_TAG
"""The event tag that holds an asset's data version."""
USER_DATA_VERSION_TAG = data_version.DATA_VERSION_IS_USER_PROVIDED_TAG
"""The event tag that is present if the asset gave the data version, instead of Dagster."""

NO_MATERIALIZATION_METADATA = {SYSTEM_METADATA_KEY_SOURCE_ASSET_OBSERVATION: True}
"""The output metadata that stops Dagster from logging a materialization for an output.

Dagster made it for assets that log their own observations, and has no public equivalent.
"""


def provenance_tags(
    instance: dg.DagsterInstance, spec: dg.AssetSpec, version: str
) -> dict[str, str]:
    """Return the tags for a partition's materialization that is logged by hand.

    Dagster calls the partition unsynced once the same partition of a dependency is observed again.

    Args:
        spec: The partitioned asset. Its partitioned dependencies must be external assets.
        version: The partition's data version.
    """
    tags = {DATA_VERSION_TAG: version, USER_DATA_VERSION_TAG: "true"}
    tags[data_version.CODE_VERSION_TAG] = spec.code_version or "unversioned"
    for key in (dependency.asset_key for dependency in spec.deps):
        records = instance.fetch_observations(key, limit=1).records
        # Dagster takes the pointer 0 for no pointer, and would then never see a change.
        pointer = records[0].storage_id if records else 1
        tags[data_version.get_input_event_pointer_tag(key)] = str(pointer)
        tags[data_version.get_input_data_version_tag(key)] = data_version.DEFAULT_DATA_VERSION.value
    return tags


class PartitionStatuses:
    """The status that the UI shows for each partition of an asset.

    The UI reads a cache, which Dagster extends with each new event.
    """

    def __init__(
        self,
        instance: dg.DagsterInstance,
        key: dg.AssetKey,
        partitions: dg.PartitionsDefinition,
    ) -> None:
        self._instance, self._key, self._partitions = instance, key, partitions
        self._cache = cache = get_and_update_asset_status_cache_value(instance, key, partitions)
        self.last_event_id = cache.latest_storage_id if cache else 0
        self.materialized = self._keys(cache and cache.serialized_materialized_partition_subset)
        self.failed = self._keys(cache and cache.serialized_failed_partition_subset)
        self.in_progress = self._keys(cache and cache.serialized_in_progress_partition_subset)

    def show_as_missing(self, partition_keys: Collection[str]) -> None:
        """Show partitions as missing until they are materialized again. Their history is kept.

        Dagster's own storages cannot wipe single partitions. Adding or deleting a partition makes
        Dagster rebuild the cache, which undoes this.
        """
        if self._cache and self._instance.event_log_storage.can_write_asset_status_cache():
            rest = self.materialized.difference(partition_keys)
            subset = self._partitions.empty_subset().with_partition_keys(rest)
            cache = self._cache._replace(
                serialized_materialized_partition_subset=subset.serialize()
            )
            self._instance.update_asset_cached_status_data(self._key, cache)

    def _keys(self, serialized: object) -> set[str]:
        if not isinstance(serialized, str):
            return set()
        return set(self._partitions.deserialize_subset(serialized).get_partition_keys())


def shown_check_result(
    instance: dg.DagsterInstance, key: dg.AssetCheckKey
) -> dg.AssetCheckEvaluation | None:
    """Return the check's result, or None if it has none since its asset was last materialized."""
    record = instance.get_latest_asset_check_evaluation_record(key)
    if not record or not record.event or record.status.value == "PLANNED":
        return None
    materialization = instance.get_latest_materialization_event(key.asset_key)
    if materialization and materialization.timestamp > record.event.timestamp:
        return None
    return record.evaluation
