"""A layer's files as features."""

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
from geo_assets.vector.formats.opening import Rows, blaming, read_rows
from geo_assets.vector.formats.shapes import Placed, place_shapes
from geo_assets.vector.formats.statistics import Tally

MAX_PROPERTIES = 100_000
"""In characters, of one feature. With more, a few would fill a tile."""
_MAX_KEY = 500
_AT_ONCE = 10_000
_EXAMPLES = 5


class Feature(NamedTuple):
    key: str
    digest: bytes
    properties: str
    """A JSON object."""
    shape: bytes
    """EWKB, in the grid's CRS."""


class FeatureReader:
    """For all of a layer's files, across which a key may not repeat."""

    def __init__(self, layer: ResolvedLayer) -> None:
        self._layer, self._grid = layer, layer.recipe.load_grid()
        self._files: dict[str, str] = {}
        """The name of the one that has each key."""
        self._copies = Counter[bytes]()

    def read(self, files: SceneFiles, take: Callable[[list[Feature]], None]) -> VectorInfo:
        """Hands over the features some at a time. Raises SourceError."""
        with blaming(files):
            rows, tally = read_rows(files, self._layer), Tally()
            names, keys = self._columns(rows), self._keys(rows, files.name)
            for span, placed in self._placed(rows):
                texts = {n: column_texts(rows.columns[n][span], rows.dtypes[n]) for n in names}
                properties, drawn = objects(texts, len(placed.shapes)), tally.add(placed)
                wkb = shapely.to_wkb(placed.shapes, byte_order=1, include_srid=True)
                some = keys[span] if keys else [None] * len(wkb)
                self._check_size(properties, texts, span.start, keys)
                take([self._feature(some[at], properties[at], wkb[at]) for at in drawn])
            return tally.table(rows, names)

    def _placed(self, rows: Rows) -> Iterator[tuple[slice, Placed]]:
        """GEOS and PROJ leave the interpreter free, so the next are placed meanwhile."""
        spans = [slice(at, at + _AT_ONCE) for at in range(0, len(rows.shapes), _AT_ONCE)]
        with ThreadPoolExecutor(2) as pool:
            jobs = (
                pool.submit(place_shapes, rows.shapes[span], rows.crs, self._grid, span.start)
                for span in spans
            )
            started = deque(islice(jobs, 2))
            for span in spans:
                started.extend(islice(jobs, 1))
                yield span, started.popleft().result()

    def _feature(self, key: str | None, properties: str, shape: bytes) -> Feature:
        digest = sha256(f"{key or ''}\0{properties}\0".encode() + shape)
        if key is None:
            self._copies[digest] += 1
            if (copy := self._copies[digest]) > 1:
                digest = sha256(digest + str(copy).encode())
        return Feature(key or digest.hex()[:32], digest, properties, shape)

    def _columns(self, rows: Rows) -> list[str]:
        settings = self._layer.settings
        usual = rows.columns.keys() - {rows.numbering}
        chosen = usual if settings.properties is None else settings.properties
        names = sorted({*chosen, *filter(None, [settings.key])})
        if len(rows.shapes) and (missing := [name for name in names if name not in rows.columns]):
            raise UnusableScene(
                f"has no column {missing[0]}.\nCorrect "
                f"{'key' if missing[0] == settings.key else 'properties'} under "
                f"[layers.{self._layer.name}]. It has: {', '.join(rows.columns) or 'none'}."
            )
        return [name for name in names if name in rows.columns]

    def _keys(self, rows: Rows, file: str) -> list[str] | None:
        if not (name := self._layer.settings.key) or not len(rows.shapes):
            return None
        keys = [*map(key_of, column_texts(rows.columns[name], rows.dtypes[name]))]
        remedy = f"Correct the file, or key under [layers.{self._layer.name}]."
        if bad := [at for at, key in enumerate(keys, 1) if not key or len(key) > _MAX_KEY]:
            raise UnusableScene(
                f"has {len(bad):,} feature(s) whose {name} is null, or over {_MAX_KEY} characters "
                f"long, such as in row(s) {', '.join(map(str, bad[:_EXAMPLES]))}.\n{remedy}"
            )
        counts = Counter(filter(None, keys))
        if repeated := [key for key, count in counts.items() if count > 1 or key in self._files]:
            examples = (
                f"{key!r} (also in {self._files[key]})"
                if key in self._files
                else f"{key!r} ({counts[key]} times)"
                for key in repeated[:_EXAMPLES]
            )
            raise UnusableScene(
                f"has {len(repeated):,} value(s) of {name} that repeat, such as "
                f"{', '.join(examples)}.\n{remedy}"
            )
        self._files |= dict.fromkeys(counts, file)
        return list(counts)

    def _check_size(
        self,
        properties: list[str],
        texts: dict[str, list[str | None]],
        first_row: int,
        keys: list[str] | None,
    ) -> None:
        if len(longest := max(properties, key=len)) <= MAX_PROPERTIES:
            return
        at = properties.index(longest)
        column = max(texts, key=lambda name: len(name) + len(texts[name][at] or ""))
        feature = repr(keys[first_row + at]) if keys else first_row + at + 1
        raise UnusableScene(
            f"has {len(longest):,} characters of properties in feature {feature}, whose largest "
            f"column is {column[:100]!r}; the limit is {MAX_PROPERTIES:,}.\nChoose fewer columns "
            f"with properties under [layers.{self._layer.name}]."
        )
