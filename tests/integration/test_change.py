"""Work follows change, and leaves what a clean build would."""

import os
import shutil
from datetime import UTC, datetime

import numpy as np
import pytest
import rasterio

from geo_assets.core.errors import SourceError
from tests.support.scenes import (
    BLUE,
    GREEN,
    RED,
    flat,
    placed,
    texture,
    tile_at,
    with_ancestors,
    write_world_file,
)
from tests.support.site import LOWEST

FAR = 20 * 256
"""In pixels: the next block but the same overviews."""
JUNE = datetime(2020, 6, 1, tzinfo=UTC)


def pyramid(*offsets):
    return with_ancestors([tile_at(*offset) for offset in offsets], LOWEST)


@pytest.fixture
def built(site):
    """a.tif lies in two tiles, and b.tif far from it in one."""
    site.deliver("a.tif", flat(RED, 300), 20, 20, JUNE.timestamp())
    site.deliver("b.tif", flat(GREEN), FAR + 20, 20, JUNE.timestamp())
    site.build()
    return site


def test_a_first_build_publishes_every_zoom_and_a_second_builds_nothing(built):
    expected = pyramid((0, 0), (1, 0), (20, 0))
    assert built.tiles() == set(built.ledger()) == expected
    assert built.status().watermark == JUNE
    assert built.rebuild() == built.rebuild(rehash=True) == set()
    result = built.build()
    assert (result.revision, result.release, result.built, result.tiles) == (1, 1, 0, len(expected))


def test_a_correction_with_the_same_size_and_mtime_rebuilds_its_tiles_alone(built, server):
    before = (built.scenes / "a.tif").stat()
    after = built.deliver("a.tif", flat(BLUE, 300), 20, 20, JUNE.timestamp()).stat()
    assert (after.st_size, after.st_mtime_ns) == (before.st_size, before.st_mtime_ns)
    untouched = (built.target / f"{tile_at(20)}.png").stat()

    plan = built.plan()
    assert (plan.added, plan.changed, plan.withdrawn) == ([], ["a.tif"], [])
    assert plan.to_build == len(pyramid((0, 0), (1, 0)))
    assert built.status().revision == 1

    assert built.rebuild() == pyramid((0, 0), (1, 0))
    assert built.published() == built.clean_build(server)
    assert (built.target / f"{tile_at(20)}.png").stat().st_ctime_ns == untouched.st_ctime_ns


def test_a_touch_builds_nothing_but_advances_the_watermark(built):
    july = JUNE.replace(month=7)
    os.utime(built.scenes / "a.tif", (july.timestamp(),) * 2)
    assert built.status().behind
    assert built.rebuild() == set()
    status = built.status()
    assert (status.revision, status.watermark, status.behind) == (1, july, None)


def test_renaming_every_scene_in_order_builds_nothing(built):
    for name in "ab":
        (built.scenes / f"{name}.tif").rename(built.scenes / f"new {name}.tif")
    assert built.plan().to_build == 0
    assert built.rebuild() == set()
    assert built.status().release == 2


def test_moving_the_whole_project_builds_nothing(built):
    ledger = built.ledger()
    built.folder = built.folder.rename(built.folder.with_name("elsewhere"))
    assert built.build().built == 0
    assert built.ledger() == ledger


def test_a_scene_added_beside_another_shares_its_tile(built):
    built.deliver("c.tif", flat(BLUE), 20, 120)
    assert built.rebuild() == pyramid((0, 0))
    picture = built.picture(tile_at())
    assert [tuple(picture[row, 50]) for row in (50, 150)] == [(*RED, 255), (*BLUE, 255)]


def test_withdrawing_a_scene_clears_its_tiles_and_shows_what_it_hid(built):
    before = built.published()
    cover = built.deliver("c.tif", flat(BLUE, 100, FAR), 20, 20)
    built.build()
    covered = built.tiles()
    assert tuple(built.picture(tile_at())[50, 50]) == (*BLUE, 255)

    cover.unlink()
    to_remove, result = built.plan().to_remove, built.build()
    assert built.published() == before
    assert set(built.ledger()) == built.tiles()
    assert result.removed == to_remove == len(covered - built.tiles()) > 20


@pytest.mark.long
def test_editing_a_world_file_rebuilds_the_old_ground_and_the_new(site, server):
    site.configure(crs="EPSG:3857")
    site.deliver("a.png", flat(RED), driver="PNG")
    (site.scenes / "a.png.aux.xml").unlink()
    write_world_file(site.scenes / "a.pgw", placed(20, 20))
    site.build()
    assert site.tiles() == pyramid((0, 0))

    write_world_file(site.scenes / "a.pgw", placed(FAR + 20, 20))
    assert site.plan().changed == ["a.png"]
    site.build()
    assert site.tiles() == pyramid((20, 0))
    assert site.published() == site.clean_build(server)


def test_a_change_to_a_mask_file_alone_is_a_correction(site, tmp_path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        site.deliver("a.tif", flat(RED), 20, 20, mask=~np.tri(100, dtype=bool))
        other = (site.scenes / "a.tif.msk").rename(tmp_path / "other.msk")
        site.deliver("a.tif", flat(RED), 20, 20, mask=np.ones((100, 100), bool))
    site.build()
    other.replace(site.scenes / "a.tif.msk")
    assert site.plan().changed == ["a.tif"]
    assert site.rebuild() == pyramid((0, 0))
    assert site.picture(tile_at())[(100, 30), (30, 100), 3].tolist() == [0, 255]


def test_a_change_to_an_aux_file_alone_is_a_correction(site):
    site.deliver("a.tif", flat((7,)), 20, 20)
    site.build()
    (site.scenes / "a.tif.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>7</NoDataValue></PAMRasterBand>'
        "</PAMDataset>"
    )
    assert site.plan().changed == ["a.tif"]
    result = site.build()
    assert (result.built, result.removed, result.tiles) == (0, len(pyramid((0, 0))), 0)
    assert site.published() == {}


def test_a_late_file_is_built_and_the_watermark_stays(built):
    before = built.sql("SELECT * FROM source_watermark")
    built.deliver("late.tif", flat(BLUE), 20, 256 + 20, JUNE.replace(year=2001).timestamp())
    assert built.rebuild() == pyramid((0, 1))
    assert built.sql("SELECT * FROM source_watermark") == before


def test_the_watermark_goes_neither_back_nor_into_the_future(built):
    future = built.deliver("c.tif", flat(BLUE), mtime=JUNE.replace(year=2200).timestamp())
    built.build()
    capped = built.status().watermark
    assert JUNE < capped <= datetime.now(UTC)
    future.unlink()
    built.build()
    assert built.status().watermark == capped


@pytest.mark.parametrize("unmounted", [False, True])
def test_an_empty_or_unmounted_source_withdraws_nothing(built, unmounted):
    before = built.published(), built.ledger()
    shutil.rmtree(built.scenes)
    if not unmounted:
        built.scenes.mkdir()
    with pytest.raises(SourceError, match="Nothing was withdrawn"):
        built.build(allow_withdrawal=True)
    assert (built.published(), built.ledger()) == before


def test_withdrawing_more_than_half_needs_permission(built):
    built.deliver("c.tif", flat(BLUE), 20, 256 + 20)
    built.build()
    for name in ("a.tif", "b.tif"):
        (built.scenes / name).unlink()
    assert built.plan().needs_allow_withdrawal
    with pytest.raises(SourceError, match=r"(?s)2 of the 3 scenes.*--allow-withdrawal"):
        built.build()
    assert built.status().revision == 2
    built.build(allow_withdrawal=True)
    assert built.tiles() == pyramid((0, 1))


@pytest.mark.long
def test_one_worker_and_four_give_the_same_bytes(site, server):
    for index in range(4):
        site.deliver(f"{index}.tif", texture(index, 900, 700), 1500.3 + 500 * index, 1700.7)
    site.build(workers=1)
    assert site.published() == site.clean_build(server, workers=4)


def test_a_recipe_change_rebuilds_that_layer_alone(built):
    built.other_layers = {"other": {"source": "scenes", "zoom": [9, 10]}}
    built.configure()
    built.build()
    others = "SELECT * FROM tile_ledger WHERE layer = 'other' ORDER BY z, x, y"
    before = built.sql(others)
    built.configure(bands=[2, 1, 3])
    assert built.plan().settings == ["bands"]
    assert built.rebuild() == set(built.ledger())
    assert tuple(built.picture(tile_at())[50, 50]) == (*GREEN, 255)
    assert built.sql(others) == before != []


def test_going_back_renders_nothing(built):
    first = built.published()
    built.deliver("a.tif", flat(BLUE, 300), 20, 20)
    built.build()
    objects = {path: path.stat().st_ino for path in built.store.root.glob("layers/**/*.*")}

    built.deliver("a.tif", flat(RED, 300), 20, 20)
    assert built.build().built == len(pyramid((0, 0), (1, 0)))
    assert built.published() == first
    assert {p: p.stat().st_ino for p in built.store.root.glob("layers/**/*.*")} == objects


def test_going_back_renders_again_what_the_store_has_lost(built):
    first, objects = built.published(), list(built.store.root.glob("layers/*/packs/**/*.pack"))
    built.configure(version="2")
    built.build()
    for path in objects:
        path.unlink()
    built.configure(version="1")
    built.build()
    assert built.published() == first
    assert all(path.exists() for path in objects)


@pytest.mark.long
@pytest.mark.parametrize("block_zoom", [2, 5, 7])
def test_changing_block_zoom_builds_nothing(built, server, block_zoom):
    built.configure(block_zoom=block_zoom)
    assert built.rebuild() == set()
    built.deliver("b.tif", flat(BLUE), FAR + 20, 20)
    assert built.rebuild() == pyramid((20, 0))
    assert built.published() == built.clean_build(server)


@pytest.mark.parametrize("zoom", [[2, 10], [9, 10], [4, 8], [0, 3], [11, 11]])
def test_changing_the_zooms_leaves_what_a_clean_build_would(built, server, zoom):
    built.configure(zoom=zoom)
    built.build()
    assert {tile.z for tile in built.ledger()} == set(range(zoom[0], zoom[1] + 1))
    assert built.published() == built.clean_build(server)
