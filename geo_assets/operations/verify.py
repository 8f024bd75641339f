"""Check the store, the sources and the targets against the ledger, and repair them."""

from dataclasses import dataclass

from geo_assets.core.errors import GeoAssetsError, SourceError
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.workers import Workers
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.periods import pyramids_of, require_pyramid
from geo_assets.ledger.status import layer_state
from geo_assets.maintenance.checks import check_all
from geo_assets.maintenance.checks.ledger import missing_scenes
from geo_assets.maintenance.findings import Finding, Findings
from geo_assets.maintenance.repair import repair_files, repair_objects, repair_record, repair_rows
from geo_assets.project import Layer, Project
from geo_assets.publish.target import set_aside_folder, targets_of
from geo_assets.sql import Connection, run
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, holding, objects_lock, sharing
from geo_assets.storage.stores import store_of


@dataclass(frozen=True, slots=True)
class Verification:
    """The result of `verify`."""

    intact: bool
    """Whether no problem remains."""
    counts: dict[str, int]
    """The number of remaining problems by kind and subject, such as "missing object"."""
    findings: list[Finding]
    """The remaining problems, with at most 100 of each kind and subject."""
    repaired: dict[str, int]
    """The number of problems that were repaired, by kind and subject."""
    notes: list[str]
    """Sentences about what the repair did, and what could not be checked or repaired."""


def verify(
    project: Project,
    layer: str | None = None,
    *,
    deep: bool = False,
    repair: bool = False,
    period: str | None = None,
) -> Verification:
    """Compare the ledger, the store, the sources and the published copies.

    Args:
        project: The project, from `load_project`.
        layer: The name of the layer to check. The default is every layer.
        deep: Read every object and compare its digest. Otherwise only names and sizes are compared.
        repair: Repair what was found, and check again. This may render tiles and make a release.
        period: The only period to check.

    Returns:
        The problems that remain, and those that were repaired. A problem is not raised as an error.

    Raises:
        GeoAssetsError: If the layer does not exist, or the database or the store cannot be reached.
    """
    layers, store, notes = project.select(layer, period), store_of(project), []
    with (database := Database.of(project)).connect() as connection:
        if period:
            require_pyramid(connection, layers[0])
        before = after = check_all(connection, database, store, layers, deep=deep)
        if repair and before.counts:
            notes = _repair(connection, project, layers, before, deep)
            after = check_all(connection, database, store, layers, deep=deep)
    repaired = dict(before.counts - after.counts)
    return Verification(
        not after.counts, dict(after.counts), after.shown, repaired, notes + after.notes
    )


def _repair(
    connection: Connection, project: Project, layers: list[Layer], found: Findings, deep: bool
) -> list[str]:
    """Repair the layers, and return notes on what was expired, set aside or left unrepaired."""
    store, notes = store_of(project), []
    repair_record(connection, store, deep=deep)
    for layer in layers:
        with holding(connection, build_lock(layer.whole.name)):
            for pyramid in pyramids_of(connection, layer):
                notes += _repair_layer(connection, project, pyramid, deep)
    copy_journal(connection, store)
    if any(finding.subject == "dataset" for finding in found.shown):
        notes.append("Only its own asset can make a dataset again: materialize it.")
    return notes


def _repair_layer(connection: Connection, project: Project, layer: Layer, deep: bool) -> list[str]:
    """Repair one layer's objects, rows and targets, building it if that is needed."""
    store, name, notes = store_of(project), layer.name, []
    targets, before = targets_of(connection, layer), layer_state(connection, name)

    def repair_targets() -> None:
        for target in targets:
            if not target.is_withdrawn(layer_state(connection, name).release or 0):
                repair_files(target, store, deep=deep)

    with sharing(connection, objects_lock(name)):
        expired = repair_objects(connection, store, layer, deep=deep)
        to_build = repair_rows(connection, Database.of(project), name)
        to_build |= bool(run(connection, "lost_tiles", layer=name).fetchone())
        repair_targets()  # First, because a damaged target could stop the build's publish.
        try:
            withdrawn = bool(_missing_scenes(connection, layer))
            if withdrawn or to_build:
                from geo_assets.orchestration.local_runs import run_layer

                # An unfinished revision may be one that the project file no longer asks for.
                ingest = withdrawn or before.revision != before.newest
                run_layer(project, layer, IngestOptions(), Workers.of(), ingest_first=ingest)
                # A new revision may have replaced lost tiles, rather than made them again.
                expired += repair_objects(connection, store, layer, deep=False)
                repair_targets()
        except GeoAssetsError as error:
            notes.append(f"{name} could not be built: {error}")
    if (newest := layer_state(connection, name).newest) != before.newest:
        notes.append(f"The repair took a build, which made release {newest} of {name}.")
    if expired:
        numbers = ", ".join(map(str, sorted(expired)))
        notes.append(f"These releases of {name} cannot be made whole, and have expired: {numbers}.")
    if any(target.aside.exists() for target in targets):
        notes.append(f"Files that this project did not write are now in {set_aside_folder(layer)}.")
    return notes


def _missing_scenes(connection: Connection, layer: Layer) -> list[str]:
    """Return the scenes that have left the source, or none if the source cannot be listed."""
    try:
        return missing_scenes(connection, layer)
    except SourceError:
        return []
