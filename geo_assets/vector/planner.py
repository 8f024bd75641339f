"""Compute which tiles a revision of a vector layer should have, and their work keys."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core import keys
from geo_assets.core.grid import MAX_ZOOM, Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.plans import Plan, PlannedTile
from geo_assets.sql import Connection, query
from geo_assets.vector.index import SIDES, Features, in_pieces
from geo_assets.vector.render import MOST_FEATURES, PartFeatures

Numbers = NDArray[Any]


class _Pairs(NamedTuple):
    """Pairs of a feature and a tile at one zoom, held as parallel arrays."""

    zoom: int
    features: Numbers
    """The position of each pair's feature in the planner's index."""
    x: Numbers
    y: Numbers

    def where(self, kept: NDArray[np.bool_]) -> "_Pairs":
        return _Pairs(self.zoom, self.features[kept], self.x[kept], self.y[kept])

    def by_tile(self) -> Iterator[tuple[Tile, Numbers]]:
        """Yield each tile with the positions of its features, which stay in the index's order."""
        if not len(self.x):
            return
        order = np.argsort(addresses := self.x << 32 | self.y, kind="stable")
        distinct, starts = np.unique(addresses[order], return_index=True)
        for address, features in zip(
            distinct.tolist(), np.split(self.features[order], starts[1:]), strict=True
        ):
            yield Tile(self.zoom, *divmod(address, 1 << 32)), features


class VectorPlanner:
    """Plans the tiles of a vector layer. See `ledger.plans.Planner`.

    A tile holds the features whose geometries intersect the tile or its buffer.
    """

    def __init__(
        self,
        connection: Connection,
        features: Features,
        recipe: Recipe,
        layout: Layout,
        unrecorded: Callable[[Sequence[int]], Mapping[int, bytes]] = lambda ids: {},
    ) -> None:
        """`unrecorded` gives the WKB of any of the features that are not in the database yet."""
        self._connection, self._unrecorded = connection, unrecorded
        self._recipe, self._layout, self._grid = recipe, layout, recipe.load_grid()
        # A tile's source digest covers the settings of only those sublayers that are in it.
        self._recipe_version = recipe.model_copy(update={"sublayers": None}).digest()
        self._index, self.deliveries = features
        zooms = np.array(
            [part.zooms or (0, MAX_ZOOM) for part in recipe.parts] + [(0, MAX_ZOOM)], np.int8
        )
        self._first_zooms, self._last_zooms = zooms.T
        self._features_by_tile: dict[Tile, Numbers] = {}

    def work(self) -> set[Tile]:
        layout, shape = self._layout, self._grid.shape(0)
        return {
            tile
            for x, y in np.ndindex(shape)
            for level in self._descend(Tile(0, x, y), layout.block_zoom)
            if level.zoom >= min(layout.min_zoom, layout.block_zoom)
            for tile, _ in level.by_tile()
        }

    def block(self, root: Tile) -> Plan:
        return self._plan(self._descend(root, self._layout.top_zoom))

    def overviews(self, tiles: Iterable[Tile], children: Mapping[Tile, bytes]) -> Plan:
        return self._plan(level for tile in tiles for level in self._descend(tile, tile.z))

    def features(self) -> Callable[[Tile], list[PartFeatures]]:
        """Return a function that gives the features of a tile in the most recent plan.

        The function keeps answering for that plan, even after another has been made.
        """
        features_by_tile = self._features_by_tile
        return lambda tile: [
            PartFeatures(part, self._index.take(positions[:MOST_FEATURES]), len(positions))
            for part, positions in self._by_part(features_by_tile[tile])
        ]

    def _plan(self, levels: Iterable[_Pairs]) -> Plan:
        """Compute each tile's work key, and remember the tile's features for `features`.

        A tile whose features all begin at a higher zoom is planned too, and is empty.
        """
        index, pieces = self._index, defaultdict[Tile, list[Numbers]](list)
        for level in (level for level in levels if level.zoom >= self._layout.min_zoom):
            first = np.maximum(
                index["min_zoom"][level.features], self._first_zooms[index["part"][level.features]]
            )
            is_shown = first <= level.zoom
            for tile, _ in () if is_shown.all() else level.where(~is_shown).by_tile():
                pieces[tile].append(np.empty(0, np.int32))
            for tile, features in level.where(is_shown).by_tile():
                pieces[tile].append(features.astype(np.int32))
        self._features_by_tile = {tile: np.concatenate(pieces.pop(tile)) for tile in sorted(pieces)}
        plan = {}
        for tile, features in self._features_by_tile.items():
            digest = self._source_digest(tile, features)
            key = keys.work_key(self._recipe.grid, tile, digest, self._recipe_version)
            deliveries = np.flatnonzero(np.bincount(index["delivery"][features]))
            plan[tile] = PlannedTile(key, digest, tuple(deliveries.tolist()))
        return plan

    def _source_digest(self, tile: Tile, features: Numbers) -> bytes:
        # Up to renderer 4, a key did not say whether the tile was at the top zoom. Releases from
        # then must keep their keys, because they can still be verified.
        exact = tile.z == self._layout.top_zoom and self._recipe.renderer > 4

        def digest_of(positions: Numbers) -> bytes:
            digests = (self._index["digest"][piece].tobytes() for piece in in_pieces(positions))
            return keys.vector_source_digest(digests, exact=exact)

        if not self._recipe.sublayers:
            return digest_of(features)
        sublayers = [
            [part.name, part.properties, part.hidden_at(tile.z), digest_of(positions).hex()]
            for part, positions in self._by_part(features)
        ]
        return keys.sha256(keys.canonical_json(sublayers))

    def _by_part(self, features: Numbers) -> Iterator[tuple[Recipe, Numbers]]:
        """Divide a tile's features among the layers inside it. The index is in their order."""
        if len(parts := self._recipe.parts) == 1:
            return iter([(parts[0], features)] if len(features) else [])
        starts = np.searchsorted(self._index["part"][features], np.arange(1, len(parts)))
        groups = zip(parts, np.split(features, starts), strict=True)
        return ((part, positions) for part, positions in groups if len(positions))

    def _descend(self, root: Tile, last_zoom: int) -> Iterator[_Pairs]:
        """Yield the intersecting features and tiles under `root`, down to `last_zoom`.

        The features are taken in pieces, so a zoom may be yielded several times.

        A feature that intersects a tile also intersects its parent, so each zoom tests only the
        pairs of the zoom before it.
        """
        left, bottom, right, top = self._grid.reach(root)
        index = self._index
        (near,) = np.nonzero((index["west"] <= right) & (index["east"] >= left))
        for piece in in_pieces(near):
            some = piece[(index["south"][piece] <= top) & (index["north"][piece] >= bottom)]
            level = _Pairs(root.z, some, np.full_like(some, root.x), np.full_like(some, root.y))
            shapes = dict[int, shapely.Geometry]()
            while True:
                level = level.where(self._last_zooms[index["part"][level.features]] >= level.zoom)
                yield (level := self._intersecting(level, shapes))
                if level.zoom == last_zoom:
                    break
                level = self._candidates_in_children(level)

    def _bounds(self, features: Numbers) -> list[NDArray[np.float64]]:
        return [self._index[side][features] for side in SIDES]

    def _candidates_in_children(self, parents: _Pairs) -> _Pairs:
        """Pair each feature with the child tiles that its bounding box intersects, keeping the
        order.
        """
        zoom, (west, south, east, north) = parents.zoom + 1, self._bounds(parents.features)
        x, y = 2 * parents.x, 2 * parents.y
        (left, bottom, right, top), span = self._buffered_bounds(zoom, x, y), self._grid.span(zoom)
        in_columns = [(west <= right + shift) & (east >= left + shift) for shift in (0, span)]
        in_rows = [(south <= top - shift) & (north >= bottom - shift) for shift in (0, span)]
        pair, child = np.nonzero(
            np.column_stack([in_column & in_row for in_row in in_rows for in_column in in_columns])
        )
        return _Pairs(zoom, parents.features[pair], x[pair] + child % 2, y[pair] + child // 2)

    def _intersecting(self, candidates: _Pairs, shapes: dict[int, shapely.Geometry]) -> _Pairs:
        """Keep the pairs in which the geometry, and not only its bounding box, intersects the tile.

        The box decides most pairs. A single-part geometry must intersect the tile if its box fits
        within the tile's width or height, and any geometry must if its box fits within both. The
        remaining geometries are fetched and tested, and `shapes` caches them for the next zoom.
        """
        west, south, east, north = self._bounds(candidates.features)
        left, bottom, right, top = bounds = self._buffered_bounds(
            candidates.zoom, candidates.x, candidates.y
        )
        fits_width, fits_height = (
            (west >= left) & (east <= right),
            (south >= bottom) & (north <= top),
        )
        touches = np.where(
            self._index["kind"][candidates.features] <= shapely.GeometryType.POLYGON,
            fits_width | fits_height,
            fits_width & fits_height,
        )
        if len(undecided := np.flatnonzero(~touches)):
            ids = self._index["id"][candidates.features[undecided]].tolist()
            shapes |= self._shapes({*ids} - shapes.keys())
            boxes = shapely.box(*np.array(bounds)[:, undecided])
            touches[undecided] = shapely.intersects([shapes[id_] for id_ in ids], boxes)
        columns, rows = self._grid.shape(candidates.zoom)
        return candidates.where(touches & (candidates.x < columns) & (candidates.y < rows))

    def _buffered_bounds(self, zoom: int, x: Numbers, y: Numbers) -> list[NDArray[np.float64]]:
        """Return the left, bottom, right and top edges of the tiles, including their buffer."""
        grid = self._grid
        span, buffer = grid.span(zoom), grid.buffer(zoom)
        left, top = grid.left + x * span, grid.top - y * span
        return [left - buffer, top - span - buffer, left + span + buffer, top + buffer]

    def _shapes(self, ids: set[int]) -> dict[int, shapely.Geometry]:
        """Load the geometries of these features, and prepare them for intersection tests."""
        wkb = dict(self._unrecorded(list(ids)))
        if recorded := list(ids - wkb.keys()):
            parameters = {"layer": self._recipe.name, "ids": recorded}
            wkb |= dict(self._connection.execute(query("feature_shapes"), parameters, binary=True))
        shapely.prepare(shapes := shapely.from_wkb(list(wkb.values())))
        return dict(zip(wkb, shapes, strict=True))
