"""Read a layer's files as features, and check their keys and the size of their properties."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import shapely

from geo_assets.core.feature_properties import objects
from geo_assets.core.keys import sha256
from geo_assets.project import ResolvedLayer
from geo_assets.sources.files import SceneFiles
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.vector.formats.columns import column_texts, key_of
from geo_assets.vector.formats.opening import Rows, read_rows, reporting_errors
from geo_assets.vector.formats.shapes import ProjectedShapes, project_shapes
from geo_assets.vector.formats.statistics import FileStatistics

MAX_PROPERTIES = 100_000
"""The most characters that one feature's properties may have as JSON.

A few larger features would fill a tile.
"""
_MAX_KEY_LENGTH = 500
_CHUNK_ROWS = 10_000
_MAX_EXAMPLES = 5


class Feature(NamedTuple):
    """One feature, in a canonical form that does not depend on the format of its file."""

    key: str
    """The value of the layer's key column or, if the layer has none, the start of the digest."""
    digest: bytes
    """The SHA-256 of the key, the properties and the geometry."""
    properties: str
    """The properties, as the text of a JSON object."""
    shape: bytes
    """The geometry as EWKB, in the grid's CRS."""


class FeatureReader:
    """Reads the files of one layer. Use one reader for them all, so that it finds repeated keys."""

    def __init__(self, layer: ResolvedLayer) -> None:
        self._layer, self._grid = layer, layer.recipe.load_grid()
        self._file_of_key: dict[str, str] = {}
        self._copies = Counter[bytes]()
        """For a layer without a key, how many identical features have had each digest."""

    def read(self, files: SceneFiles, on_features: Callable[[list[Feature]], None]) -> VectorInfo:
        """Pass a file's features to `on_features` in chunks, and return the file's statistics.

        Features that have no geometry on the grid are counted, but are not passed on.

        Raises:
            SourceError: If the file cannot be used, or if it changes while it is read.
        """
        with reporting_errors(files):
            rows, statistics = read_rows(files, self._layer), FileStatistics()
            names, keys = self._columns(rows), self._keys(rows, files.name)
            for chunk, projected in self._projected_chunks(rows):
                texts = {
                    name: column_texts(rows.columns[name][chunk], rows.dtypes[name])
                    for name in names
                }
                properties = objects(texts, len(projected.shapes))
                drawn = statistics.add(projected)
                wkb = shapely.to_wkb(projected.shapes, byte_order=1, include_srid=True)
                chunk_keys = keys[chunk] if keys else [None] * len(wkb)
                self._check_size(properties, texts, chunk.start, keys)
                on_features(
                    [self._feature(chunk_keys[row], properties[row], wkb[row]) for row in drawn]
                )
            return statistics.summarise(rows, names)

    def _projected_chunks(self, rows: Rows) -> Iterator[tuple[slice, ProjectedShapes]]:
        """Yield each chunk of rows with its projected geometries.

        GEOS and PROJ release the GIL, so threads project the next chunks while the caller works.
        """
        chunks = [
            slice(start, start + _CHUNK_ROWS) for start in range(0, len(rows.shapes), _CHUNK_ROWS)
        ]
        with ThreadPoolExecutor(2) as pool:
            jobs = (
                pool.submit(project_shapes, rows.shapes[chunk], rows.crs, self._grid, chunk.start)
                for chunk in chunks
            )
            started = deque(islice(jobs, 2))
            for chunk in chunks:
                started.extend(islice(jobs, 1))
                yield chunk, started.popleft().result()

    def _feature(self, key: str | None, properties: str, shape: bytes) -> Feature:
        """Compute a feature's digest. Identical features without keys get distinct digests."""
        digest = sha256(f"{key or ''}\0{properties}\0".encode() + shape)
        if key is None:
            self._copies[digest] += 1
            if (copy := self._copies[digest]) > 1:
                digest = sha256(digest + str(copy).encode())
        return Feature(key or digest.hex()[:32], digest, properties, shape)

    def _columns(self, rows: Rows) -> list[str]:
        """Return the sorted names of the columns that go into the tiles, including the key."""
        settings = self._layer.settings
        default = rows.columns.keys() - {rows.id_column}
        chosen = default if settings.properties is None else settings.properties
        names = sorted({*chosen, *filter(None, [settings.key])})
        if len(rows.shapes) and (missing := [name for name in names if name not in rows.columns]):
            setting = "key" if missing[0] == settings.key else "properties"
            raise UnusableScene(
                f"has no column {missing[0]}.\nCorrect {setting} under [layers.{self._layer.name}]."
                f" The file's columns are: {', '.join(rows.columns) or 'none'}."
            )
        return [name for name in names if name in rows.columns]

    def _keys(self, rows: Rows, file_name: str) -> list[str] | None:
        """Return the key of each row, or None if the layer has no key column or the file no rows.

        Raises:
            UnusableScene: If a key is null or too long, or repeats in this or an earlier file.
        """
        if not (name := self._layer.settings.key) or not len(rows.shapes):
            return None
        keys = [*map(key_of, column_texts(rows.columns[name], rows.dtypes[name]))]
        remedy = f"Correct the file, or change key under [layers.{self._layer.name}]."
        if bad_rows := [
            row for row, key in enumerate(keys, 1) if not key or len(key) > _MAX_KEY_LENGTH
        ]:
            raise UnusableScene(
                f"has {len(bad_rows):,} feature(s) whose {name} is null, or over "
                f"{_MAX_KEY_LENGTH} characters long, such as in row(s) "
                f"{', '.join(map(str, bad_rows[:_MAX_EXAMPLES]))}.\n{remedy}"
            )
        counts = Counter(filter(None, keys))
        if repeated := [
            key for key, count in counts.items() if count > 1 or key in self._file_of_key
        ]:
            examples = (
                f"{key!r} (also in {self._file_of_key[key]})"
                if key in self._file_of_key
                else f"{key!r} ({counts[key]} times)"
                for key in repeated[:_MAX_EXAMPLES]
            )
            raise UnusableScene(
                f"has {len(repeated):,} value(s) of {name} that repeat, such as "
                f"{', '.join(examples)}.\n{remedy}"
            )
        self._file_of_key |= dict.fromkeys(counts, file_name)
        return list(counts)

    def _check_size(
        self,
        properties: list[str],
        texts: dict[str, list[str | None]],
        first_row: int,
        keys: list[str] | None,
    ) -> None:
        """Raise UnusableScene if any feature's properties are longer than `MAX_PROPERTIES`."""
        if len(longest := max(properties, key=len)) <= MAX_PROPERTIES:
            return
        row = properties.index(longest)
        column = max(texts, key=lambda name: len(name) + len(texts[name][row] or ""))
        feature = repr(keys[first_row + row]) if keys else first_row + row + 1
        raise UnusableScene(
            f"has {len(longest):,} characters of properties in feature {feature}, whose largest "
            f"column is {column[:100]!r}; the limit is {MAX_PROPERTIES:,}.\nChoose fewer columns "
            f"with properties under [layers.{self._layer.name}]."
        )
