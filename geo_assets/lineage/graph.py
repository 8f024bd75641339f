"""Load parts of the derivation graph, which links each product to its inputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple
from uuid import NAMESPACE_URL, UUID, uuid5

from geo_assets.core.formats import FORMATS
from geo_assets.core.geometry.extents import bounds_of
from geo_assets.core.periods import pyramid_name
from geo_assets.ledger import journal
from geo_assets.ledger.decisions import decisions_of
from geo_assets.ledger.manifest import BLOCK_ALGORITHM
from geo_assets.ledger.periods import recorded_periods
from geo_assets.ledger.releases import Release, choose_release
from geo_assets.ledger.rows import Role
from geo_assets.lineage.records import Record, RecordedStep, load_records
from geo_assets.sql import Connection, run


class Edge(NamedTuple):
    """Links a product to one of its inputs."""

    product: UUID
    input: UUID
    role: Role


@dataclass(frozen=True, slots=True)
class Graph:
    """A set of records and the edges between them."""

    records: Mapping[UUID, Record]
    edges: Sequence[Edge]
    """The edges. Those of one product are in the order of its inputs."""

    def __or__(self, other: "Graph") -> "Graph":
        edges = list(dict.fromkeys([*self.edges, *other.edges]))
        return Graph({**self.records, **other.records}, edges)

    def inputs(self) -> dict[UUID, list[Edge]]:
        """Return each product's edges, by the product's id."""
        inputs = defaultdict(list)
        for edge in self.edges:
            inputs[edge.product].append(edge)
        return inputs

    def ends(self) -> list[Record]:
        """Return the final products, which are the records that are not an input in this graph."""
        taken = {edge.input for edge in self.edges}
        ends = (record for record in self.records.values() if record.id not in taken)
        return sorted(ends, key=lambda record: (record.label, record.recorded_at))


def ancestry(connection: Connection, ids: Collection[UUID]) -> Graph:
    """Return the records and everything that they were made from."""
    edges = [Edge(*row) for row in run(connection, "edges_up", ids=list(ids))]
    return Graph(load_records(connection, {*ids, *(edge.input for edge in edges)}), edges)


def descent(connection: Connection, ids: Collection[UUID], roles: Iterable[Role]) -> Graph:
    """Return the records and everything that was made from them, following edges of those roles."""
    edges = [Edge(*row) for row in run(connection, "edges_down", ids=list(ids), roles=list(roles))]
    return Graph(load_records(connection, {*ids, *(edge.product for edge in edges)}), edges)


def release_graph(connection: Connection, release: Release) -> Graph:
    """Return a graph in which the release is one product of its scenes, with their ancestry."""
    scenes = [scene.id for scene in release.scenes(connection)]
    references = release.references(connection)
    behind = ancestry(connection, scenes + references)
    record = _as_record(connection, release, [behind.records[id_] for id_ in scenes])
    edges = [Edge(record.id, id_, "primary") for id_ in scenes]
    edges += [Edge(record.id, id_, "reference") for id_ in references]
    return Graph({record.id: record}, edges) | behind


def surroundings(connection: Connection, ids: Collection[UUID]) -> Graph:
    """Return the ancestors and the descendants of the records.

    Manifests are left out unless a dataset was made from them. The last release that contains a
    scene is shown in their place.
    """
    below = descent(connection, ids, ("primary", "reference"))
    inputs, kept = below.inputs(), {i for i, r in below.records.items() if r.kind != "manifest"}
    waiting = list(kept := kept | set(ids))
    while waiting:
        needed = {edge.input for edge in inputs[waiting.pop()]} - kept
        kept |= needed
        waiting += needed
    graph = ancestry(connection, ids) | Graph(
        {id_: below.records[id_] for id_ in kept}, [e for e in below.edges if e.product in kept]
    )
    for row in run(connection, "last_releases_with", ids=list(kept)).fetchall():
        whole = release_graph(connection, choose_release(connection, row.layer, row.number))
        (end,) = whole.ends()
        edges = [edge for edge in whole.inputs()[end.id] if edge.input in kept]
        graph |= Graph({end.id: end}, edges)
    return graph


def whole_graph(connection: Connection) -> Graph:
    """Return every served release and every current dataset, with their ancestry."""
    graph = ancestry(connection, [row.id for row in run(connection, "standing_datasets")])
    for row in sorted(run(connection, "served_releases")):
        graph |= release_graph(connection, choose_release(connection, row.name))
    return graph


def _as_record(connection: Connection, release: Release, scenes: Sequence[Record]) -> Record:
    """Describe a release as a record. Its digest is the journal's head, which covers every tile."""
    head = journal.head_at_release(connection, release.layer, release.number) or ""
    id_, recipe = uuid5(NAMESPACE_URL, head), release.recipe
    parameters = {
        "layer": release.layer,
        "revision": release.number,
        "zoom": [release.min_zoom, release.top_zoom],
        "recipe": recipe.settings(),
        "recipe_version": recipe.digest().hex(),
    }
    # A layer with periods has no decisions of its own.
    periods = [
        pyramid_name(release.layer, name) for name in recorded_periods(connection, release.layer)
    ]
    decisions = [
        {**asdict(decision), "at": decision.at.isoformat(), "layer": name}
        for name in (release.layer, *periods)
        for decision in decisions_of(connection, name)
    ]
    parameters |= {"decisions": decisions} if decisions else {}
    step = RecordedStep(
        uuid5(id_, "step"),
        BLOCK_ALGORITHM,
        str(recipe.renderer),
        parameters,
        release.actor,
        release.run_id,
        release.released_at,
    )
    return Record(
        id=id_,
        kind="release",
        label=f"{release.layer}, release {release.number}",
        uri=f"geo-assets://layers/{release.layer}",
        sha256=head,
        media_type=FORMATS[recipe.format].media_type,
        bounds=bounds_of(scene.extent for scene in scenes if scene.extent),
        native_srid=release.grid.srid,
        acquired_at=None,
        modified_at=None,
        valid_at=max((scene.valid_at for scene in scenes if scene.valid_at), default=None),
        recorded_at=release.released_at,
        supersedes=None,
        step=step,
        extent=None,
    )
