"""Build the database rows that record sources, steps and their products."""

import getpass
import os
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from geo_assets.core.geometry.lonlat import polygons_of
from geo_assets.ledger.journal import Row
from geo_assets.sources.scene import AnyScene
from geo_assets.sql import Connection, run


def current_actor() -> str:
    """Return GEO_ASSETS_ACTOR, or else USER@HOST."""
    named = os.environb.get(b"GEO_ASSETS_ACTOR", b"").decode(errors="replace").strip()
    return named or f"{getpass.getuser()}@{socket.gethostname()}"


@dataclass(frozen=True, slots=True)
class Author:
    """Who is doing the work, and in which Dagster run."""

    run_id: str | None
    actor: str = field(default_factory=current_actor)


Role = Literal["primary", "reference"]


class Input(NamedTuple):
    """One input of a step."""

    kind: Literal["source", "dataset"]
    id: UUID
    role: Role = "primary"

    @property
    def column(self) -> Row:
        """The input's id, under the name of the column that holds ids of its kind."""
        return {f"{self.kind}_id": self.id}


@dataclass(frozen=True, slots=True)
class FileMetadata:
    """The metadata that is recorded for a source or a dataset."""

    uri: str
    sha256: bytes
    media_type: str
    extent: MultiPolygon | None = None
    native_srid: int | None = None
    acquired_at: datetime | None = None
    modified_at: datetime | None = None
    """When the publisher issued the file."""
    supersedes: UUID | None = None
    written_at: datetime | None = None
    """The file's modification time, which is recorded if `modified_at` is unknown.

    It is not part of the record's identity, because merely touching the file changes it.
    """

    def row(self) -> Row:
        row = {column.name: getattr(self, column.name) for column in fields(self)}
        row["modified_at"] = self.modified_at or row["written_at"]
        del row["written_at"]
        return {**row, "extent": None if self.extent is None else as_ewkb(self.extent)}


@dataclass(frozen=True, slots=True)
class Step:
    """A processing step that is about to be recorded."""

    algorithm: str
    version: str
    parameters: Mapping[str, object]
    inputs: Sequence[Input]
    """The inputs, which are numbered by their positions, from 0."""
    author: Author
    performed_at: datetime
    id: UUID = field(default_factory=uuid4)

    @property
    def product_id(self) -> UUID:
        return uuid5(self.id, "product")


def scene_input(scene: AnyScene) -> Input:
    """Return a scene's input. Its id depends only on the URI, content, extent and time."""
    if scene.files.dataset:
        return Input("dataset", scene.files.dataset)
    facts = scene.files.uri, scene.digest.hex(), scene.facts.extent, scene.acquired_at
    return Input("source", uuid5(NAMESPACE_URL, " ".join(map(str, facts))))


def inputs_by_id(connection: Connection, ids: Sequence[UUID]) -> list[Input]:
    """Look up whether each record is a source or a dataset, and return them in the same order."""
    kinds = dict(run(connection, "kinds_of_records", ids=list(ids)))
    return [Input(kinds[id_], id_) for id_ in ids]


def scene_row(scene: AnyScene, ingested_at: datetime, supersedes: UUID | None) -> Row:
    """Return a scene's row for the `source` table."""
    files, raster = scene.files, scene.facts
    facts = FileMetadata(
        files.uri,
        scene.digest,
        raster.media_type,
        polygons_of(shapely.from_wkb(raster.extent)),
        raster.srid,
        scene.acquired_at,
        files.modified_at,
        supersedes,
    )
    return {**source_row(scene_input(scene).id, facts, ingested_at), "item_uri": files.item}


def source_row(id_: UUID, facts: FileMetadata, ingested_at: datetime) -> Row:
    return {"id": id_, **facts.row(), "ingested_at": ingested_at}


def step_rows(
    step: Step, label: str, product: FileMetadata, layer_name: str | None = None
) -> dict[str, list[Row]]:
    """Return the rows for a step, its product and its inputs.

    A layer's name is given if the product is one of that layer's manifests.
    """
    return {
        "process_step": [
            {
                "id": step.id,
                "algorithm": step.algorithm,
                "version": step.version,
                "parameters": step.parameters,
                "actor": step.author.actor,
                "run_id": step.author.run_id,
                "performed_at": step.performed_at,
            }
        ],
        "dataset": [
            {"id": step.product_id, "label": label, "step_id": step.id, "layer": layer_name}
            | {**product.row()}
        ],
        "step_input": [
            {"step_id": step.id, "number": number, **input_.column, "role": input_.role}
            for number, input_ in enumerate(step.inputs)
        ],
    }


def as_ewkb(extent: BaseGeometry) -> str:
    """Encode a geometry in longitude and latitude as hex EWKB, for PostGIS."""
    return shapely.to_wkb(shapely.set_srid(extent, 4326), hex=True, include_srid=True)
