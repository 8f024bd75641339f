"""Read a vector file in chunks, and check that no key repeats."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.project import ResolvedLayer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.vector.earlier_rows import EarlierRows, row_digests
from geo_assets.vector.formats.features import Chunk, FeatureReader
from geo_assets.vector.formats.filters import NEVER
from geo_assets.vector.formats.opening import read_rows, reporting_errors
from geo_assets.vector.formats.rows import Rows
from geo_assets.vector.formats.statistics import FileStatistics
from geo_assets.vector.index import SIDES, is_among
from geo_assets.vector.inventory import (
    DRAWN,
    FILE_ENTRY,
    Entries,
    counts_of,
    entries_of,
    key_hashes,
)

_MAX_EXAMPLES = 5

OnChunk = Callable[[Chunk], None]


def read_file(
    layer: ResolvedLayer,
    prefix: str,
    files: SceneFiles,
    on_chunk: OnChunk,
    on_entries: Callable[[Entries], None] = lambda _: None,
    earlier: EarlierRows | None = None,
) -> VectorInfo:
    """Pass a file's rows to `on_chunk` and their entries to `on_entries`, and describe the file.

    A row that `earlier` knows is not parsed, so only its entry is passed on.

    Raises:
        SourceError: If the file cannot be used, or if it changes while it is read.
    """
    reader, statistics = FeatureReader(layer, prefix), FileStatistics()
    dtypes, states = dict[str, str](), list[NDArray[Any]]()

    def take(entries: Entries, bounds: NDArray[Any], corners: NDArray[Any]) -> None:
        drawn = entries[entries["state"] & DRAWN > 0]
        statistics.add(drawn["degrees"], bounds, (drawn["area"], drawn["length"], corners))
        states.append(entries["state"].copy())
        on_entries(entries)

    def without_known(rows: Rows) -> Rows:
        zooms = reader.zooms(rows)
        digests = row_digests(rows, reader.columns(rows), zooms)
        if earlier:
            is_known, entries, features = earlier.keep_known(digests)
            bounds = np.column_stack([features[side] for side in SIDES])
            take(entries, bounds, features["corners"])
            zooms = np.where(is_known, NEVER, zooms)
        return replace(rows, zooms=zooms, digests=digests)

    with reporting_errors(files), closing(read_rows(files, layer)) as batches:
        for chunk in reader.chunks(map(without_known, batches)):
            shapes = chunk.projected.shapes[chunk.projected.drawn]
            entries = entries_of(chunk, FILE_ENTRY)
            take(entries, shapely.bounds(shapes), shapely.get_num_coordinates(shapes))
            dtypes |= chunk.dtypes
            on_chunk(chunk)
    info = VectorInfo(
        media_type=chunk.rows.media_type,
        **statistics.summarise(chunk.rows.crs, dtypes),
        **counts_of(np.concatenate(states)),
    )
    return as_part(info, layer, prefix)


def as_part(info: VectorInfo, layer: ResolvedLayer, prefix: str) -> VectorInfo:
    """Add what does not depend on the rows."""
    transformation = transformation_digest(info.crs, layer.recipe.load_grid().crs)
    return replace(info, transformation=transformation, sublayer=prefix.removesuffix("/") or None)


def refuse_repeated_keys(
    layer: ResolvedLayer,
    hashes: Mapping[SceneFiles, NDArray[Any]],
    read_again: Callable[[SceneFiles, OnChunk], object],
) -> None:
    """Raise SourceError if a key repeats. The scenes in which a hash does are read to name it."""
    if not (column := layer.settings.key):
        return
    ordered = np.sort(np.concatenate(list(hashes.values())))
    repeated, first_file = ordered[1:][ordered[1:] == ordered[:-1]], dict[str, str]()
    for files in (files for files, own in hashes.items() if np.isin(own, repeated).any()):
        counts = Counter[str]()

        def count(chunk: Chunk, counts: Counter[str] = counts) -> None:
            keys = chunk.keys or []
            counts.update(compress(keys, is_among(key_hashes(keys), repeated)))

        read_again(files, count)
        if found := [key for key, times in counts.items() if times > 1 or key in first_file]:
            examples = (
                f"{key!r} (also in {first_file[key]})"
                if key in first_file
                else f"{key!r} ({counts[key]} times)"
                for key in found[:_MAX_EXAMPLES]
            )
            raise SourceError(
                f"{files.label} has {len(found):,} value(s) of {column} that repeat, such as "
                f"{', '.join(examples)}.\n"
                f"Correct the source, or change key under [layers.{layer.name}]."
            )
        first_file |= dict.fromkeys(counts, files.name)
