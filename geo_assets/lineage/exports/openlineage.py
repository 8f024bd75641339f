"""Export a graph as OpenLineage events."""

from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from geo_assets.core.locations import location_of
from geo_assets.lineage.graph import Graph
from geo_assets.lineage.records import Record

_SPEC = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"
_VERSION_FACET = (
    "https://openlineage.io/spec/facets/1-0-1/DatasetVersionDatasetFacet.json"
    "#/$defs/DatasetVersionDatasetFacet"
)

Json = dict[str, Any]


def as_openlineage(graph: Graph) -> list[Json]:
    """Return an event for each source, and then START and COMPLETE for each step, oldest first."""
    producer, inputs = f"urn:geo-assets:{version('geo-assets')}", graph.inputs()
    events = list[Json]()

    def facet(schema: str, **fields: object) -> Json:
        return {"_producer": producer, "_schemaURL": schema, **fields}

    def dataset(record: Record) -> Json:
        own = facet(
            f"{_SPEC}DatasetFacet",
            id=str(record.id),
            label=record.label,
            mediaType=record.media_type,
            bounds=record.bounds,
            validAt=record.valid_at and record.valid_at.isoformat(),
        )
        facets = {"version": facet(_VERSION_FACET, datasetVersion=record.sha256)}
        return {**_name(record.uri), "facets": {**facets, "geoAssets_record": own}}

    def input_dataset(record: Record, role: str) -> Json:
        own = facet(f"{_SPEC}InputDatasetFacet", role=role)
        return {**dataset(record), "inputFacets": {"geoAssets_input": own}}

    for record in sorted(
        graph.records.values(), key=lambda record: (bool(record.step), record.recorded_at)
    ):
        common = {"eventTime": record.recorded_at.isoformat(), "producer": producer}
        if not (step := record.step):
            events.append(
                {**common, "schemaURL": f"{_SPEC}DatasetEvent", "dataset": dataset(record)}
            )
            continue
        own = facet(
            f"{_SPEC}RunFacet",
            version=step.version,
            parameters=step.parameters,
            actor=step.actor,
            dagsterRunId=step.run_id,
        )
        job = record.uri.rpartition("/")[2] + "/release" if record.kind == "release" else None
        event: Json = {
            **common,
            "schemaURL": f"{_SPEC}RunEvent",
            "run": {"runId": str(step.id), "facets": {"geoAssets_step": own}},
            "job": {"namespace": "geo-assets", "name": job or step.algorithm},
            "inputs": [
                input_dataset(graph.records[edge.input], edge.role) for edge in inputs[record.id]
            ],
            "outputs": [dataset(record)],
        }
        events += [{"eventType": kind, **event} for kind in ("START", "COMPLETE")]
    return events


def _name(uri: str) -> Json:
    """Split a URI into a namespace and a name, by OpenLineage's naming conventions."""
    parts = urlsplit(uri)
    if parts.scheme == "file":
        return {"namespace": "file", "name": location_of(uri)}
    if parts.netloc:
        namespace = f"{parts.scheme}://{parts.netloc}"
        return {"namespace": namespace, "name": uri[len(namespace) + 1 :] or "/"}
    return {"namespace": parts.scheme, "name": uri.partition(":")[2].lstrip("/")}
