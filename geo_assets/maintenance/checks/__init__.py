"""Compare the ledger, the store, the sources and the published copies, and change nothing."""

from geo_assets.core.errors import SourceError
from geo_assets.ledger.periods import pyramids_of
from geo_assets.ledger.tile_store import TileStore
from geo_assets.maintenance.checks.files import faulty_files
from geo_assets.maintenance.checks.history import faulty_datasets, faulty_journal, faulty_manifests
from geo_assets.maintenance.checks.ledger import RowCheck, missing_scenes
from geo_assets.maintenance.checks.objects import damaged_objects
from geo_assets.maintenance.findings import Finding, Findings
from geo_assets.project import Layer
from geo_assets.publish.target import targets_of
from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.storage.store import Store


def check_all(
    connection: Connection,
    database: Database,
    store: Store,
    layers: list[Layer],
    *,
    deep: bool = False,
) -> Findings:
    """Check the journal, the manifests, the datasets and each of the layers.

    Builds may run at the same time.

    Args:
        deep: Read every object and published file. Without this, only names and sizes are compared.
    """
    findings = Findings()
    findings.add(faulty_journal(connection, store))
    findings.add(faulty_manifests(connection, store, deep=deep))
    findings.add(faulty_datasets(connection, store, deep=deep))
    for pyramid in (each for layer in layers for each in pyramids_of(connection, layer)):
        with sharing(connection, objects_lock(pyramid.name)):
            rows = RowCheck(connection, database, pyramid.name)
            _check_layer(connection, store, pyramid, deep, findings)
            findings.add(
                Finding(kind, "row", pyramid.name, str(tile)) for kind, tile in rows.faulty_rows()
            )
    return findings


def _check_layer(
    connection: Connection, store: Store, layer: Layer, deep: bool, findings: Findings
) -> None:
    """Check a layer's objects, scenes and targets, and add to `findings`."""
    name = layer.name
    damaged_files = {
        damaged.name: damaged.missing
        for damages in damaged_objects(connection, TileStore(connection, store, name), deep=deep)
        for _, damaged in damages
    }
    findings.add(
        Finding("missing" if missing else "wrong", "object", name, file)
        for file, missing in damaged_files.items()
    )
    try:
        scene_names = missing_scenes(connection, layer)
        findings.add(Finding("missing", "scene", name, scene_name) for scene_name in scene_names)
    except SourceError as error:
        findings.notes.append(f"The source of {name} was not checked: {error.first_sentence}.")
    for target in targets_of(connection, layer):
        with holding(connection, target.lock):
            findings.add(
                Finding(file.kind, "file", name, target.backend.location(file.name))
                for file in faulty_files(target, deep=deep)
            )
