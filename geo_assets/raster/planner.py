"""Compute the tiles that a revision of a raster layer should have, and their work keys."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import shapely

from geo_assets.core import keys
from geo_assets.core.grid import Layout, Tile
from geo_assets.core.keys import Recipe
from geo_assets.ledger.plans import Plan, PlannedTile
from geo_assets.raster.clipping import Clipper, RedactionClipper
from geo_assets.raster.coverage import Coverage
from geo_assets.raster.materials import Materials
from geo_assets.raster.metatile import Metatile
from geo_assets.raster.render.clips import Clip
from geo_assets.raster.render.compositing import compositor_for
from geo_assets.raster.render.relief import halo_of
from geo_assets.sources.scene import Scene, content_key


class RasterPlanner:
    """Plans the tiles of one set of scenes. `ledger.plans.Planner` documents the methods."""

    def __init__(self, scenes: Sequence[Scene], recipe: Recipe, layout: Layout) -> None:
        scenes = () if recipe.period else scenes  # The tiles are in the layer's periods.
        self.scenes, self.recipe, self.layout = scenes, recipe, layout
        self._compositor = compositor_for(recipe, recipe.load_grid().pixel_size(layout.top_zoom))
        self._border = self._compositor.margin + halo_of(recipe.style)
        self.coverage = Coverage(scenes, recipe, layout, self._border)
        self._clipper = Clipper(scenes, self.coverage, layout)
        self._redactions = RedactionClipper(scenes, self.coverage)
        self._recipe_version = recipe.digest()
        self._content_keys = [*map(content_key, scenes)]

    def work(self) -> set[Tile]:
        return self.layout.with_overviews(self.coverage.blocks())

    def block(self, root: Tile) -> Plan:
        level: Plan = {}
        for tile, touching in sorted(self.coverage.top_tiles(root).items()):
            digest = keys.top_source_digest(self._key_in(tile, scene) for scene in touching)
            level[tile] = self._planned(tile, digest, tuple(touching))
        plan = dict(level)
        for zoom in range(self.layout.top_zoom - 1, max(root.z, self.layout.min_zoom) - 1, -1):
            level = self._parents(level, zoom)
            plan |= level
        return plan

    def metatiles(self, plan: Plan, materials: Materials) -> dict[Tile, Metatile]:
        """Split a block's plan into metatiles, keyed by their root tiles."""
        groups: defaultdict[Tile, dict[Tile, tuple[int, ...]]] = defaultdict(dict)
        for tile, planned in plan.items():
            if tile.z == self.layout.top_zoom:
                groups[tile.ancestor(self.layout.metatile_zoom)][tile] = planned.scenes
        return {root: self._metatile(root, tiles, materials) for root, tiles in groups.items()}

    def overviews(self, tiles: Iterable[Tile], children: Mapping[Tile, bytes]) -> Plan:
        return {
            tile: self._parent_of(tile, children)
            for tile in tiles
            if tile.z >= self.layout.min_zoom and not children.keys().isdisjoint(tile.children())
        }

    def _key_in(self, tile: Tile, scene: int) -> bytes:
        """Return the digest that stands for a scene in the key of one top-zoom tile."""
        key = self._content_keys[scene]
        if not self.scenes[scene].facts.treatment:
            return key
        parts = self._clipper.clip(scene, tile), self._redactions.clip(scene, tile)
        digests = [part.digest() for part in parts if part]
        return keys.sha256(b"".join([key, *digests])) if digests else key

    def _clip(self, scene: int, tile: Tile) -> Clip | None:
        return self._clipper.clip(scene, tile) if self.scenes[scene].facts.treatment else None

    def _metatile(
        self, root: Tile, tiles: Mapping[Tile, tuple[int, ...]], materials: Materials
    ) -> Metatile:
        scenes = {
            number: (self.scenes[number], self.coverage.bounds(number))
            for number in set[int]().union(*tiles.values())
        }
        grid = self.coverage.grid
        clips = {
            (tile, number): clip
            for tile, numbers in tiles.items()
            for number in numbers
            if (clip := self._clip(number, tile))
        }
        redactions = {}
        for tile, numbers in tiles.items():
            if parts := [
                *filter(None, (self._redactions.clip(number, tile) for number in numbers))
            ]:
                area = shapely.union_all([part.area for part in parts])
                redactions[tile] = parts[0]._replace(area=area)
        return Metatile(
            root,
            grid,
            tiles,
            scenes,
            materials.reader,
            clips,
            redactions,
            self._compositor,
            self._border,
        )

    def _parents(self, level: Plan, zoom: int) -> Plan:
        work_keys = {tile: planned.work_key for tile, planned in level.items()}
        touching: defaultdict[Tile, set[int]] = defaultdict(set)
        for tile, planned in level.items():
            touching[tile.ancestor(zoom)].update(planned.scenes)
        return {
            tile: self._parent_of(tile, work_keys, sorted(scenes, key=self._by_digest))
            for tile, scenes in touching.items()
        }

    def _by_digest(self, scene: int) -> tuple[bytes, int]:
        return self.scenes[scene].digest, scene

    def _parent_of(
        self, tile: Tile, children: Mapping[Tile, bytes], scenes: Iterable[int] = ()
    ) -> PlannedTile:
        digest = keys.overview_source_digest(map(children.get, tile.children()))
        return self._planned(tile, digest, tuple(scenes))

    def _planned(self, tile: Tile, source_digest: bytes, scenes: tuple[int, ...]) -> PlannedTile:
        key = keys.work_key(self.recipe.grid, tile, source_digest, self._recipe_version)
        return PlannedTile(key, source_digest, scenes)
