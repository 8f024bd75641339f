"""Read a vector file in chunks, and check that no key repeats."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.datums import transformation_digest
from geo_assets.project import ResolvedLayer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.vector.formats.features import Chunk, FeatureReader
from geo_assets.vector.formats.opening import read_rows, reporting_errors
from geo_assets.vector.formats.statistics import FileStatistics
from geo_assets.vector.index import is_among
from geo_assets.vector.inventory import (
    DRAWN,
    ENTRY,
    REPAIRED,
    WITHOUT_GEOMETRY,
    Entries,
    key_hashes,
)

_MAX_EXAMPLES = 5

OnChunk = Callable[[Chunk], None]


def entries_of(chunk: Chunk) -> Entries:
    """Return the inventory's entry for each row of a chunk."""
    projected, entries = chunk.projected, np.zeros(len(chunk.positions), ENTRY)
    entries["digest"][projected.drawn] = [feature.digest for feature in chunk.features]
    entries["key"] = key_hashes(chunk.keys) if chunk.keys else 0
    flags = (
        (projected.drawn, DRAWN),
        (projected.repaired, REPAIRED),
        (projected.without_geometry, WITHOUT_GEOMETRY),
    )
    entries["state"] = sum(mask * flag for mask, flag in flags)
    return entries


def read_file(
    layer: ResolvedLayer, prefix: str, files: SceneFiles, on_chunk: OnChunk
) -> VectorInfo:
    """Pass a file's rows to `on_chunk`, and return the file's statistics.

    Raises:
        SourceError: If the file cannot be used, or if it changes while it is read.
    """
    statistics, dtypes = FileStatistics(), dict[str, str]()
    with reporting_errors(files), closing(read_rows(files, layer)) as batches:
        for chunk in FeatureReader(layer, prefix).chunks(batches):
            statistics.add(chunk.projected)
            dtypes |= chunk.dtypes
            on_chunk(chunk)
    return as_part(statistics.summarise(chunk.rows, dtypes), layer, prefix)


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
