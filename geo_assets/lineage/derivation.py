"""Record one derivation: its sources, its step, its product and the edges between them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

from shapely import MultiPolygon

from geo_assets.core.errors import LineageError
from geo_assets.ledger import journal
from geo_assets.ledger.journal import Row
from geo_assets.ledger.rows import Author, FileMetadata, Input, Role, Step, source_row, step_rows
from geo_assets.lineage.json_validation import check_json
from geo_assets.lineage.records import Record, last_correction, load_records, records_at
from geo_assets.sql import Connection, run

Given = tuple[FileMetadata | UUID, Role]
"""An input with its role. The input is either an external file or the id of a record."""


@dataclass(frozen=True, slots=True)
class Method:
    """The algorithm, version and parameters of a step. Creating one validates them."""

    algorithm: str
    version: str
    parameters: Mapping[str, object]

    def __post_init__(self) -> None:
        for name, text in (("algorithm", self.algorithm), ("version", self.version)):
            if not isinstance(text, str) or not text:
                raise LineageError(f"{text!r} cannot be a step's {name}.\nGive some text.")
            check_json(text, name)
        if self.algorithm.startswith("geo-assets."):
            raise LineageError(f"The algorithm {self.algorithm} is reserved.\nChoose another name.")
        if not isinstance(self.parameters, Mapping):
            raise LineageError("parameters is not a JSON object.\nGive a dict.")
        check_json(self.parameters, "parameters")

    @property
    def plain_parameters(self) -> Any:
        return json.loads(json.dumps(self.parameters, default=dict))


@dataclass(slots=True)
class Draft:
    """Collects the rows of one journal record. Create and commit it inside one transaction."""

    connection: Connection
    author: Author
    rows: dict[str, list[Row]] = field(default_factory=dict)
    now: datetime = field(init=False)

    def __post_init__(self) -> None:
        journal.lock(self.connection)  # Nobody else may add a record that we find missing.
        self.now = datetime.now(UTC)

    def add_source(self, facts: FileMetadata, replaces: UUID | None = None) -> Input:
        """Return the newest record that already holds this metadata, or else add a new source.

        `replaces` is the record that a new source supersedes, unless the metadata names another.
        """
        newest_first = records_at(self.connection, facts.uri)[::-1]
        for known in sorted(newest_first, key=lambda record: record.kind):
            if _already_covers(known, facts):
                return known.as_input()
        id_ = _identity(facts)
        drafted = self.rows.setdefault("source", [])
        if all(row["id"] != id_ for row in drafted) and not load_records(self.connection, [id_]):
            self._check_superseded(facts, "source")
            check_json([facts.uri, facts.media_type], "the source")
            corrected = replace(facts, supersedes=self._superseded(facts, replaces))
            drafted.append(source_row(id_, corrected, self.now))
        return Input("source", id_)

    def add_step(
        self,
        method: Method,
        given: Sequence[Given],
        label: str,
        product: FileMetadata,
        replaces: UUID | None = None,
    ) -> UUID:
        """Add a step with its product, and return the product's id.

        Nothing is added if the same derivation has been recorded before.
        """
        named = [
            (item if isinstance(item, UUID) else _identity(item), role) for item, role in given
        ]
        parameters = method.plain_parameters
        identity = [method.algorithm, method.version, parameters, named, label]
        id_ = uuid5(_identity(product), json.dumps(identity, sort_keys=True, default=str))
        step = Step(method.algorithm, method.version, parameters, [], self.author, self.now, id_)
        if load_records(self.connection, [step.product_id]):
            return step.product_id

        check_json([label, product.uri, product.media_type], "the product")
        check_json([self.author.actor, self.author.run_id], "actor or run_id")
        self._check_superseded(product, "dataset")
        known = require_records(
            self.connection, (item for item, _ in given if isinstance(item, UUID))
        )
        inputs = [
            known[item].as_input(role)
            if isinstance(item, UUID)
            else self.add_source(item)._replace(role=role)
            for item, role in given
        ]
        self._refuse_cycle(
            product, [item for item, _ in given if isinstance(item, FileMetadata)], inputs
        )
        primary = [known[i] if isinstance(i, UUID) else i for i, role in given if role == "primary"]
        product = replace(_dated(product, primary), supersedes=self._superseded(product, replaces))
        self.rows |= step_rows(replace(step, inputs=list(dict.fromkeys(inputs))), label, product)
        return step.product_id

    def commit(self) -> None:
        """Append the collected rows to the journal, if there are any."""
        if rows := {table: added for table, added in self.rows.items() if added}:
            journal.append(self.connection, "derivation", None, rows)

    def _superseded(self, facts: FileMetadata, replaces: UUID | None) -> UUID | None:
        return facts.supersedes or last_correction(self.connection, replaces)

    def _check_superseded(self, facts: FileMetadata, kind: str) -> None:
        if facts.supersedes is None:
            return
        (old,) = require_records(self.connection, [facts.supersedes]).values()
        if old.kind != kind:
            raise LineageError(
                f"{facts.uri} is a {kind}, and cannot supersede the {old.kind} {old.label}.\n"
                f"Name a {kind} in supersedes."
            )
        if any(row["supersedes"] == old.id for row in self.rows.get("source", ())):
            raise LineageError(
                f"Two sources supersede {old.label}. Nothing was recorded.\n"
                "Remove supersedes from one of them."
            )
        if newer := run(self.connection, "successors", id=old.id).fetchone():
            raise LineageError(
                f"{old.label} has already been superseded, by {newer.id}. Nothing was recorded.\n"
                "Supersede that one."
            )

    def _refuse_cycle(
        self, product: FileMetadata, files: list[FileMetadata], inputs: list[Input]
    ) -> None:
        """Raise LineageError if the product has the URI and content of one of its ancestors."""
        ids = {item.id for item in inputs}
        ids |= {edge.input for edge in run(self.connection, "edges_up", ids=list(ids))}
        digest = product.sha256
        twins = {r.id for r in records_at(self.connection, product.uri) if r.sha256 == digest.hex()}
        if twins & ids or any((item.uri, item.sha256) == (product.uri, digest) for item in files):
            raise LineageError(
                f"{product.uri} would be derived from itself, which is a cycle. Nothing was "
                "recorded.\nA product must differ from its ancestors in its URI or its content."
            )


def require_records(connection: Connection, ids: Iterable[UUID]) -> dict[UUID, Record]:
    """Load the records by their ids. Raise LineageError if any of them does not exist."""
    wanted = set(ids)
    records = load_records(connection, wanted)
    if unknown := wanted - records.keys():
        raise LineageError(
            f"The lineage has no record {min(unknown)}. Nothing was recorded.\n"
            "Record it first, or describe the file as a Source."
        )
    return records


def _already_covers(known: Record, facts: FileMetadata) -> bool:
    """Return whether a record already holds everything that the metadata states."""
    return (
        known.sha256 == facts.sha256.hex()
        and facts.supersedes in (None, known.supersedes)
        and facts.acquired_at in (None, known.acquired_at)
        and facts.modified_at in (None, known.modified_at)
        and (facts.extent is None or _same_ground(known, facts.extent))
    )


def _same_ground(known: Record, extent: MultiPolygon) -> bool:
    return known.extent is not None and (known.extent ^ extent).area < extent.area / 1000


def _identity(facts: FileMetadata) -> UUID:
    return uuid5(NAMESPACE_URL, json.dumps(replace(facts, written_at=None).row(), default=str))


def _dated(product: FileMetadata, primary: Sequence[FileMetadata | Record]) -> FileMetadata:
    """Give a product that has no times of its own the latest times of its primary inputs."""
    if product.modified_at:
        return product
    published = (item.modified_at or getattr(item, "written_at", None) for item in primary)
    acquired_at = product.acquired_at or _latest(item.acquired_at for item in primary)
    return replace(product, acquired_at=acquired_at, modified_at=_latest(published))


def _latest(moments: Iterable[datetime | None]) -> datetime | None:
    return max(filter(None, moments), default=None)
