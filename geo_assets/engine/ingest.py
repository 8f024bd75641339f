"""Recording an observation: as a new revision with its pending work, if anything differs."""

from dataclasses import asdict, fields, replace

from psycopg.types.json import Jsonb

from geo_assets.core.geometry.datums import environment_digest
from geo_assets.engine.observation import Observation, observe, work_asked
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.features import record_features, store_features
from geo_assets.ledger.journal import Row
from geo_assets.ledger.pending import add_pending
from geo_assets.ledger.rows import Author, scene_input, scene_row, source_row
from geo_assets.lineage.records import last_correction
from geo_assets.lineage.references import reference_facts, reference_id, references_of
from geo_assets.project import Layer
from geo_assets.sources.listing import fingerprint
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.locks import holding, ingest_lock, objects_lock, sharing
from geo_assets.storage.store import Store


def ingest(
    connection: Connection,
    store: Store,
    layer: Layer,
    author: Author,
    *,
    rehash: bool = False,
    allow_withdrawal: bool = False,
    settle: bool = False,
) -> tuple[int, Observation]:
    """Observe the layer's source. Returns the head revision's number, and what was seen."""
    copy_journal(connection, store)  # Which notices a lost store or database.
    with (
        sharing(connection, objects_lock(layer.name)),
        holding(connection, ingest_lock(layer.name)),
    ):
        layer = layer.pinned()  # So that the fingerprint is of what was observed.
        seen = observe(connection, layer, rehash=rehash, settle=settle)
        if not allow_withdrawal:
            seen.refuse_mass_withdrawal()
        is_new = bool(seen.changes) or seen.reshapes
        number = (seen.head.number if seen.head else 0) + is_new
        features = seen.delivery.versions if seen.delivery else []
        manifests = store_features(store, layer.name, number, features)
        with connection.transaction():
            run(  # First: it waits for commits under way, and holds off others.
                connection,
                "move_head",
                layer=layer.name,
                revision=number,
                fingerprint=fingerprint(layer, (scene.files for scene in seen.scenes)),
                environment=environment_digest(),
                delivered_at=seen.delivered_at,
            )
            if is_new:
                record_features(connection, layer.name, number, features)
                _open_revision(connection, seen, number, author, manifests)
            _update_scenes(connection, seen)
    copy_journal(connection, store)
    return number, seen


def _open_revision(
    connection: Connection, seen: Observation, number: int, author: Author, manifests: list[Row]
) -> None:
    name, recipe = seen.layer.name, seen.layer.recipe
    if seen.reshapes:  # Old work may be cut into other blocks. All of it is asked for again.
        run(connection, "drop_pending", layer=name)
        run(connection, "drop_blocks", layer=name)
    add_pending(connection, name, number, seen.layout, work_asked(connection, seen))

    journal.lock(connection)  # Another layer may be recording the same recipe or sources.
    known = fetch_one(connection, "knows_recipe", version=recipe.digest()).present
    revision = {
        "layer": name,
        "number": number,
        "recipe_version": recipe.digest(),
        **asdict(seen.layout),
        "observed_at": seen.observed_at,
        **asdict(author),
    }
    sources, changes = _scene_rows(connection, seen, number)
    files, references = _reference_rows(connection, seen, number)
    rows: dict[str, list[Row]] = {
        "recipe": [] if known else [{"version": recipe.digest(), "settings": recipe.settings()}],
        "revision": [revision],
        "source": _unknown(connection, sources + files),
        "scene_change": changes,
        "reference": references,
        "feature_manifest": manifests,
    }
    changed = {change["name"] for change in changes}
    listed = {s.name: s.files.unsigned().to_json() for s in seen.scenes if s.name in changed}
    journal.append(connection, "revision", name, rows, delivered_at=seen.delivered_at, files=listed)


def _unknown(connection: Connection, sources: list[Row]) -> list[Row]:
    rows = {row["id"]: row for row in sources}
    for known in run(connection, "known_sources", ids=list(rows)):
        del rows[known.id]
    return list(rows.values())


def _reference_rows(
    connection: Connection, seen: Observation, number: int
) -> tuple[list[Row], list[Row]]:
    """For `source` and for `reference`."""
    layer, sources, references = seen.layer, [], list[Row]()
    before = references_of(connection, layer.name, number - 1)
    for kind, file in layer.references.items():
        facts = reference_facts(kind, file, layer.recipe.load_grid())
        id_ = reference_id(facts)
        if (was := before.get(kind)) and was.uri == facts.uri:
            facts = replace(facts, supersedes=last_correction(connection, was.id))
        sources.append(source_row(id_, facts, seen.observed_at))
        references.append({"layer": layer.name, "revision": number, "kind": kind, "source_id": id_})
    return sources, references


def _scene_rows(
    connection: Connection, seen: Observation, number: int
) -> tuple[list[Row], list[Row]]:
    """For `source` and for `scene_change`."""
    head = seen.head
    before = {s.name: one for s, one in zip(head.scenes, head.inputs, strict=True)} if head else {}
    sources, changes = {}, list[Row]()
    for kind in (field.name for field in fields(seen.changes)):
        for scene in getattr(seen.changes, kind):
            change = {
                "layer": seen.layer.name,
                "name": scene.name,
                "revision": number,
                "kind": kind,
                "sha256": scene.digest,
            }
            if kind == "withdrawn":
                changes.append({**change, **before[scene.name].column})
                continue
            new = scene_input(scene)
            if new.kind == "source":
                corrects = kind == "corrected" and before[scene.name].kind == "source"
                supersedes = before[scene.name].id if corrects else None
                supersedes = last_correction(connection, supersedes)
                sources[new.id] = scene_row(scene, seen.observed_at, supersedes)
            facts = {"facts": scene.facts.to_json(), "acquired_at": scene.acquired_at}
            changes.append({**change, **new.column, **facts})
    return list(sources.values()), changes


def _update_scenes(connection: Connection, seen: Observation) -> None:
    name = seen.layer.name
    unchanged = set(seen.head.scenes if seen.head else ())
    run(connection, "delete_scenes", layer=name, names=[s.name for s in seen.changes.withdrawn])
    connection.cursor().executemany(
        query("put_scene"),
        [
            {"layer": name, "name": scene.name, "files": Jsonb(scene.files.to_json())}
            for scene in seen.scenes
            if scene not in unchanged
        ],
    )
