"""Turn a source's rows into features, and check their keys and the size of their properties."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from hashlib import sha256
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core.feature_properties import objects
from geo_assets.project import ResolvedLayer
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.vector.formats.columns import column_texts, key_of
from geo_assets.vector.formats.filters import NEVER, first_zooms
from geo_assets.vector.formats.rows import Rows
from geo_assets.vector.formats.shapes import ProjectedShapes, project_shapes

MAX_PROPERTIES = 100_000
"""The most characters that one feature's properties may have as JSON.

A few larger features would fill a tile.
"""
_MAX_KEY_LENGTH = 500
_CHUNK_ROWS = 10_000
_MAX_EXAMPLES = 5


class FeatureColumns(NamedTuple):
    """Some features, in a canonical form that does not depend on the format of their source."""

    keys: list[str]
    """The values of the key column, which in a tileset follow the sublayer's name and a slash."""
    digests: list[bytes]
    """The SHA-256 of the other fields. Equal features that have no key have equal digests."""
    properties: list[str]
    """The properties, as the text of JSON objects."""
    shapes: list[bytes]
    """The geometries as EWKB, in the grid's CRS."""
    min_zooms: list[int]

    def where(self, mask: NDArray[np.bool_]) -> "FeatureColumns":
        if mask.all():
            return self
        kept = mask.tolist()
        return FeatureColumns._make([*compress(column, kept)] for column in self)


class Chunk(NamedTuple):
    """Some rows that have passed the layer's filters."""

    rows: Rows
    """The batch that they are from."""
    positions: NDArray[Any]
    """Their positions in that batch."""
    dtypes: dict[str, str]
    """The type of each column that goes into the tiles."""
    keys: list[str] | None
    projected: ProjectedShapes
    features: FeatureColumns
    """Those of them that have a geometry on the grid."""


class _Pending(NamedTuple):
    rows: Rows
    numbers: NDArray[Any] | None
    """The number by which a message names each row, if the source has an order."""
    positions: NDArray[Any]
    zooms: NDArray[Any]
    projected: Future[ProjectedShapes]


class FeatureReader:
    """Reads the rows of one plain layer, or of one sublayer, whose keys get a prefix."""

    def __init__(self, layer: ResolvedLayer, prefix: str = "") -> None:
        self._layer, self._grid, self._prefix = layer, layer.recipe.load_grid(), prefix

    def chunks(self, batches: Iterable[Rows]) -> Iterator[Chunk]:
        """Yield at least one chunk for each batch. Raises UnusableScene if a row is not usable.

        GEOS and PROJ release the GIL, so threads project the next chunks while the caller works.
        """
        started, first_row = deque[_Pending](), 0
        with ThreadPoolExecutor(2) as pool:
            for rows in batches:
                zooms = self.zooms(rows)
                (passed,) = np.nonzero(zooms != NEVER)
                for start in range(0, len(passed) or 1, _CHUNK_ROWS):
                    positions = passed[start : start + _CHUNK_ROWS]
                    numbers = first_row + positions + 1 if rows.has_order else None
                    job = pool.submit(
                        project_shapes, rows.shapes[positions], rows.crs, self._grid, numbers
                    )
                    started.append(_Pending(rows, numbers, positions, zooms[positions], job))
                    if len(started) > 2:
                        yield self._finish(started.popleft())
                first_row += len(rows.shapes)
            yield from map(self._finish, started)

    def zooms(self, rows: Rows) -> NDArray[Any]:
        """Return the zoom from which each row is drawn, or `NEVER`."""
        if rows.zooms is not None:
            return rows.zooms
        if filters := self._layer.settings.filters:
            return first_zooms(rows, filters, f"[layers.{self._layer.name}]")
        return np.zeros(len(rows.shapes), np.int16)

    def _finish(self, pending: _Pending) -> Chunk:
        rows, numbers, positions, zooms, job = pending
        dtypes = {name: rows.dtypes[name] for name in self.columns(rows)}
        texts = {name: column_texts(rows.columns[name][positions], dtypes[name]) for name in dtypes}
        properties = objects(texts, len(positions))
        keys, projected = self._keys(texts, numbers), job.result()
        self._check_size(properties, texts, keys or ([] if numbers is None else numbers.tolist()))
        drawn, prefix = projected.drawn, self._prefix
        wkb = shapely.to_wkb(projected.shapes, byte_order=1, include_srid=True).tolist()
        labels = [prefix + key for key in keys] if keys else [prefix] * len(wkb)
        found = FeatureColumns(labels, [], properties, wkb, zooms.tolist()).where(drawn)
        found.digests.extend(
            sha256(f"{key}\0{text}{zoom or ''}\0".encode() + shape).digest()
            for key, text, shape, zoom in zip(found.keys, *found[2:], strict=True)
        )
        return Chunk(rows, positions, dtypes, keys, projected, found)

    def columns(self, rows: Rows) -> list[str]:
        """Return the sorted names of the columns that go into the tiles, including the key."""
        settings, zooms = self._layer.settings, self._layer.settings.property_zooms
        chosen = rows.columns.keys() - {rows.id_column, *rows.technical} if zooms is None else zooms
        names = sorted({*chosen, *filter(None, [settings.key])})
        if len(rows.shapes) and (missing := [name for name in names if name not in rows.columns]):
            setting = "key" if missing[0] == settings.key else "properties"
            raise UnusableScene(
                f"has no column {missing[0]}.\nCorrect {setting} under [layers.{self._layer.name}]."
                f" The file's columns are: {', '.join(rows.columns) or 'none'}."
            )
        return [name for name in names if name in rows.columns]

    def _keys(
        self, texts: dict[str, list[str | None]], numbers: NDArray[Any] | None
    ) -> list[str] | None:
        """Return each row's key, or None without a key. Refuse one that is null or too long."""
        if not (name := self._layer.settings.key):
            return None
        keys = [key_of(text) or "" for text in texts.get(name, ())]
        if bad := [row for row, key in enumerate(keys) if not 0 < len(key) <= _MAX_KEY_LENGTH]:
            examples = ", ".join(map(str, () if numbers is None else numbers[bad[:_MAX_EXAMPLES]]))
            raise UnusableScene(
                f"has {len(bad):,} feature(s) whose {name} is null, or over {_MAX_KEY_LENGTH} "
                f"characters long{examples and f', such as in row(s) {examples}'}."
                f"\nCorrect the source, or change key under [layers.{self._layer.name}]."
            )
        return keys

    def _check_size(
        self, properties: list[str], texts: dict[str, list[str | None]], labels: list[Any]
    ) -> None:
        """Raise UnusableScene if any feature's properties are longer than `MAX_PROPERTIES`."""
        if len(longest := max(properties, key=len, default="")) <= MAX_PROPERTIES:
            return
        row = properties.index(longest)
        column = max(texts, key=lambda name: len(name) + len(texts[name][row] or ""))
        feature = f"feature {labels[row]!r}" if labels else "a feature"
        raise UnusableScene(
            f"has {len(longest):,} characters of properties in {feature}, whose "
            f"largest column is {column[:100]!r}; the limit is {MAX_PROPERTIES:,}.\nChoose fewer "
            f"columns with properties under [layers.{self._layer.name}]."
        )
