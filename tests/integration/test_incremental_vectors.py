"""Random histories of a vector layer, each step of which must leave what a first build would."""

import shutil
from contextlib import ExitStack
from itertools import count
from typing import NamedTuple

import pytest
import shapely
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

from tests.support.features import convert, in_degrees, touched, write_geojson
from tests.support.site import LOWEST, Site

CORNER = 16 * 256
"""In pixels. Blocks of either size meet here, as do metatiles and tiles."""


class Town(NamedTuple):
    kind: str
    left: float
    top: float
    side: int
    name: str | None
    file: str

    def shape(self):
        box = shapely.box(self.left, self.top, self.left + self.side, self.top + self.side)
        corners = box.exterior.coords
        kinds = {
            "area": box,
            "ring": box - box.buffer(-self.side / 10),
            "line": shapely.LineString(corners[:3:2]),
            "point": shapely.Point(corners[3]),
            "points": shapely.MultiPoint(corners[:4]),
        }
        return in_degrees(kinds[self.kind])


kinds = st.sampled_from(["area", "ring", "line", "point", "points"])
offsets = st.sampled_from([-400, -130.5, -30, -3, 2, 50, 300]).map(lambda p: CORNER + p)
names, files = st.sampled_from(["a", "é", None]), st.sampled_from(["east", "west"])
towns = st.builds(Town, kinds, offsets, offsets, st.sampled_from([1, 60, 900]), names, files)
codes = st.sampled_from([f"0{number}" for number in range(6)])
recipes = st.sampled_from(
    [
        {"version": "2"},
        {"properties": []},
        {"zoom": [LOWEST + 3, 9]},
        {"block_zoom": 3},
        {"block_zoom": 7},
    ]
)


class History(RuleBasedStateMachine):
    def __init__(self, server, folder):
        super().__init__()
        self.server, self.cleanup = server, ExitStack()
        self.site = Site(folder, self.cleanup.enter_context(server.database()))
        self.cleanup.callback(shutil.rmtree, folder)
        self.towns, self.past, self.clean = {}, [], {}

    def teardown(self):
        self.cleanup.close()

    @initialize(first=st.dictionaries(codes, towns, min_size=3), keyed=st.booleans())
    def start(self, first, keyed):
        self.site.configure(**{"key": "code"} if keyed else {})
        self.change_to(first)

    @rule(edits=st.dictionaries(codes, st.none() | towns, min_size=1, max_size=3))
    def deliver(self, edits):
        new = {code: town for code, town in (self.towns | edits).items() if town}
        self.change_to(new or self.towns)

    @rule(suffix=st.sampled_from(["gpkg", "fgb"]))
    def export_again(self, suffix):
        moved = {code: town._replace(file="all") for code, town in self.towns.items()}
        assert not self.change_to(moved, suffix)

    @rule(recipe=recipes)
    def change_recipe(self, recipe):
        self.site.configure(**recipe)
        self.site.build()

    @precondition(lambda self: len(self.past) > 1)
    @rule(data=st.data())
    def go_back(self, data):
        self.change_to(self.past[data.draw(st.integers(0, len(self.past) - 2))])

    @rule()
    def recover(self):
        self.site.url = self.cleanup.enter_context(self.server.database())
        self.site.configure()
        self.site.ask("recover")
        assert not self.site.rebuild()

    @invariant()
    def equals_a_clean_build(self):
        shown = sorted((code, *town[:-1]) for code, town in self.towns.items())
        if (state := repr((shown, self.site.settings))) not in self.clean:
            self.clean[state] = self.site.clean_build(self.server)
        assert self.site.published() == self.clean[state]
        assert self.site.status().behind is None

    def change_to(self, new, suffix=None):
        site, old = self.site, self.towns
        shutil.rmtree(site.scenes)
        for file in {town.file for town in new.values()}:
            held = [
                (t.shape(), {"code": c, "name": t.name}) for c, t in new.items() if t.file == file
            ]
            path = write_geojson(site.scenes / f"{file}.geojson", held)
            if suffix:
                convert(path, path.with_suffix(f".{suffix}"), reverse=True)
                path.unlink()
        foreseen = site.plan().to_build
        rebuilt = site.rebuild(allow_withdrawal=True)
        assert len(rebuilt) == foreseen
        before, after = ({(c, t._replace(file="")) for c, t in one.items()} for one in (old, new))
        assert rebuilt <= set().union(*(touched(t.shape(), range(11)) for _, t in before ^ after))
        self.towns = new
        self.past.append(new)
        return rebuilt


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
