import json
import shutil

import pytest

import geo_assets
from geo_assets.core.errors import StoreError
from tests.support.scenes import BLUE, RED, flat, lonlat, texture, tile_at
from tests.support.site import LAYER


@pytest.fixture
def built(site):
    site.deliver("a.tif", flat(RED, 300), 20, 20)
    site.build()
    return site


@pytest.mark.parametrize("lost", [".", "8"])
def test_a_deleted_folder_is_filled_again_without_rendering(built, lost):
    before = built.published()
    shutil.rmtree(built.target / lost)
    assert "lacks release 1" in built.status().behind
    assert built.build().built == 0
    assert built.published() == before


def test_a_new_target_is_filled_without_rendering(built):
    before = built.published()
    built.configure(publish=["out", "copy"])
    assert built.build().built == 0
    built.target = built.folder / "copy"
    assert built.published() == before


@pytest.mark.long
def test_a_damaged_tile_reaches_no_new_folder(site):
    site.deliver("a.tif", texture(1, 300, 300), 20, 20)
    site.build()
    site.garble_object(tile_at())
    assert "is damaged" in site.ask("export", LAYER, site.folder / "exported", status=1)
    site.configure(publish=["out", "copy"])
    assert "is damaged" in site.ask("build", status=1)
    site.verify(deep=True, repair=True)
    site.build()
    site.ask("export", LAYER, site.folder / "exported")
    good = site.published()
    for name in ("copy", "exported"):
        site.target = site.folder / name
        assert site.published() == good


def test_changing_a_published_file_does_not_reach_the_store(built):
    before = built.published()
    for path in built.target.rglob("*.png"):
        path.write_bytes(b"optimised")
    shutil.rmtree(built.target)
    built.build()
    assert built.published() == before


def test_tiles_rendered_again_to_the_same_bytes_are_not_written(built):
    files = {path: path.stat().st_ino for path in built.target.rglob("*.png")}
    built.configure(version="2")
    assert built.build().built == len(files)
    assert {path: path.stat().st_ino for path in files} == files


def test_other_peoples_files_are_kept(built):
    theirs = built.target / f"10/{tile_at(1).x}/notes.txt"
    theirs.write_text("ours")
    built.deliver("a.tif", flat(RED), 20, 20)
    built.build()
    assert list(theirs.parent.iterdir()) == [theirs]


def test_a_renamed_layer_clears_its_old_tiles_and_counts_a_strangers(built):
    built.deliver("a.tif", flat(RED), 20, 20)
    (strangers := built.target / "10/0/0.png").parent.mkdir()
    strangers.write_bytes(b"theirs")
    file = built.folder / "geo-assets.toml"
    file.write_text(file.read_text().replace("layers.map", "layers.renamed"))
    assert geo_assets.build(built.project)["renamed"].foreign == 1
    assert {tile for tile in built.tiles() if tile.z == 10} == {tile_at(), (10, 0, 0)}


@pytest.mark.long
def test_a_publish_that_failed_is_finished_by_the_next_build(built, server):
    built.deliver("b.tif", flat(BLUE), 600, 20)
    obstacle = built.target / f"10/{tile_at(2).x}"
    obstacle.touch()
    with pytest.raises(StoreError, match="cannot be published"):
        built.build()
    obstacle.unlink()
    built.build()
    assert built.published() == built.clean_build(server)


def test_a_strangers_file_at_one_of_our_addresses_is_not_overwritten(built, server):
    (theirs := built.target / f"{tile_at(2)}.png").parent.mkdir()
    theirs.write_bytes(b"theirs")
    before = built.published()
    built.deliver("b.tif", flat(BLUE, 600), 20, 20)
    with pytest.raises(StoreError, match=f"{theirs} is in the way"):
        built.build()
    assert built.published() == before
    assert built.verify(repair=True).intact
    assert built.published() == built.clean_build(server)
    assert [path.read_bytes() for path in built.folder.glob(".geo-assets/set-aside/**/*.png")] == [
        b"theirs"
    ]


def test_a_strangers_file_where_a_tile_once_was_is_not_removed(built):
    built.deliver("a.tif", flat(RED), 20, 20)
    built.build()
    built.target = built.folder / "shared"
    (theirs := built.target / f"{tile_at(1)}.png").parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    built.configure(publish=["shared"])
    assert (built.build().foreign, theirs.read_bytes()) == (1, b"theirs")


@pytest.mark.long
def test_a_tile_that_was_altered_in_place_is_set_aside_when_it_is_replaced_or_removed(
    built, server
):
    replaced, removed = (built.target / f"{tile_at(right)}.png" for right in (0, 1))
    replaced.write_bytes(b"optimised")
    removed.write_bytes(b"theirs")
    built.deliver("a.tif", flat(BLUE), 20, 20)
    built.build()
    assert built.published() == built.clean_build(server)
    aside = built.folder.glob(".geo-assets/set-aside/**/*.png")
    assert sorted(path.read_bytes() for path in aside) == [b"optimised", b"theirs"]


def test_a_folder_that_was_refused_its_release_is_a_finding(built):
    (theirs := built.target / f"{tile_at(zoom=3)}.png").parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    built.configure(zoom=[3, 10])
    assert "is in the way" in built.ask("build", status=1)
    assert built.verify(repair=True).repaired == {"wrong file": 2}  # And the TileJSON.
    assert built.status().behind is None


def test_the_tilejson_beside_the_tiles_follows_the_project_file(built):
    document = json.loads((built.target / "tiles.json").read_text())
    assert (document["tilejson"], document["tiles"]) == ("3.0.0", ["{z}/{x}/{y}.png"])
    assert (document["minzoom"], document["maxzoom"]) == (4, 10)
    assert document["bounds"] == pytest.approx([*lonlat(20, 120), *lonlat(320, 20)], abs=1e-5)

    built.configure(url="https://tiles.example.org/map/", attribution="© Ämter & <Söhne>")
    assert built.build().built == 0
    document = json.loads((built.target / "tiles.json").read_text())
    assert document["tiles"] == ["https://tiles.example.org/map/{z}/{x}/{y}.png"]
    assert document["attribution"] == "© Ämter & <Söhne>"


def test_someone_elses_tilejson_is_left_alone(built):
    (built.target / "tiles.json").write_text("{}")
    built.deliver("b.tif", flat(BLUE), 600, 20)
    built.build()
    assert (built.target / "tiles.json").read_text() == "{}"
    assert built.verify().intact
