"""Store the value of one partition of a user's asset, and record it in the ledger and lineage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from uuid import UUID

from geo_assets.core.errors import Superseded
from geo_assets.core.keys import canonical_json, sha256
from geo_assets.core.locations import S3Access
from geo_assets.core.temporary import temporary_folder
from geo_assets.engine.descriptions import file_metadata
from geo_assets.ledger.datasets import DatasetEntry, entries_of, entry_with_key
from geo_assets.ledger.rows import Author, FileMetadata, Input
from geo_assets.lineage.derivation import Draft, Given, Method, require_records
from geo_assets.lineage.models import Dataset, Source
from geo_assets.lineage.records import load_records
from geo_assets.orchestration.io_managers.datasets.upstream import RecordIds, current_record_ids
from geo_assets.orchestration.io_managers.datasets.values import Derivation, as_file, suffix_of
from geo_assets.sql import Connection
from geo_assets.storage.store import Store, dataset_name


@dataclass(frozen=True, slots=True)
class PartitionWriter:
    """Writes one partition of an asset on behalf of one run.

    Each method that writes raises Superseded if an upstream partition has changed since the run
    read it.
    """

    asset: str
    partition: str
    connection: Connection
    store: Store
    access: S3Access
    author: Author
    upstream: Mapping[str, RecordIds]
    """The records that the run read, by upstream asset."""

    @property
    def label(self) -> str:
        return partition_label(self.asset, self.partition)

    def entry(self) -> DatasetEntry | None:
        """Read the partition's current entry in the ledger. Return None if it never had one."""
        return entries_of(self.connection, self.asset, [self.partition]).get(self.partition)

    def work_key(self, method: Method, settings: object, inputs: Sequence[Given]) -> bytes:
        """Hash everything that decides the partition's value.

        An input contributes its digest, acquisition time and role, but not its location.
        """
        ids = (input_ for input_, _ in inputs if isinstance(input_, UUID))
        records = require_records(self.connection, ids)
        digests = [
            (records[input_].sha256, str(records[input_].acquired_at), role)
            if isinstance(input_, UUID)
            else (input_.sha256.hex(), str(input_.acquired_at), role)
            for input_, role in inputs
        ]
        step = [self.asset, self.partition, method.version, method.plain_parameters, settings]
        return sha256(canonical_json([step, digests]))

    def reuse(self, work_key: bytes) -> bool:
        """Point the partition at the dataset that was stored under this work key before.

        Return False, and change nothing, if there is no such dataset or the store has lost it.
        """
        old = entry_with_key(self.connection, self.asset, self.partition, work_key)
        if not (old and old.id and old.object and self.store.sizes([old.object]) != [None]):
            return False
        with self.connection.transaction():
            self._commit(self._begin(), Input("dataset", old.id), work_key, old.object)
        return True

    def store_value(
        self,
        value: object,
        derivation: Derivation,
        method: Method,
        inputs: Sequence[Given],
        work_key: bytes,
    ) -> None:
        """Copy the value to the store, and record it with the step that made it."""
        # The object is stored first, so that no row ever names a missing object.
        product, object_name = self._put(value, derivation, work_key)
        with self.connection.transaction():
            draft, old = self._begin(), self.entry()
            if old and old.id and old.object == object_name:
                id_ = old.id
            else:
                replaced = self._current_id("dataset")
                id_ = draft.add_step(method, inputs, self.label, product, replaced)
            self._commit(draft, Input("dataset", id_), work_key, object_name)

    def refer_to(self, source: Source) -> None:
        """Record an outside file as the partition's value, without copying it."""
        metadata = file_metadata(source, self.access)
        with self.connection.transaction():
            draft = self._begin()
            self._commit(draft, draft.add_source(metadata, self._current_id("source")))

    def withdraw(self) -> None:
        """Record that the partition no longer has a value."""
        with self.connection.transaction():
            self._commit(self._begin(), None)

    def _put(
        self, value: object, derivation: Derivation, work_key: bytes
    ) -> tuple[FileMetadata, str]:
        """Write the value to the store, and return its metadata and its object's name."""
        with temporary_folder() as folder:
            path = as_file(value, derivation.suffix, folder)
            dataset = Dataset(
                path,
                acquired_at=derivation.acquired_at,
                extent=derivation.extent,
                crs=derivation.crs,
            )
            metadata = file_metadata(dataset, self.access)
            object_name = dataset_name(self.asset, work_key, metadata.sha256, suffix_of(path))
            self.store.put_file(object_name, path)
        self.store.flush()
        # The file's mtime only says when it was computed, so date the dataset by its inputs.
        return replace(metadata, uri=self.store.uri(object_name), written_at=None), object_name

    def _begin(self) -> Draft:
        """Lock the journal and start a record, after checking that no upstream partition changed.

        Without the check, a slow run could overwrite the result of a run that had newer inputs.
        """
        draft = Draft(self.connection, self.author)
        for asset, read in self.upstream.items():
            current = current_record_ids(self.connection, asset, list(read))
            if changed := [name for name, id_ in read.items() if current.get(name) != id_]:
                raise Superseded(
                    f"{partition_label(asset, changed[0])} changed while {self.label} was computed "
                    f"from it. Nothing was recorded.\nMaterialize {self.label} again."
                )
        return draft

    def _current_id(self, kind: str) -> UUID | None:
        """Return the id of the partition's current record, if it has one of that kind."""
        ids = [entry.id] if (entry := self.entry()) and entry.id else []
        records = load_records(self.connection, ids).values()
        return next((record.id for record in records if record.kind == kind), None)

    def _commit(
        self,
        draft: Draft,
        record: Input | None,
        work_key: bytes | None = None,
        object_name: str | None = None,
    ) -> None:
        """Commit the draft, with a new version of the partition if its record has changed."""
        old = self.entry()
        if (old and old.id) != (record and record.id):
            row = {
                "asset": self.asset,
                "partition": self.partition,
                "number": old.number + 1 if old else 1,
                "recorded_at": draft.now,
                "work_key": work_key,
                "object": object_name,
            }
            draft.rows["dataset_version"] = [{**row, **(record.column if record else {})}]
        draft.commit()


def partition_label(asset: str, partition: str) -> str:
    """Return `asset[partition]`, or only the asset's key if it has no partitions."""
    return f"{asset}[{partition}]" if partition else asset
