"""Bringing layers up to date."""

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from geo_assets.delivery.completeness import has_unrecorded_target
from geo_assets.errors import GeoAssetsError
from geo_assets.lineage import journal
from geo_assets.lineage.rows import Author
from geo_assets.operations.status import why_behind
from geo_assets.progress import Task
from geo_assets.project import Layer, Project
from geo_assets.resources.database import Database
from geo_assets.resources.stores import store_of
from geo_assets.resources.workers import Workers
from geo_assets.sql import Connection, one
from geo_assets.sql.locks import build_lock, holding
from geo_assets.state.backup import copy_journal
from geo_assets.state.status import standing_of
from geo_assets.vectors.report import FeatureReport, feature_report


@dataclass(frozen=True, slots=True)
class LayerBuild:
    """The counts leave out empty tiles."""

    revision: int | None
    release: int | None
    """The one that is served."""
    held: bool
    """Whether a rollback keeps later releases from being served."""
    built: int
    """Rendered, or reused, under a new work key; or restored."""
    restored: int
    """Built again because the store had lost them."""
    removed: int
    tiles: int
    foreign: int
    """Tiles that this project did not make, found and left in a folder when first filling it."""
    audit_head: str | None
    """The journal's hash at the newest release. Kept elsewhere, it vouches for all before it."""
    measured: Mapping[str, Any]
    """Settings that the layer needs and the project file lacks, as its scenes now suggest."""
    features: FeatureReport | None
    """Of a vector layer."""


def build(
    project: Project,
    layer: str | None = None,
    *,
    workers: int | None = None,
    rehash: bool = False,
    allow_withdrawal: bool = False,
) -> dict[str, LayerBuild]:
    """Build, release and publish one layer, or all.

    A layer that fails does not stop the others; a GeoAssetsError at the end tells of each.
    """
    layers, results, faults = project.select(layer), {}, list[GeoAssetsError]()
    config = {"rehash": rehash, "allow_withdrawal": allow_withdrawal}
    pool = Workers.of(workers)
    with _connecting(Database.of(project)) as connection:
        copy_journal(connection, store_of(project))  # Which notices a lost store or database.
        for each in layers:
            try:
                results[each.name] = _build_layer(connection, project, each, config, pool)
            except GeoAssetsError as error:
                faults.append(error)
    if faults and len(layers) == 1:
        raise faults[0]
    if faults:
        done = [f"Up to date: {', '.join(results)}."] if results else []
        summary = type(faults[0])("\n\n".join([*map(str, faults), *done]))
        summary.done = results
        raise summary
    return results


@contextmanager
def _connecting(database: Database) -> Iterator[Connection]:
    """Creating the cluster and importing Dagster each take seconds, and need not take turns."""
    with ExitStack() as stack:
        # The thread ends here, since SQLAlchemy breaks if two import it at once.
        with ThreadPoolExecutor(1) as meanwhile:
            if not database.external_url and not database.cluster.folder.exists():
                meanwhile.submit(import_module, "dagster_postgres")
            connection = stack.enter_context(database.connect())
        yield connection


def _build_layer(
    connection: Connection,
    project: Project,
    layer: Layer,
    config: Mapping[str, bool],
    workers: Workers,
) -> LayerBuild:
    counts = Counter[str]()
    # Commits are safe without the lock, but two builds would each render everything.
    waiting = Task(f"Waiting for another build of {layer.name}", 1)
    with holding(connection, build_lock(layer.name)):
        waiting.advance()
        if config["rehash"] or why_behind(connection, layer):
            if layer.settings.kind != "vector":
                workers.start("geo_assets.tiling.pictures")
            from geo_assets.operations.runs import run_layer

            counts = run_layer(connection, project, layer, config, workers)
        elif has_unrecorded_target(connection, layer):
            from geo_assets.delivery.publishing import publish

            publish(connection, store_of(project), layer, Author(None))
        now = standing_of(connection, layer.name)
    used = one(connection, "head_revision", layer=layer.name).settings
    return LayerBuild(
        revision=now.revision,
        release=now.release,
        held=now.held,
        built=counts["built"],
        restored=counts["restored"],
        removed=counts["removed"],
        tiles=now.tiles,
        foreign=counts["foreign"],
        audit_head=journal.head_at_release(connection, layer.name, now.newest),
        measured=_measured(used, layer),
        features=feature_report(connection, layer.name) if used["format"] == "mvt" else None,
    )


def _measured(used: Mapping[str, Any], layer: Layer) -> dict[str, Any]:
    given, no_keys = layer.recipe.settings(), ("references", "name")
    return {k: value for k, value in used.items() if k not in no_keys and given.get(k) != value}
