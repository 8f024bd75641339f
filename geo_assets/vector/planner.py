"""The tiles that a revision of a vector layer should have, and their work keys."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple
from uuid import UUID

import numpy as np
import shapely
from numpy.typing import NDArray

from geo_assets.core import keys
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.plans import Plan, PlannedTile
from geo_assets.sql import Connection, query
from geo_assets.vector.index import SIDES, Index, in_tile_order

Numbers = NDArray[np.int64]


class _Touches(NamedTuple):
    """Pairs of a feature, by its place in the index, and a tile that it touches."""

    zoom: int
    features: Numbers
    x: Numbers
    y: Numbers

    def where(self, kept: NDArray[np.bool_]) -> "_Touches":
        return _Touches(self.zoom, self.features[kept], self.x[kept], self.y[kept])

    def by_tile(self) -> Iterator[tuple[Tile, Numbers]]:
        """With each one's features, in their order."""
        if not len(self.x):
            return
        order = np.argsort(address := self.x << 32 | self.y, kind="stable")
        found, starts = np.unique(address[order], return_index=True)
        for one, features in zip(
            found.tolist(), np.split(self.features[order], starts[1:]), strict=True
        ):
            yield Tile(self.zoom, *divmod(one, 1 << 32)), features


class VectorPlanner:
    """See `Planner`. A tile's features are those whose shapes meet it or its buffer."""

    def __init__(
        self,
        connection: Connection,
        index: Index,
        recipe: Recipe,
        layout: Layout,
        unrecorded: Mapping[int, bytes | None] | None = None,
    ) -> None:
        """`unrecorded` has the shapes that the database does not have yet, by id."""
        self._connection, self._unrecorded = connection, unrecorded or {}
        self._recipe, self._version, self._layout = recipe, recipe.digest(), layout
        self._grid, self._index = recipe.load_grid(), in_tile_order(index)
        self._sides = np.array([self._index[side] for side in SIDES])
        self._digests = np.ascontiguousarray(self._index["digest"])
        self._in_one_piece = self._index["kind"] <= shapely.GeometryType.POLYGON
        found, self._brought_by = np.unique(self._index["delivery"], return_inverse=True)
        self.deliveries = [UUID(bytes=one.tobytes()) for one in found]
        self._members: dict[Tile, Numbers] = {}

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

    def features(self) -> Callable[[Tile], Index]:
        """Gives those of each tile in the plan that was made last."""
        index, members = self._index, self._members
        return lambda tile: index[members[tile]]

    def _plan(self, levels: Iterable[_Touches]) -> Plan:
        levels = (level for level in levels if level.zoom >= self._layout.min_zoom)
        self._members = dict(pair for level in levels for pair in level.by_tile())
        plan = {}
        for tile, features in self._members.items():
            # The keys of renderer 4, whose releases are still verified, did not tell the two apart.
            exact = tile.z == self._layout.top_zoom and self._recipe.renderer > 4
            digest = keys.vector_source_digest(self._digests[features].tobytes(), exact=exact)
            key = keys.work_key(self._recipe.grid, tile, digest, self._version)
            deliveries = np.flatnonzero(np.bincount(self._brought_by[features]))
            plan[tile] = PlannedTile(key, digest, tuple(deliveries.tolist()))
        return plan

    def _descend(self, root: Tile, last: int) -> Iterator[_Touches]:
        """Zoom by zoom. What touches a tile touches its parent, so only those are tried."""
        left, bottom, right, top = self._grid.reach(root)
        west, south, east, north = self._sides
        near = np.flatnonzero((west <= right) & (east >= left) & (south <= top) & (north >= bottom))
        level = _Touches(root.z, near, np.full_like(near, root.x), np.full_like(near, root.y))
        shapes = dict[int, shapely.Geometry]()
        while True:
            yield (level := self._exactly(level, shapes))
            if level.zoom == last:
                return
            level = self._near_children(level)

    def _near_children(self, parents: _Touches) -> _Touches:
        """Those that each feature's box meets, with the features still in their order."""
        zoom, (west, south, east, north) = parents.zoom + 1, self._sides[:, parents.features]
        x, y = 2 * parents.x, 2 * parents.y
        (left, bottom, right, top), span = self._reach(zoom, x, y), self._grid.span(zoom)
        across = [(west <= right + at) & (east >= left + at) for at in (0, span)]
        down = [(south <= top - at) & (north >= bottom - at) for at in (0, span)]
        pair, child = np.nonzero(np.column_stack([one & other for other in down for one in across]))
        return _Touches(zoom, parents.features[pair], x[pair] + child % 2, y[pair] + child // 2)

    def _exactly(self, near: _Touches, shapes: dict[int, shapely.Geometry]) -> _Touches:
        """Most need no look at their shapes: one piece that fits across a tile meets it."""
        west, south, east, north = self._sides[:, near.features]
        left, bottom, right, top = reach = self._reach(near.zoom, near.x, near.y)
        across, down = (west >= left) & (east <= right), (south >= bottom) & (north <= top)
        touches = np.where(self._in_one_piece[near.features], across | down, across & down)
        if len(doubtful := np.flatnonzero(~touches)):
            ids = self._index["id"][near.features[doubtful]].tolist()
            shapes |= self._shapes({*ids} - shapes.keys())
            boxes = shapely.box(*np.array(reach)[:, doubtful])
            touches[doubtful] = shapely.intersects([shapes[id_] for id_ in ids], boxes)
        columns, rows = self._grid.shape(near.zoom)
        return near.where(touches & (near.x < columns) & (near.y < rows))

    def _reach(self, zoom: int, x: Numbers, y: Numbers) -> list[NDArray[np.float64]]:
        grid = self._grid
        span, buffer = grid.span(zoom), grid.buffer(zoom)
        left, top = grid.left + x * span, grid.top - y * span
        return [left - buffer, top - span - buffer, left + span + buffer, top + buffer]

    def _shapes(self, ids: set[int]) -> dict[int, shapely.Geometry]:
        found = {id_: self._unrecorded[id_] for id_ in ids if id_ in self._unrecorded}
        if rest := list(ids - found.keys()):
            where = {"layer": self._recipe.name, "ids": rest}
            found |= dict(self._connection.execute(query("feature_shapes"), where, binary=True))
        shapely.prepare(shapes := shapely.from_wkb(list(found.values())))
        return dict(zip(found, shapes, strict=True))
