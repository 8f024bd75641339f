"""Commit a batch: make its tiles durable, and then record them in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from geo_assets.core.errors import BuildError
from geo_assets.core.geometry.tile_extents import extent_of
from geo_assets.core.keys import sha256, work_key
from geo_assets.engine.protocols import Work
from geo_assets.engine.reproducibility import versions_for_step
from geo_assets.ledger import journal, manifest
from geo_assets.ledger.batch import Batch
from geo_assets.ledger.entries import NewestVersion, insert_entries, record_versions
from geo_assets.ledger.manifest import TileVersion
from geo_assets.ledger.packs.layout import Pack
from geo_assets.ledger.packs.table import record_packs
from geo_assets.ledger.pending import clear_pending
from geo_assets.ledger.plans import ContentOf, checksum_of
from geo_assets.ledger.rows import Author, FileMetadata, Input, Step, step_rows
from geo_assets.sql import Connection, run
from geo_assets.sql.addresses import as_columns
from geo_assets.storage.store import Store, StoreObject, manifest_name


@dataclass(frozen=True, slots=True)
class TileCounts:
    """What a commit changed. The counts leave out empty tiles."""

    built: int = 0
    removed: int = 0
    size: int = 0
    manifest: str | None = None
    reused: int = 0
    """The number of built tiles that the store already had."""
    resumed: int = 0
    """The number of metatiles whose packs an earlier run had stored and not committed."""
    restored: int = 0
    """The number of tiles that were built again under the same key, because they were lost."""

    def __add__(self, other: "TileCounts") -> "TileCounts":
        return TileCounts(
            self.built + other.built,
            self.removed + other.removed,
            self.size + other.size,
            other.manifest or self.manifest,
            self.reused + other.reused,
            self.resumed + other.resumed,
            self.restored + other.restored,
        )


def commit_batch(
    work: Work,
    content: ContentOf,
    packs: Sequence[Pack],
    store: Store,
    connection: Connection,
    author: Author,
) -> TileCounts:
    """Record a batch whose objects have been stored, and return what changed.

    Raises:
        Superseded: If another run committed the same work first. Nothing is recorded then.
    """
    batch = work.batch
    restored = _restored(batch, content)
    inputs, versions = _versions(work, content)
    if not versions:
        if restored.built:
            store.flush()
        with connection.transaction():
            _claim(connection, batch, packs)
        return restored

    revision, step = batch.revision, _step(connection, batch, inputs, author)
    # The manifest is written first, so that no row ever names a missing object.
    product = _write_manifest(store, batch, versions)
    run(connection, "make_month", moment=step.performed_at)
    with connection.transaction():
        _claim(connection, batch, packs)
        _record_tiles(connection, batch, step, versions)
        # The journal comes last, because every commit in the database waits for its lock.
        kind = "block" if batch.block else "overviews"
        label = f"{revision.layer}, {batch.label}, revision {revision.number}"
        rows = step_rows(step, label, product, revision.layer)
        journal.append(connection, kind, revision.layer, rows, revision=revision.number)

    before = batch.difference.ledger
    blank = (version.tile for version in versions if version.sha256 is None)
    return restored + TileCounts(
        built=sum(version.sha256 is not None for version in versions),
        removed=sum(tile in before and before[tile].content.sha256 is not None for tile in blank),
        size=sum(version.size or 0 for version in versions),
        manifest=product.sha256.hex(),
    )


def _restored(batch: Batch, content: ContentOf) -> TileCounts:
    """Count the restored tiles. They get no new version, so their bytes must be as before."""
    layer, lost = batch.revision.layer, batch.difference.lost
    for tile in lost:
        if content(tile).sha256 != batch.difference.ledger[tile].content.sha256:
            raise BuildError(
                f"Tile {tile} of {layer} was lost, and rendering it again gave other bytes. This "
                "can happen after an upgrade of GDAL.\n"
                f"Change version under [layers.{layer}] to rebuild the layer."
            )
    size = sum(content(tile).size for tile in lost)
    return TileCounts(built=len(lost), restored=len(lost), size=size)


def _claim(connection: Connection, batch: Batch, packs: Sequence[Pack]) -> None:
    """Mark the batch's work as done. Raises Superseded if another run has already done so."""
    layer = batch.revision.layer
    clear_pending(connection, batch.claim)
    record_packs(connection, layer, packs)
    if lost := batch.difference.lost:
        run(connection, "mark_found", layer=layer, **as_columns(lost))
    if batch.block:
        where = {"layer": layer, "revision": batch.revision.number}
        checksum = checksum_of(batch.difference.plan)
        run(connection, "mark_block_built", **where, **batch.block._asdict(), checksum=checksum)


def _record_tiles(
    connection: Connection, batch: Batch, step: Step, versions: Sequence[TileVersion]
) -> None:
    layer, number, now = batch.revision.layer, batch.revision.number, step.performed_at
    record_versions(
        connection, versions, layer=layer, revision=number, step_id=step.id, built_at=now
    )
    run(connection, "delete_tiles", layer=layer, **as_columns(version.tile for version in versions))
    present = [
        NewestVersion(version.tile, now, version.sha256 is None)
        for version in versions
        if version.work_key
    ]
    insert_entries(connection, layer, batch.revision.recipe.load_grid(), present)


def _versions(work: Work, content: ContentOf) -> tuple[list[Input], list[TileVersion]]:
    """Return the step's inputs, and the batch's new tile versions ordered by address."""
    batch = work.batch
    numbers: dict[Input, int] = {}
    versions = [TileVersion(tile) for tile in batch.difference.gone]
    lost = set(batch.difference.lost)
    for tile, planned in batch.difference.stale.items():
        if tile in lost:
            continue
        inputs, used, stored = work.inputs(tile), work.used_inputs(tile, content), content(tile)
        versions.append(
            TileVersion(
                tile,
                planned.work_key,
                planned.source_digest,
                stored.sha256,
                stored.size,
                stored.valid_percent,
                [numbers.setdefault(input_, len(numbers)) for input_ in inputs],
                [numbers[input_] for input_ in inputs if input_ in used],
                stored.left_out,
            )
        )
    return list(numbers), sorted(versions, key=lambda version: version.tile)


def _step(connection: Connection, batch: Batch, inputs: Sequence[Input], author: Author) -> Step:
    revision = batch.revision
    parameters = {
        "layer": revision.layer,
        "revision": revision.number,
        "block": batch.block and str(batch.block),
        "recipe": revision.recipe.settings(),
        "recipe_version": revision.recipe.digest().hex(),
        "libraries": versions_for_step(connection, revision.recipe),
    }
    algorithm = manifest.BLOCK_ALGORITHM if batch.block else manifest.OVERVIEW_ALGORITHM
    version = str(revision.recipe.renderer)
    all_inputs = [*inputs, *revision.references]
    return Step(algorithm, version, parameters, all_inputs, author, datetime.now(UTC))


def _write_manifest(store: Store, batch: Batch, versions: Sequence[TileVersion]) -> FileMetadata:
    revision, grid = batch.revision, batch.revision.recipe.load_grid()
    data = manifest.pack_manifest(
        revision.layer, revision.number, revision.recipe.digest(), versions
    )
    name = manifest_name(revision.layer, sha256(data))
    store.put([StoreObject(name, data)])
    store.flush()  # This makes the tiles durable as well as the manifest.
    extent = extent_of([version.tile for version in versions if _is_on_grid(batch, version)], grid)
    return FileMetadata(store.uri(name), sha256(data), manifest.MEDIA_TYPE, extent, grid.srid)


def _is_on_grid(batch: Batch, version: TileVersion) -> bool:
    """Return False for a removed tile of an earlier recipe, which may have used another grid."""
    if version.work_key:
        return True
    recipe, entry = batch.revision.recipe, batch.difference.ledger[version.tile]
    return entry.work_key == work_key(
        recipe.grid, version.tile, entry.source_digest, recipe.digest()
    )
