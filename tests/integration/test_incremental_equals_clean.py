"""Random histories, each step of which must leave what a first build would."""

import shutil
from contextlib import ExitStack
from copy import deepcopy
from itertools import count, product
from typing import NamedTuple

import pytest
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

from tests.support.scenes import texture, tile_at, with_ancestors
from tests.support.site import LOWEST, Site

CORNER = 16 * 256
"""In pixels. Blocks of either size meet here, as do metatiles and tiles."""
MARGIN = 3
"""In pixels; just over the widest kernel's reach."""


class Sheet(NamedTuple):
    left: float
    top: float
    side: int
    edition: int
    holes: bool

    def tiles(self):
        def reach(start):
            return range(int(start - MARGIN) // 256, int(start + self.side + MARGIN) // 256 + 1)

        return {tile_at(x, y) for x, y in product(reach(self.left), reach(self.top))}


places = st.sampled_from([-400, -256, -130.5, -40, 0, 20.25, 300]).map(lambda p: CORNER + p)
sheets = st.builds(
    Sheet, places, places, st.sampled_from([60, 256, 330]), st.integers(0, 3), st.booleans()
)
names = st.sampled_from([f"{letter}.tif" for letter in "abcdef"])
recipes = st.sampled_from(
    [
        {"version": "2"},
        {"version": "3"},
        {"resampling": "nearest"},
        {"resampling": "cubic"},
        {"bands": [2]},
        {"zoom": [LOWEST + 1, 9]},
    ]
)


class History(RuleBasedStateMachine):
    def __init__(self, server, folder):
        super().__init__()
        self.server, self.cleanup = server, ExitStack()
        self.site = Site(folder, self.cleanup.enter_context(server.database()))
        self.cleanup.callback(shutil.rmtree, folder)
        self.sheets, self.past, self.clean = {}, [], {}

    def teardown(self):
        self.cleanup.close()

    @initialize(first=st.dictionaries(names, sheets, min_size=2, max_size=3))
    def deliver(self, first):
        self.change_to(first)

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
                site.deliver(name, pixels, sheet.left, sheet.top, nodata=0)

        foreseen = site.plan().to_build
        rebuilt = site.rebuild(allow_withdrawal=True)
        assert len(rebuilt) == foreseen
        if same_recipe:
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
