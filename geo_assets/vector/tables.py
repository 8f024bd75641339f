"""Read the rows of a PostGIS table as features, and describe the table."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from geo_assets.core.errors import SourceError
from geo_assets.core.geometry.lonlat import LONLAT, WORLD, to_lonlat
from geo_assets.project import ResolvedLayer
from geo_assets.sources.postgis.relation import Relation
from geo_assets.sources.scene_errors import UnusableScene
from geo_assets.sources.scene_info import VectorInfo
from geo_assets.sources.vector_files.surfaces import simplify_types
from geo_assets.vector.formats.features import FeatureReader
from geo_assets.vector.formats.rows import Rows, as_objects
from geo_assets.vector.formats.statistics import box_around, measured
from geo_assets.vector.index import SIDES, DigestLookup, Index
from geo_assets.vector.inventory import (
    ENTRY,
    Entries,
    counts_of,
    entries_of,
)
from geo_assets.vector.reading import OnChunk, as_part

_MEDIA_TYPE = "application/x-postgis"


class Table:
    """One table, view or query, as a snapshot sees it. Each method may raise SourceError."""

    def __init__(self, relation: Relation, layer: ResolvedLayer, prefix: str) -> None:
        self.relation, self._layer, self._prefix = relation, layer, prefix
        self.digest, srid, rows = relation.summary(with_rows=True)
        self.rows = np.frombuffer(rows, [("digest", "S16"), ("key_hash", ">i4")])
        self.files = relation.scene(self.digest.hex())
        self._crs = (relation.crs(srid) if srid else None) or layer.settings.crs

    @property
    def crs(self) -> str:
        return self._crs or LONLAT

    def read(self, digests: Index | None, on_chunk: OnChunk) -> Entries:
        """Pass the rows that have these digests, or all, to `on_chunk`. Return their entries."""
        found = [np.empty(0, ENTRY)]
        try:
            for chunk in FeatureReader(self._layer, self._prefix).chunks(self._batches(digests)):
                found.append(entries_of(chunk, ENTRY))
                on_chunk(chunk)
        except UnusableScene as error:
            raise SourceError(f"{self.files.label} {error}") from None
        return np.concatenate(found)

    def describe(self, entries: Entries, features: Sequence[Index]) -> VectorInfo:
        """Describe the table from its features' bounding boxes, because few rows may be read."""

        def gathered(name: str) -> Index:
            return np.concatenate([rows[name] for rows in features])

        west, south, east, north = map(gathered, SIDES)
        ends = [[west.min(), south.min(), east.max(), north.max()]] if len(west) else []
        bounds, width, height = np.array(ends).reshape(-1, 4), east - west, north - south
        kinds = gathered("kind")
        extent: BaseGeometry = WORLD if ends else Polygon()
        with suppress(ValueError):  # A corner of the box may lie off the Earth.
            if isinstance(box := box_around(bounds, 1e-6), Polygon) and ends:
                extent = to_lonlat(box, self._layer.recipe.load_grid().crs).envelope
        areas = width * height * np.isin(kinds, (3, 6, 7))
        lengths = 2 * (width + height) * ~np.isin(kinds, (0, 4))
        info = VectorInfo(
            media_type=_MEDIA_TYPE,
            **measured(
                self.crs, self.relation.dtypes, extent, bounds, areas, lengths, gathered("corners")
            ),
            **counts_of(entries["state"]),
        )
        return as_part(info, self._layer, self._prefix)

    def _batches(self, digests: Index | None) -> Iterator[Rows]:
        dtypes, wanted = self.relation.dtypes, None
        if digests is not None:
            rows = self.rows[DigestLookup(digests).find(self.rows["digest"]) >= 0]
            wanted = rows.view([("digest", "V16"), ("key_hash", ">i4")]).tolist()
        for batch in self.relation.fetch(wanted):
            row_digests, zooms, shapes, *values = map(as_objects, zip(*batch, strict=True))
            if not self._crs and any(shapes):
                raise UnusableScene(
                    "has geometries with no known SRID.\n"
                    f'Give them one, or set crs = "EPSG:…" under [layers.{self._layer.name}].'
                )
            simplify_types(shapes)
            columns = dict(zip(dtypes, values, strict=True))
            yield Rows(
                _MEDIA_TYPE,
                self.crs,
                shapes,
                columns,
                dtypes,
                zooms=zooms.astype(np.int16),
                digests=row_digests.astype("S16"),
                has_order=False,
            )
