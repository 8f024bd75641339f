"""The rows that record sources, steps and their products."""

import getpass
import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple
from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

import shapely
from shapely import MultiPolygon

from geo_assets.lineage.journal import Row
from geo_assets.sources.footprint import polygons_of
from geo_assets.sources.scene import Scene


@dataclass(frozen=True, slots=True)
class Author:
    """Who is doing the work, and in which Dagster run."""

    run_id: str | None
    actor: str = field(default_factory=lambda: f"{getpass.getuser()}@{socket.gethostname()}")


class Input(NamedTuple):
    kind: Literal["source", "dataset"]
    id: UUID


@dataclass(frozen=True, slots=True)
class Dataset:
    label: str
    uri: str
    sha256: bytes
    extent: MultiPolygon
    native_srid: int


@dataclass(frozen=True, slots=True)
class Step:
    algorithm: str
    version: str
    parameters: Mapping[str, object]
    inputs: Sequence[Input]
    """Known by their positions, from 0."""
    author: Author
    performed_at: datetime
    id: UUID = field(default_factory=uuid4)


def source_id(scene: Scene) -> UUID:
    """The same for the same content at the same URI, ground and time, in any layer."""
    facts = scene.files.uri, scene.digest.hex(), scene.raster.extent, scene.files.acquired_at
    return uuid5(NAMESPACE_URL, " ".join(map(str, facts)))


def source_row(scene: Scene, ingested_at: datetime, supersedes: UUID | None) -> Row:
    return {
        "id": source_id(scene),
        "uri": scene.files.uri,
        "item_uri": scene.files.item,
        "media_type": scene.raster.media_type,
        "sha256": scene.digest,
        "extent": _geometry(polygons_of(shapely.from_wkb(scene.raster.extent))),
        "modified_at": scene.files.modified_at,
        "acquired_at": scene.files.acquired_at,
        "ingested_at": ingested_at,
        "supersedes": supersedes,
    }


def step_rows(step: Step, product: Dataset) -> dict[str, list[Row]]:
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
            {
                "id": uuid4(),
                "label": product.label,
                "step_id": step.id,
                "uri": product.uri,
                "sha256": product.sha256,
                "extent": _geometry(product.extent),
                "native_srid": product.native_srid,
            }
        ],
        "step_input": [
            {"step_id": step.id, "number": number, f"{one.kind}_id": one.id, "role": "primary"}
            for number, one in enumerate(step.inputs)
        ],
    }


def _geometry(extent: MultiPolygon) -> str:
    return shapely.to_wkb(shapely.set_srid(extent, 4326), hex=True, include_srid=True)
