"""Bringing layers up to date."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.progress import Task
from geo_assets.engine.workers import Workers
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.feature_report import FeatureReport, feature_report
from geo_assets.ledger.rows import Author
from geo_assets.ledger.status import layer_state
from geo_assets.operations.failures import unexpected_failure
from geo_assets.operations.status import why_behind
from geo_assets.project import Layer, Project
from geo_assets.publish.completeness import has_unrecorded_target
from geo_assets.publish.target import set_aside_folder
from geo_assets.sources.unused import unused_geodata
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, holding
from geo_assets.storage.store import Mountable
from geo_assets.storage.stores import store_of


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
    newest_release: int | None = None
    """It differs from `release` while a rollback holds an earlier one."""
    set_aside: Path | None = None
    """The folder to which this build moved files of a target that the project did not make."""
    unused: Sequence[str] = ()
    """The geodata files in the source that the layer does not use."""


def build(
    project: Project,
    layer: str | None = None,
    *,
    workers: int | None = None,
    rehash: bool = False,
    allow_withdrawal: bool = False,
    store_lost: bool = False,
) -> dict[str, LayerBuild]:
    """Build, release and publish one layer, or all.

    Args:
        layer: The only layer to build.
        workers: The number of rendering processes, by default one for each core.
        rehash: Hash every scene, even one that looks unchanged.
        allow_withdrawal: Accept the loss of more than half the scenes or features.
        store_lost: Take a missing or empty store for lost, rather than unmounted, and refill it.

    Raises:
        GeoAssetsError: After the other layers have been built, if any failed. Its `done` has
            their results.
    """
    layers, results, faults = project.select(layer), {}, dict[str, GeoAssetsError]()
    config = {"rehash": rehash, "allow_withdrawal": allow_withdrawal}
    pool, store = Workers.of(workers), store_of(project)
    if store_lost and isinstance(store, Mountable):
        store.declare_lost()
    with _connecting(Database.of(project)) as connection:
        copy_journal(connection, store)  # Which notices a lost store or database.
        for each in layers:
            try:
                results[each.name] = _build_layer(connection, project, each, config, pool)
            except GeoAssetsError as error:
                faults[each.name] = error
            except Exception as error:
                if connection.closed:  # No other layer could be built either.
                    raise
                subject = f"Layer {each.name}"
                faults[each.name] = unexpected_failure(subject, error, project.state_folder)
    if faults:
        raise faults[layers[0].name] if len(layers) == 1 else _summary_of(faults, results)
    return results


def _summary_of(
    faults: Mapping[str, GeoAssetsError], results: Mapping[str, LayerBuild]
) -> GeoAssetsError:
    """Return one error, of the first one's kind, that names each layer that failed."""
    parts = [f"{name}: {error}" for name, error in faults.items()]
    parts += [f"Up to date: {', '.join(results)}."] if results else []
    first = next(iter(faults.values()))
    # Subclasses in other modules take other arguments.
    kind = next(cls for cls in type(first).__mro__ if cls.__module__ == GeoAssetsError.__module__)
    summary: GeoAssetsError = kind("\n\n".join(parts))
    summary.done = results
    return summary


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
        aside_before = set(set_aside_folder(layer).glob("*"))
        if config["rehash"] or why_behind(connection, layer):
            if layer.settings.kind != "vector":
                workers.start("geo_assets.raster.jobs")
            from geo_assets.orchestration.local_runs import run_layer

            counts = run_layer(connection, project, layer, config, workers)
        elif has_unrecorded_target(connection, layer):
            from geo_assets.publish.publishing import publish

            publish(connection, store_of(project), layer, Author(None))
        now = layer_state(connection, layer.name)
        aside = set(set_aside_folder(layer).glob("*")) - aside_before
    used = fetch_one(connection, "head_revision", layer=layer.name).settings
    scene_names = [row.name for row in run(connection, "scene_names", layer=layer.name)]
    is_vector = used["format"] == "mvt"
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
        features=feature_report(connection, layer.name) if is_vector else None,
        newest_release=now.newest,
        set_aside=max(aside, default=None),
        unused=unused_geodata(layer, scene_names, vector=is_vector),
    )


def _measured(used: Mapping[str, Any], layer: Layer) -> dict[str, Any]:
    given, no_keys = layer.recipe.settings(), ("references", "name", "renderer", "libraries")
    return {k: value for k, value in used.items() if k not in no_keys and given.get(k) != value}
