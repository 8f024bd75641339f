"""The `build` operation, which brings layers up to date with their sources."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module

from geo_assets.core.errors import GeoAssetsError
from geo_assets.core.progress import Task
from geo_assets.engine.kinds import KINDS
from geo_assets.engine.options import BuildTotals, IngestOptions
from geo_assets.engine.polling import table_may_have_changed
from geo_assets.engine.workers import Workers
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.health import resolve_failure
from geo_assets.ledger.periods import blocks_of
from geo_assets.operations.build_result import LayerBuild, result_of
from geo_assets.operations.failures import unexpected_failure
from geo_assets.operations.status import why_behind
from geo_assets.project import Layer, Project
from geo_assets.publish.completeness import has_unrecorded_target, rendered_periods
from geo_assets.publish.target import set_aside_folder
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, holding
from geo_assets.storage.store import Mountable
from geo_assets.storage.stores import store_of

Runner = Callable[[Project, Layer, IngestOptions, Workers], BuildTotals]


def build(
    project: Project,
    layer: str | None = None,
    *,
    workers: int | None = None,
    rehash: bool = False,
    allow_withdrawal: bool = False,
    store_lost: bool = False,
    period: str | None = None,
) -> dict[str, LayerBuild]:
    """Build, release and publish one layer, or all of them.

    Only the tiles that a change affects are rendered. The work is recorded as Dagster runs.

    Args:
        project: The project, from `load_project`.
        layer: The name of the only layer to build. By default, all are built.
        workers: The number of rendering processes. The default is one for each core.
        rehash: Hash every scene, even one that looks unchanged.
        allow_withdrawal: Accept the loss of more than half the scenes or features.
        store_lost: Refill a missing or empty store. Without this, such a store is assumed to be an
            unmounted disk, and the build is refused.
        period: The only period to render and release. The whole source is still read.

    Returns:
        The result of each layer, by its name.

    Raises:
        GeoAssetsError: If a layer failed. The other layers are built first, and the error's `done`
            attribute holds their results.
    """
    layers = project.select(layer, period)
    if store_lost and isinstance(store := store_of(project), Mountable):
        store.declare_lost()
    options = IngestOptions(rehash, allow_withdrawal)
    return build_layers(project, layers, options, Workers.of(workers), run_in_dagster)


def run_in_dagster(
    project: Project, layer: Layer, options: IngestOptions, workers: Workers
) -> BuildTotals:
    """Build and publish a layer as a Dagster run, which appears in the project's Dagster UI."""
    from geo_assets.orchestration.local_runs import run_layer

    return run_layer(project, layer, options, workers)


def build_layers(
    project: Project, layers: list[Layer], options: IngestOptions, workers: Workers, runner: Runner
) -> dict[str, LayerBuild]:
    """Bring the layers up to date with `runner`. The result and the errors are those of `build`."""
    results, failures = {}, dict[str, GeoAssetsError]()
    with _connecting(Database.of(project)) as connection:
        copy_journal(connection, store_of(project))  # This also detects a lost store.
        for layer in layers:
            try:
                results[layer.whole.name] = _build_layer(
                    connection, project, layer, options, workers, runner
                )
            except GeoAssetsError as error:
                failures[layer.whole.name] = error
            except Exception as error:
                if connection.closed:  # No other layer could be built either.
                    raise
                subject = f"Layer {layer.name}"
                failures[layer.whole.name] = unexpected_failure(
                    subject, error, project.state_folder
                )
    if failures:
        raise failures[layers[0].whole.name] if len(layers) == 1 else _summary_of(failures, results)
    return results


def _summary_of(
    failures: Mapping[str, GeoAssetsError], results: Mapping[str, LayerBuild]
) -> GeoAssetsError:
    """Return one error that names each layer that failed. It has the class of the first failure."""
    parts = [f"{name}: {error}" for name, error in failures.items()]
    parts += [f"Up to date: {', '.join(results)}."] if results else []
    first = next(iter(failures.values()))
    # Subclasses in other modules take other arguments.
    kind = next(cls for cls in type(first).__mro__ if cls.__module__ == GeoAssetsError.__module__)
    summary: GeoAssetsError = kind("\n\n".join(parts))
    summary.done = results
    return summary


@contextmanager
def _connecting(database: Database) -> Iterator[Connection]:
    """Connect to the database. While a new embedded one is created, import Dagster in a thread."""
    with ExitStack() as stack:
        # This waits for the thread, because SQLAlchemy breaks if two threads import it at once.
        with ThreadPoolExecutor(1) as meanwhile:
            if not database.external_url and not database.cluster.folder.exists():
                meanwhile.submit(import_module, "dagster_postgres")
            connection = stack.enter_context(database.connect())
        yield connection


def _build_layer(
    connection: Connection,
    project: Project,
    layer: Layer,
    options: IngestOptions,
    workers: Workers,
    runner: Runner,
) -> LayerBuild:
    totals = BuildTotals()
    # Commits are safe without the lock, but two builds would each render everything.
    waiting = Task(f"Waiting for another build of {layer.name}", 1)
    with holding(connection, build_lock(layer.whole.name)):
        waiting.advance()
        aside_before = set(set_aside_folder(layer).glob("*"))
        if (
            options.rehash
            or table_may_have_changed(connection, layer.whole)
            or why_behind(connection, layer)
        ):
            if module := KINDS[layer.settings.assumed_kind].worker_module:
                workers.start(module)
            try:
                totals = runner(project, layer, options, workers)
            except GeoAssetsError:
                with suppress(GeoAssetsError):  # One period's failure must not hold up the others.
                    if blocks_of(connection, layer.name, pending_only=True):
                        for period in rendered_periods(connection, layer):
                            runner(project, period, replace(options, rehash=False), workers)
                raise
        elif has_unrecorded_target(connection, layer):
            from geo_assets.ledger.rows import Author
            from geo_assets.publish.publishing import publish_all

            publish_all(connection, store_of(project), layer, Author(None))
        if not layer.parent:
            resolve_failure(connection, layer.name, is_ingested=True)
        aside = set(set_aside_folder(layer).glob("*")) - aside_before
        return result_of(connection, layer, totals, max(aside, default=None))
