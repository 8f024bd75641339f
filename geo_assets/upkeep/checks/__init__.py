"""Comparing ledger, store, sources and published copies. Nothing is changed."""

from geo_assets.delivery.target import targets_of
from geo_assets.errors import SourceError
from geo_assets.project import Layer
from geo_assets.sql import Connection
from geo_assets.sql.locks import holding, objects_lock, sharing
from geo_assets.store import Store
from geo_assets.upkeep.checks.files import faulty_files
from geo_assets.upkeep.checks.ledger import faulty_rows, missing_scenes
from geo_assets.upkeep.checks.objects import damaged_objects
from geo_assets.upkeep.checks.record import faulty_datasets, faulty_journal, faulty_manifests
from geo_assets.upkeep.findings import Finding, Findings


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
                Finding(one.kind, "file", name, target.shelf.location(one.name)) for one in faults
            )
