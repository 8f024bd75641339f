"""Comparing ledger, store, sources and published copies. Nothing is changed."""

from geo_assets.core.errors import SourceError
from geo_assets.maintenance.checks.files import faulty_files
from geo_assets.maintenance.checks.ledger import faulty_rows, missing_scenes
from geo_assets.maintenance.checks.objects import damaged_objects
from geo_assets.maintenance.checks.record import faulty_datasets, faulty_journal, faulty_manifests
from geo_assets.maintenance.findings import Finding, Findings
from geo_assets.project import Layer
from geo_assets.publish.target import targets_of
from geo_assets.sql import Connection
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.storage.store import Store


def check_all(
    connection: Connection, store: Store, layers: list[Layer], *, deep: bool = False
) -> Findings:
    """The layers, and what they all share. Builds may run meanwhile."""
    found = Findings()
    found.add(faulty_journal(connection, store))
    found.add(faulty_manifests(connection, store, deep=deep))
    found.add(faulty_datasets(connection, store, deep=deep))
    for layer in layers:
        with sharing(connection, objects_lock(layer.name)):
            _check_layer(connection, store, layer, deep, found)
    return found


def _check_layer(
    connection: Connection, store: Store, layer: Layer, deep: bool, found: Findings
) -> None:
    name = layer.name
    for damage in damaged_objects(connection, store, name, deep=deep):
        found.add(
            Finding("missing" if one.missing else "wrong", "object", name, one.name)
            for one in damage
        )
    found.add(Finding(kind, "row", name, str(tile)) for kind, tile in faulty_rows(connection, name))
    try:
        gone = missing_scenes(connection, layer)
        found.add(Finding("missing", "scene", name, scene) for scene in gone)
    except SourceError as error:
        found.notes.append(f"The source of {name} was not checked: {error.first_sentence}.")
    for target in targets_of(connection, layer):
        with holding(connection, target.lock):
            faults = faulty_files(target, deep=deep)
            found.add(
                Finding(one.kind, "file", name, target.destination.location(one.name))
                for one in faults
            )
