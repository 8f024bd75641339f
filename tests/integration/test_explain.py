"""What a tile or a pixel was made from, and what was made from a source."""

import getpass
import hashlib
import random
from datetime import UTC, datetime

import numpy as np
import pytest

import geo_assets
from geo_assets import Dataset, Source
from geo_assets.core.errors import LineageError
from tests.support.scenes import BLUE, GREEN, RED, flat, lonlat, tile_at
from tests.support.site import LAYER, LOWEST, described


def parts(answer):
    return [(one.name, one.used) for one in answer.sources]


def givers(site, left, top, **options):
    answer = site.explain(point=lonlat(left + 0.5, top + 0.5), **options)
    return [one.name for one in answer.sources if one.used]


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_a_hidden_scene_is_an_input_but_is_not_used_at_any_zoom(built):
    for zoom in range(LOWEST, 11):
        assert parts(built.explain(tile_at(zoom=zoom))) == [
            ("a.tif", False),
            ("b.tif", True),
            ("c.tif", True),
        ]


def test_the_command_names_digests_recipe_actor_run_and_time(built):
    built.configure(version="2")
    built.build_in_dagster()
    answer, row = built.ask_json("explain", LAYER, tile_at()), built.ledger()[tile_at()]
    assert [(one["uri"], one["sha256"], one["role"]) for one in answer["sources"]] == [
        (path.as_uri(), digest(path), "primary") for path in sorted(built.scenes.iterdir())
    ]
    assert (answer["tile"], answer["work_key"]) == (str(tile_at()), row.work_key.hex())
    assert answer["recipe_version"] == row.recipe_version.hex()
    assert answer["recipe"]["resampling"] == "bilinear"
    assert datetime.fromisoformat(answer["built_at"]) == row.built_at.replace(microsecond=0)
    assert answer["actor"].startswith(f"{getpass.getuser()}@")
    assert built.sql("SELECT status FROM dagster.runs WHERE run_id = %s", answer["run_id"]) == [
        ("SUCCESS",)
    ]
    text = built.ask("explain", LAYER, "--point", "{},{}".format(*lonlat(50.5, 50.5)))
    assert "pixel 50,50" in text
    assert "a.tif  not used" in text
    assert "c.tif  used" in text


@pytest.mark.long
def test_a_point_names_the_scenes_whose_colours_its_pixel_has(site):
    """Each scene has one channel, so the picture itself says who gave a pixel."""
    site.configure(zoom=[7, 10], block_zoom=8, resampling="nearest")
    chance, names = random.Random(4), ["0.tif", "1.tif", "2.tif"]
    for channel, name in enumerate(names):
        pixels = flat([255 * (band == channel) for band in range(3)], 300, 200)
        pixels[60:140, 100:200] = 0
        site.deliver(name, pixels, chance.randrange(250), chance.randrange(150), nodata=0)
    site.build()
    seen = set()
    for _ in range(150):
        left, top, zoom = chance.randrange(500), chance.randrange(250), chance.choice([10, 9, 7])
        tile = tile_at(left // 256, top // 256, zoom)
        if tile in site.tiles():
            column, row = ((at >> (10 - zoom)) % 256 for at in (left, top))
            *colour, alpha = site.picture(tile)[row, column]
            expected = [names[at] for at in np.flatnonzero(colour)] if alpha else []
            assert givers(site, left, top, zoom=zoom) == expected, (left, top, zoom)
            seen.add(len(expected))
    assert seen >= {0, 1, 2}


def test_an_overview_names_only_the_scenes_under_it(site):
    site.configure(block_zoom=10)
    site.deliver("west.tif", flat(RED), 50, 50)
    site.deliver("east.tif", flat(GREEN), 50 + 256 * 16, 50)
    site.build()
    assert parts(site.explain(tile_at(zoom=6))) == [("west.tif", True)]
    assert parts(site.explain(tile_at(zoom=5))) == [("east.tif", True), ("west.tif", True)]


def test_an_earlier_release_is_explained_after_its_scenes_have_gone(built):
    old, between = digest(built.scenes / "c.tif"), datetime.now(UTC)
    (built.scenes / "c.tif").unlink()
    (built.scenes / "b.tif").rename(built.scenes / "renamed.tif")
    built.build()
    assert givers(built, 50, 50) == ["a.tif"]
    assert givers(built, 200, 50) == ["renamed.tif"]
    for then in ({"release": 1}, {"as_of": between}):
        assert givers(built, 50, 50, **then) == ["c.tif"]
        assert givers(built, 200, 50, **then) == ["b.tif"]
        assert built.explain(tile_at(zoom=LOWEST), **then).sources[-1].sha256 == old
    assert (
        built.ask_json("explain", LAYER, tile_at(), "--as-of", between.isoformat())["release"] == 1
    )


def test_of_two_copies_of_a_scene_the_upper_is_used(site):
    for name in ("a.tif", "b.tif"):
        site.deliver(name, flat(RED), 20, 20)
    site.build()
    assert parts(site.explain(tile_at(zoom=LOWEST))) == [("a.tif", False), ("b.tif", True)]


def test_a_question_without_an_answer_says_why(built):
    for arguments, status, cause in [
        (["10/0/0"], 1, "no scene touches it"),
        (["12/0/0"], 1, "Choose from 4 to 10"),
        (["3/9/-9"], 2, "not a tile's address"),
        (["a/b"], 2, "not a tile's address"),
        ([], 2, "Give either"),
        (["--point", "55,120"], 2, "longitude first"),
        (["--point", "0,89"], 1, "outside WebMercatorQuad"),
        ([tile_at(), "--release", 7], 1, "Choose from: 1"),
        ([tile_at(), "--as-of", "2001"], 1, "had no release"),
        ([tile_at(), "--as-of", "last week"], 2, "not a time"),
    ]:
        assert cause in built.ask("explain", LAYER, *arguments, status=status)
    assert "Choose from: map" in built.ask("explain", "mop", tile_at(), status=2)


def test_impact_counts_the_tiles_of_every_layer(built):
    built.deliver("far.tif", flat(RED, 300, 100), 256 * 20 + 20, 20)
    built.other_layers["coarse"] = {"source": "scenes", "zoom": [8, 9]}
    built.configure()
    built.build()
    far = built.ask_json("impact", built.scenes / "far.tif")["layers"]
    assert (far[LAYER]["tiles"], far[LAYER]["used_tiles"]) == (2 + 6, 2 + 6)
    assert (far[LAYER]["releases"], far["coarse"]["tiles"]) == ([2], 2)
    west, north = lonlat(256 * 20 + 20, 20)
    east, south = lonlat(256 * 20 + 320, 120)
    assert far[LAYER]["extent"] == pytest.approx([west, south, east, north], abs=1e-4)
    hidden = geo_assets.impact(built.project, "a.tif").layers[LAYER]
    assert (hidden.tiles, hidden.used_tiles) == (7, 0)


def test_impact_finds_a_replaced_scene_by_digest_and_a_copy_by_content(built, tmp_path):
    old, copy = digest(built.scenes / "c.tif"), tmp_path / "copy.tif"
    copy.write_bytes((built.scenes / "c.tif").read_bytes())
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    for name in (old, old[:12], copy):
        layer = geo_assets.impact(built.project, name).layers[LAYER]
        assert (layer.tiles, layer.other_tiles, layer.releases) == (0, 7, [1])
    assert "releases  1-2" in built.ask("impact", "c.tif")
    with pytest.raises(LineageError, match="has nothing at"):
        geo_assets.impact(built.project, "d.tif")


@pytest.mark.long
def test_impact_follows_any_number_of_steps_and_references_only_on_request(site):
    raw, table = described(Source, "raw"), described(Source, "table")
    made = site.derive("step0", raw, references=[table])
    for step in range(1, 30):
        made = site.derive(f"step{step}", made)
    scene = site.deliver("a.tif", flat(RED), 20, 20)
    site.derive("", made, product=Dataset(scene))
    site.derive("unrelated", described(Source, "other"))
    site.build()

    expected = [*(f"step{step}" for step in range(30)), "a.tif"]
    for source, options in [(raw, {}), (table, {"references": True})]:
        answer = geo_assets.impact(site.project, source.uri, **options)
        assert [one.label for one in answer.datasets] == expected
        assert answer.layers[LAYER].used_tiles == 7
    assert "Nothing was derived from it" in site.ask("impact", table.uri)
    ends = [(one.name, one.role, one.used) for one in site.explain(tile_at()).sources[-2:]]
    assert ends == [("raw", "primary", True), ("table", "reference", False)]


def test_a_scene_that_took_anothers_place_with_the_same_bytes_names_what_was_read(built):
    before = built.explain(tile_at()).sources
    (built.scenes / "c.tif").rename(built.scenes / "renamed.tif")
    built.build()
    assert [one.built_from for one in built.explain(tile_at()).sources] == [
        None,
        None,
        before[2].id,
    ]
    assert str(before[2].id) in built.ask("explain", LAYER, tile_at())
    assert geo_assets.impact(built.project, "renamed.tif").layers[LAYER].used_tiles == 7


def test_a_derivation_that_was_corrected_explains_nothing(built):
    wrong, right = (described(Source, name) for name in ("wrong", "right"))
    first = built.derive("", wrong, product=Dataset(built.scenes / "c.tif"))
    built.derive("", right, product=Dataset(built.scenes / "c.tif", supersedes=first))
    assert [one.name for one in built.explain(tile_at()).sources if one.via] == ["c.tif", "right"]
    assert geo_assets.impact(built.project, wrong.uri).layers == {}
    assert geo_assets.impact(built.project, right.uri).layers[LAYER].used_tiles == 7


def test_impact_goes_by_derivation_and_only_points_to_equal_content(site):
    a, b = (described(Source, name, "same") for name in ("in/100%_a.csv", "in/b.csv"))
    site.derive("", a, product=described(Dataset, "copy", "same"))
    site.derive("report", b)
    for name in (a.uri, "100%_a.csv", "in/100%_a.csv"):
        answer = geo_assets.impact(site.project, name)
        assert [one.label for one in answer.datasets] == ["copy"]
        assert [one.uri for one in answer.copies] == [b.uri]
    by_digest = geo_assets.impact(site.project, a.sha256)
    assert ([one.label for one in by_digest.datasets], by_digest.copies) == (["copy", "report"], [])
    with pytest.raises(LineageError, match="has nothing at"):
        geo_assets.impact(site.project, "%.csv")


def test_each_content_of_a_scene_is_drawn_under_its_last_release(built):
    for colour in (RED, BLUE, GREEN):  # It was blue at first.
        built.deliver("c.tif", flat(colour), 20, 20)
        built.build()
    drawn = built.ask_json("lineage", "graph", "c.tif")
    labels = {record["id"]: record["label"] for record in drawn["records"]}
    assert [labels[edge["product"]][-1] for edge in drawn["edges"]] == ["2", "3", "4"]
    line = built.sql("SELECT id, supersedes FROM source WHERE uri ~ 'c.tif' ORDER BY ingested_at")
    assert [row.supersedes for row in line] == [None, line[0].id, line[1].id]


@pytest.mark.parametrize(
    ("composite", "states"),
    [
        ("top", ["hidden", "used", "masked", "no data"]),
        ("median", ["used", "used", "masked", "no data"]),
        ("max", ["used", "hidden", "masked", "no data"]),
    ],
)
def test_a_point_tells_masked_scenes_from_hidden_ones(site, composite, states):
    for name, shade in zip("abcd", (90, 80, 70, 60), strict=True):
        pixels = flat((shade, shade, shade))
        pixels[40:60, 40:60] = {"c": 255, "d": 0}.get(name, shade)
        site.deliver(f"{name}.tif", pixels, nodata=0)
    site.configure(mask={"band": 1, "drop": [255]}, composite=composite, zoom=[10, 10])
    site.build()
    assert [source.state for source in site.explain(point=lonlat(50.5, 50.5)).sources] == states
    assert "masked" not in [source.state for source in site.explain(point=lonlat(9, 9)).sources]
