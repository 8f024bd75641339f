"""Making a partition's value durable, and then visible."""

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
from geo_assets.lineage.derivation import Draft, Given, Method, load_known
from geo_assets.lineage.models import Dataset, Source
from geo_assets.lineage.records import load_records
from geo_assets.orchestration.io_managers.datasets.upstream import Holdings, holdings_of
from geo_assets.orchestration.io_managers.datasets.values import Derivation, as_file, suffix_of
from geo_assets.sql import Connection
from geo_assets.storage.store import Store, dataset_name


@dataclass(frozen=True, slots=True)
class Slot:
    """One partition of an asset, as one run may fill it."""

    asset: str
    partition: str
    connection: Connection
    store: Store
    access: S3Access
    author: Author
    upstream: Mapping[str, Holdings]

    @property
    def label(self) -> str:
        return label_of(self.asset, self.partition)

    def entry(self) -> DatasetEntry | None:
        return entries_of(self.connection, self.asset, [self.partition]).get(self.partition)

    def work_key(self, method: Method, settings: object, given: Sequence[Given]) -> bytes:
        """Inputs count by their content and acquisition, so moving one changes nothing."""
        known = load_known(self.connection, (one for one, _ in given if isinstance(one, UUID)))
        digests = [
            (known[one].sha256, str(known[one].acquired_at), role)
            if isinstance(one, UUID)
            else (one.sha256.hex(), str(one.acquired_at), role)
            for one, role in given
        ]
        what = [self.asset, self.partition, method.version, method.plain_parameters, settings]
        return sha256(canonical_json([what, digests]))

    def reuse(self, work_key: bytes) -> bool:
        """Hold what was made under the key before, if the store still has it."""
        old = entry_with_key(self.connection, self.asset, self.partition, work_key)
        if not (old and old.id and old.object and self.store.sizes([old.object]) != [None]):
            return False
        with self.connection.transaction():
            self._hold(self._claim(), Input("dataset", old.id), work_key, old.object)
        return True

    def store_value(
        self,
        value: object,
        derivation: Derivation,
        method: Method,
        given: Sequence[Given],
        work_key: bytes,
    ) -> None:
        product, name = self._put(value, derivation, work_key)  # First, as for tiles.
        with self.connection.transaction():
            draft, old = self._claim(), self.entry()
            if old and old.id and old.object == name:
                id_ = old.id
            else:
                id_ = draft.add_step(method, given, self.label, product, self._held("dataset"))
            self._hold(draft, Input("dataset", id_), work_key, name)

    def refer_to(self, source: Source) -> None:
        facts = file_metadata(source, self.access)
        with self.connection.transaction():
            draft = self._claim()
            self._hold(draft, draft.add_source(facts, self._held("source")))

    def withdraw(self) -> None:
        with self.connection.transaction():
            self._hold(self._claim(), None)

    def _put(
        self, value: object, derivation: Derivation, work_key: bytes
    ) -> tuple[FileMetadata, str]:
        with temporary_folder() as folder:
            path = as_file(value, derivation.suffix, folder)
            place = {"extent": derivation.extent, "crs": derivation.crs}
            facts = file_metadata(
                Dataset(path, acquired_at=derivation.acquired_at, **place), self.access
            )
            name = dataset_name(self.asset, work_key, facts.sha256, suffix_of(path))
            self.store.put_file(name, path)
        self.store.flush()
        # The file's own time says only when it was computed. It takes its inputs'.
        return replace(facts, uri=self.store.uri(name), written_at=None), name

    def _claim(self) -> Draft:
        """Or a slow run could put back what a later one had replaced."""
        draft = Draft(self.connection, self.author)
        for asset, taken in self.upstream.items():
            now = holdings_of(self.connection, asset, list(taken))
            if moved := [name for name, id_ in taken.items() if now.get(name) != id_]:
                raise Superseded(
                    f"{label_of(asset, moved[0])} changed while {self.label} was computed from "
                    "it. Nothing was recorded.\nMaterialize it again."
                )
        return draft

    def _held(self, kind: str) -> UUID | None:
        ids = [entry.id] if (entry := self.entry()) and entry.id else []
        records = load_records(self.connection, ids).values()
        return next((record.id for record in records if record.kind == kind), None)

    def _hold(
        self,
        draft: Draft,
        held: Input | None,
        work_key: bytes | None = None,
        name: str | None = None,
    ) -> None:
        old = self.entry()
        if (old and old.id) != (held and held.id):
            row = {
                "asset": self.asset,
                "partition": self.partition,
                "number": old.number + 1 if old else 1,
                "recorded_at": draft.now,
                "work_key": work_key,
                "object": name,
            }
            draft.rows["dataset_version"] = [{**row, **(held.column if held else {})}]
        draft.commit()


def label_of(asset: str, partition: str) -> str:
    return f"{asset}[{partition}]" if partition else asset
