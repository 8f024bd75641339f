"""Ingest a layer's source: observe it, and record a new revision if anything has changed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, fields, replace

from psycopg.types.json import Jsonb

from geo_assets.core.geometry.environment import environment_digest
from geo_assets.engine.context import Engine
from geo_assets.engine.observation import Observation, observe
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.periods import observe_periods
from geo_assets.ledger import journal
from geo_assets.ledger.backup import copy_journal
from geo_assets.ledger.features import record_features, store_features
from geo_assets.ledger.journal import Row
from geo_assets.ledger.pending import add_pending
from geo_assets.ledger.releases import references_of
from geo_assets.ledger.rows import Author, scene_input, scene_row, source_row
from geo_assets.lineage.records import last_correction
from geo_assets.lineage.references import reference_facts, reference_id
from geo_assets.project import Layer
from geo_assets.sources.listing import fingerprint
from geo_assets.sql import Connection, fetch_one, query, run
from geo_assets.sql.locks import holding, ingest_lock, objects_lock, sharing
from geo_assets.storage.store import Store


def ingest(engine: Engine, layer: Layer, author: Author, options: IngestOptions) -> Observation:
    """Observe the layer's source. If anything has changed, open a revision with its pending work.

    A period's pyramid stands for its whole layer here, because they have one source.

    Raises:
        GeoAssetsError: If the source or the settings cannot be used. Nothing is recorded then.
    """
    layer = layer.whole
    with engine.database.connect() as connection:
        copy_journal(connection, engine.store)  # This also detects a lost store or database.
        with (
            sharing(connection, objects_lock(layer.name)),
            holding(connection, ingest_lock(layer.name)),
        ):
            resolved = layer.resolve()
            observation = observe(
                connection,
                engine.cache,
                resolved,
                rehash=options.rehash,
                settle=options.settle,
                submit=engine.workers.submit,
            )
            if not options.allow_withdrawal:
                observation.refuse_mass_withdrawal()
            listing = (scene.files for scene in observation.scenes)
            observations = [observation, *observe_periods(connection, engine.cache, observation)]
            _record(connection, engine.store, observations, fingerprint(resolved, listing), author)
        copy_journal(connection, engine.store)
    return observation


def _record(
    connection: Connection,
    store: Store,
    observations: list[Observation],
    source_fingerprint: bytes,
    author: Author,
) -> None:
    """Record the observations of a layer and then of its periods, in one transaction."""
    with connection.transaction():
        # These come first, because each waits for running commits and blocks new ones.
        for seen in observations:
            run(
                connection,
                "move_head",
                layer=seen.layer.name,
                revision=seen.revision,
                fingerprint=source_fingerprint,
                environment=environment_digest(),
                delivered_at=seen.delivered_at,
            )
        for seen in observations:
            if seen.opens_revision:
                manifests = _record_features(connection, store, seen)
                _open_revision(connection, seen, seen.revision, author, manifests)
            _update_scenes(connection, seen)
            seen.survey.record(connection)
        run(connection, "clear_difference", layer=observations[0].layer.name)


def _record_features(connection: Connection, store: Store, seen: Observation) -> list[Row]:
    """Write any new features to the database and meanwhile to the store. Return the manifests."""
    where = seen.layer.name, seen.revision, seen.survey.feature_versions
    with ThreadPoolExecutor(1) as background:
        manifests = background.submit(store_features, store, *where)
        record_features(connection, *where)
        return manifests.result()


def _open_revision(
    connection: Connection,
    observation: Observation,
    number: int,
    author: Author,
    manifests: list[Row],
) -> None:
    """Insert the revision's pending work, and append the revision to the journal."""
    name, recipe = observation.layer.name, observation.layer.recipe
    if observation.replans_everything:  # The new layout may divide the layer into different blocks.
        run(connection, "drop_pending", layer=name)
        run(connection, "drop_blocks", layer=name)
    add_pending(connection, name, number, observation.layout, observation.changed_work(connection))

    journal.lock(connection)  # Another layer may be recording the same recipe or sources.
    known = fetch_one(connection, "knows_recipe", version=recipe.digest()).present
    revision = {
        "layer": name,
        "number": number,
        "recipe_version": recipe.digest(),
        **asdict(observation.layout),
        "observed_at": observation.observed_at,
        **asdict(author),
    }
    sources, changes = _scene_rows(connection, observation, number)
    files, references = _reference_rows(connection, observation, number)
    rows: dict[str, list[Row]] = {
        "recipe": [] if known else [{"version": recipe.digest(), "settings": recipe.settings()}],
        "revision": [revision],
        "source": _not_yet_recorded(connection, sources + files),
        "scene_change": changes,
        "reference": references,
        "feature_manifest": manifests,
    }
    changed = {change["name"] for change in changes}
    listed = {s.name: s.files.unsigned().to_json() for s in observation.scenes if s.name in changed}
    journal.append(
        connection, "revision", name, rows, delivered_at=observation.delivered_at, files=listed
    )


def _not_yet_recorded(connection: Connection, sources: list[Row]) -> list[Row]:
    rows = {row["id"]: row for row in sources}
    for known in run(connection, "known_sources", ids=list(rows)):
        del rows[known.id]
    return list(rows.values())


def _reference_rows(
    connection: Connection, observation: Observation, number: int
) -> tuple[list[Row], list[Row]]:
    """Return the new rows of the tables `source` and `reference`."""
    layer, sources, references = observation.layer, [], list[Row]()
    before = references_of(connection, layer.name, number - 1)
    for kind in layer.references:
        facts = reference_facts(layer, kind)
        id_ = reference_id(facts)
        if (previous := before.get(kind)) and previous.uri == facts.uri:
            facts = replace(facts, supersedes=last_correction(connection, previous.id))
        sources.append(source_row(id_, facts, observation.observed_at))
        references.append({"layer": layer.name, "revision": number, "kind": kind, "source_id": id_})
    return sources, references


def _scene_rows(
    connection: Connection, observation: Observation, number: int
) -> tuple[list[Row], list[Row]]:
    """Return the new rows of the tables `source` and `scene_change`."""
    head = observation.head
    before = (
        {old.name: record for old, record in zip(head.scenes, head.inputs, strict=True)}
        if head
        else {}
    )
    sources, changes = {}, list[Row]()
    for kind in (field.name for field in fields(observation.changes)):
        for scene in getattr(observation.changes, kind):
            change = {
                "layer": observation.layer.name,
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
                sources[new.id] = scene_row(scene, observation.observed_at, supersedes)
            facts = {"facts": scene.facts.to_json(), "acquired_at": scene.acquired_at}
            changes.append({**change, **new.column, **facts})
    return list(sources.values()), changes


def _update_scenes(connection: Connection, observation: Observation) -> None:
    """Store the current listing of each scene, so that unchanged files are not hashed again."""
    name = observation.layer.name
    unchanged = set(observation.head.scenes if observation.head else ())
    run(
        connection,
        "delete_scenes",
        layer=name,
        names=[s.name for s in observation.changes.withdrawn],
    )
    connection.cursor().executemany(
        query("put_scene"),
        [
            {"layer": name, "name": scene.name, "files": Jsonb(scene.files.to_json())}
            for scene in observation.scenes
            if scene not in unchanged
        ],
    )
