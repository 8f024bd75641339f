"""After any history of deliveries, settings and mishaps, a layer is what a clean build gives."""

from random import Random

import pytest

from geo_assets.core.styles import KINDS
from geo_assets.project import LayerSettings
from tests.support.histories.history import History
from tests.support.histories.rasters import CORNER, CRS_OF, NAMES, Rasters, Sheet
from tests.support.histories.settings import NO_EFFECT_ON_BYTES, RASTER, VECTOR
from tests.support.histories.vectors import Vectors
from tests.support.scenes import ZOOM

pytestmark = pytest.mark.filterwarnings("ignore:'crs' was not provided")

LAYER_KINDS = {"raster": Rasters, "vector": Vectors}
STEPS = 5


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, number = (metafunc.config.getoption(name) for name in ("history_seed", "histories"))
        later = (pytest.param(first + n, marks=pytest.mark.long) for n in range(1, number))
        metafunc.parametrize("seed", [first, *later])


def choices_in(groups):
    return [choice for choices in groups.values() for choice in choices]


def test_every_setting_is_varied_or_known_to_have_no_effect_on_bytes():
    raster, vector = ({key for c in choices_in(g) for key in c} for g in (RASTER, VECTOR))
    assert raster | vector == LayerSettings.model_fields.keys() - NO_EFFECT_ON_BYTES

    def belongs_to(key):
        value = next(c[key] for c in choices_in(RASTER) + choices_in(VECTOR) if key in c)
        return LayerSettings.model_construct(source="scenes", **{key: value}).kind

    assert {key: belongs_to(key) for key in raster ^ vector} == {
        key: "raster" if key in raster else "vector" for key in raster ^ vector
    }


def test_every_key_of_every_style_is_varied():
    styles = [choice["style"] for choice in RASTER["style"] if "style" in choice]
    varied = {(style["kind"], key) for style in styles for key in style}
    assert varied == {(kind, key) for kind, model in KINDS.items() for key in model.model_fields}


@pytest.mark.parametrize("kind", LAYER_KINDS)
def test_a_random_history_leaves_a_clean_build_and_rebuilds_only_what_it_touched(
    server, tmp_path, kind, seed
):
    with History(server, tmp_path / "history", LAYER_KINDS[kind](), Random(seed)) as history:
        history.start(**history.random_choices(3))
        for _ in range(STEPS):
            history.take_random_step()


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "group"), [(kind, g) for kind, cls in LAYER_KINDS.items() for g in cls.groups]
)
def test_each_value_of_each_setting_gives_the_tiles_of_a_clean_build(server, tmp_path, kind, group):
    with History(server, tmp_path / "history", LAYER_KINDS[kind](), Random(3)) as history:
        history.start()
        first, *others = history.kind.groups[group]
        for choice in (*others, first):
            history.change_to(history.data, history.choices | {group: choice})
            assert history.choices[group] == choice, "A clean build refused it."


@pytest.mark.long
@pytest.mark.parametrize("top_zooms", [(9, 10), (10, 9)])
def test_a_new_top_zoom_gives_the_vector_tiles_of_a_clean_build(server, tmp_path, top_zooms):
    with History(server, tmp_path / "history", Vectors(), Random(1)) as history:
        history.start(zoom={"zoom": [8, top_zooms[0]]})
        lowest = {tile: row.built_at for tile, row in history.site.ledger().items() if tile.z == 8}
        history.change_to(history.data, history.choices | {"zoom": {"zoom": [8, top_zooms[1]]}})
        assert {tile: history.site.ledger()[tile].built_at for tile in lowest} == lowest


@pytest.mark.long
@pytest.mark.parametrize(
    "style",
    [
        RASTER["style"][11],
        *(s for s in RASTER["style"][:7:2]),
    ],
)
def test_a_history_that_mixes_projections_and_crosses_180(server, tmp_path, style):
    sheets = {
        name: Sheet(CORNER - 130.5, CORNER - 40 * at, 256, at, bool(at % 2), place)
        for at, (name, place) in enumerate(zip(NAMES, CRS_OF, strict=False))
    }
    with History(server, tmp_path / "history", Rasters(), Random(1)) as history:
        history.start(sheets, style=style)
        assert {0, 2**ZOOM - 1} <= {tile.x for tile in history.site.tiles()}
        corrected = {name: sheets[name]._replace(edition=7) for name in NAMES[1:4:2]}
        history.change_to(sheets | corrected, history.choices)
