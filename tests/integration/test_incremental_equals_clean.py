"""Random histories, each step of which must leave what a first build would."""

import shutil
from contextlib import ExitStack
from copy import deepcopy
from itertools import count, product
from typing import NamedTuple

import numpy as np
import pytest
from affine import Affine
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from pyproj import Transformer

from tests.support.scenes import ORIGIN, ZOOM, placed, texture, tile_at, with_ancestors
from tests.support.site import LOWEST, Site

CORNER = 16 * 256
"""In pixels. Blocks of either size meet here, as do metatiles and tiles."""
MARGIN = 4
"""In pixels; just over the reach of the widest kernel, with a hillshade's halo."""
CRS_OF = {"grid": "EPSG:3857", "utm": "EPSG:32633", "degrees": "EPSG:4326", "180°": "EPSG:32660"}
TO_THE_ANTIMERIDIAN = (2**ZOOM - ORIGIN.x) * 256 - CORNER


class Sheet(NamedTuple):
    left: float
    top: float
    side: int
    edition: int
    holes: bool
    place: str

    def transform(self):
        """With the corner where the grid has it, and pixels no larger than the grid's."""
        if self.place == "grid":
            return placed(self.left, self.top)
        corner = placed(self.left + TO_THE_ANTIMERIDIAN * (self.place == "180°"), self.top) @ (0, 0)
        x, y = Transformer.from_crs(3857, CRS_OF[self.place], always_xy=True).transform(*corner)
        across, down = (0.0012, 0.0007) if self.place == "degrees" else (80, 80)
        return Affine(across, 0, x, 0, -down, y)

    def tiles(self):
        to_grid = Transformer.from_crs(CRS_OF[self.place], 3857, always_xy=True).transform
        steps = np.linspace(0, self.side, 9)
        columns, rows = ~placed() @ to_grid(*self.transform() @ np.meshgrid(steps, steps))

        def reach(pixels):
            return range(int(pixels.min() - MARGIN) // 256, int(pixels.max() + MARGIN) // 256 + 1)

        beyond = product(reach(columns % (256 * 2**ZOOM)), reach(rows))
        return {(tile := tile_at(x, y))._replace(x=tile.x % 2**ZOOM) for x, y in beyond}


offsets = st.sampled_from([-400, -256, -130.5, -40, 0, 20.25, 300]).map(lambda p: CORNER + p)
sides, places = st.sampled_from([60, 256, 330]), st.sampled_from(["grid", *CRS_OF])
sheets = st.builds(Sheet, offsets, offsets, sides, st.integers(0, 3), st.booleans(), places)
names = st.sampled_from([f"{letter}.tif" for letter in "abcdef"])
recipes = st.sampled_from([{"version": "2"}, {"order": "finest"}, {"zoom": [LOWEST + 1, 9]}])
CLASSES = {"kind": "classes", "table": {"120": "#f00", "121": "#0f0"}, "other": "#00f"}
LOOKS = [
    {"style": {"kind": "hillshade", "range": [0, 255]}, "bands": [2], "resampling": "cubic"},
    {"style": {"stretch": [30, 200], "gamma": 1.5}, "format": "jpeg", "quality": 60},
    {"style": {"kind": "ramp", "range": [0, 255]}, "bands": [1], "format": "webp"},
    {"style": CLASSES, "bands": [3]},
    {"style": "terrain", "bands": [2]},
    {"resampling": "nearest", "format": "webp", "quality": 50},
    {},
]
looks = st.sampled_from(LOOKS)


class History(RuleBasedStateMachine):
    def __init__(self, server, folder):
        super().__init__()
        self.server, self.cleanup = server, ExitStack()
        self.site = Site(folder, self.cleanup.enter_context(server.database()))
        self.cleanup.callback(shutil.rmtree, folder)
        self.sheets, self.past, self.clean = {}, [], {}

    def teardown(self):
        self.cleanup.close()

    @initialize(first=st.dictionaries(names, sheets, min_size=2, max_size=3), look=looks)
    def deliver(self, first, look):
        self.change_to(first, {**self.site.settings, **look})

    @precondition(lambda self: len(self.sheets) < 6)
    @rule(data=st.data(), sheet=sheets)
    def add(self, data, sheet):
        self.change_to({**self.sheets, self.unused_name(data): sheet})

    @rule(data=st.data(), sheet=st.none() | sheets)
    def correct(self, data, sheet):
        name = self.used_name(data)
        in_place = self.sheets[name]._replace(edition=self.sheets[name].edition + 1)
        self.change_to({**self.sheets, name: sheet or in_place})

    @precondition(lambda self: len(self.sheets) > 1)
    @rule(data=st.data())
    def withdraw(self, data):
        gone = self.used_name(data)
        self.change_to({name: sheet for name, sheet in self.sheets.items() if name != gone})

    @precondition(lambda self: len(self.sheets) < 6)
    @rule(data=st.data())
    def rename(self, data):
        old, new = self.used_name(data), self.unused_name(data)
        self.change_to({new if name == old else name: s for name, s in self.sheets.items()})

    @rule(recipe=recipes)
    def change_recipe(self, recipe):
        self.change_to(self.sheets, {**self.site.settings, **recipe})

    @rule(look=looks)
    def change_look(self, look):
        kept = self.site.settings.keys() - {key for one in LOOKS for key in one}
        self.change_to(self.sheets, {key: self.site.settings[key] for key in sorted(kept)} | look)

    @rule(block_zoom=st.sampled_from([3, 6, 7]))
    def change_blocks(self, block_zoom):
        self.change_to(self.sheets, {**self.site.settings, "block_zoom": block_zoom})

    @precondition(lambda self: len(self.past) > 1)
    @rule(data=st.data())
    def go_back(self, data):
        self.change_to(*self.past[data.draw(st.integers(0, len(self.past) - 2))])

    @invariant()
    def equals_a_clean_build(self):
        if (state := repr((sorted(self.sheets.items()), self.site.settings))) not in self.clean:
            self.clean[state] = self.site.clean_build(self.server)
        assert self.site.published() == self.clean[state]
        assert self.site.status().behind is None

    def used_name(self, data):
        return data.draw(st.sampled_from(sorted(self.sheets)))

    def unused_name(self, data):
        return data.draw(names.filter(lambda name: name not in self.sheets))

    def change_to(self, new, settings=None):
        site, old = self.site, self.sheets
        settings = deepcopy(settings or site.settings)
        same_recipe = {**settings, "block_zoom": 0} == {**site.settings, "block_zoom": 0}
        site.settings = settings
        site.configure()
        for name in old.keys() - new.keys():
            (site.scenes / name).unlink()
        for name, sheet in new.items():
            if old.get(name) != sheet:
                pixels = texture(sheet.edition, sheet.side, sheet.side)
                pixels[(pixels[..., 0] < 110) & sheet.holes] = 0
                where = {"transform": sheet.transform(), "crs": CRS_OF[sheet.place]}
                site.deliver(name, pixels, nodata=0, **where)

        foreseen = site.plan().to_build
        rebuilt = site.rebuild(allow_withdrawal=True)
        assert len(rebuilt) == foreseen
        if same_recipe and "order" not in settings:
            assert rebuilt <= with_ancestors(touched(old, new), 0)
        self.sheets = new
        self.past.append((new, deepcopy(settings)))


def touched(old, new):
    """The tiles of zoom 10 near which the stack of sheets differs."""

    def stack(sheets, tile):
        return [sheet for _, sheet in sorted(sheets.items()) if tile in sheet.tiles()]

    near = set().union(*(sheet.tiles() for sheet in [*old.values(), *new.values()]))
    return {tile for tile in near if stack(old, tile) != stack(new, tile)}


@pytest.mark.parametrize("number", [1, pytest.param(2, marks=pytest.mark.long)])
def test_any_history_leaves_a_clean_build_and_rebuilds_only_what_it_touched(
    server, tmp_path, number
):
    folders = (tmp_path / str(index) for index in count())

    def machine():
        return History(server, next(folders))

    histories = settings().max_examples // 16
    run_state_machine_as_test(
        seed(number)(machine), settings=settings(max_examples=histories, stateful_step_count=8)
    )


@pytest.mark.parametrize(
    "look", [LOOKS[0], *(pytest.param(one, marks=pytest.mark.long) for one in LOOKS[1:])]
)
def test_a_history_that_is_sure_to_mix_projections_and_cross_180(server, tmp_path, look):
    history = History(server, tmp_path / "site")
    first = {
        f"{name}.tif": Sheet(CORNER - 130.5, CORNER - 40 * at, 256, at, bool(at % 2), place)
        for at, (name, place) in enumerate(zip("abcd", CRS_OF, strict=True))
    }
    try:
        history.deliver(first, look)
        assert {0, 2**ZOOM - 1} <= {tile.x for tile in history.site.tiles()}
        history.change_to(
            {**first, **{n: first[n]._replace(edition=7) for n in ("b.tif", "d.tif")}}
        )
        history.equals_a_clean_build()
    finally:
        history.teardown()
