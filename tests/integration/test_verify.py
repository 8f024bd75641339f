import shutil

import pytest

import geo_assets
from geo_assets.core.grid import Tile
from tests.support.kill_points import KILL_POINTS
from tests.support.scenes import BLUE, RED, flat, tile_at
from tests.support.site import LAYER, garble
from tests.support.victim import Victim


def files(folder):
    """Each with what shows whether it has been written again."""
    return {path: path.stat().st_ino for path in folder.rglob("*") if path.is_file()}


@pytest.mark.long
def test_each_fault_is_named_and_exactly_those_are_mended(built):
    assert "agree" in built.ask("verify")
    published, ledger = built.published(), built.ledger()
    lost, array = built.pack_of(tile_at()), built.pack_of(tile_at(zoom=5), "arrays")
    missing, short = (built.target / f"{tile_at(zoom=zoom)}.png" for zoom in (10, 9))
    extra = missing.with_name("7.png")
    manifest = built.store.root / min(built.store.listing("manifests"))
    for path in (lost, array, missing, manifest):
        path.unlink()
    short.write_bytes(b"cut")
    extra.write_bytes(b"stray")
    untouched = files(built.target) | files(built.store.root)
    del untouched[short], untouched[extra], untouched[built.target / ".geo-assets.json"]

    report = built.ask_json("verify", status=1)
    root = built.store.root
    assert {(one["kind"], one["subject"], one["where"]) for one in report["findings"]} == {
        ("missing", "object", str(lost.relative_to(root))),
        ("missing", "object", str(array.relative_to(root))),
        ("missing", "manifest", str(manifest.relative_to(root))),
        ("missing", "file", str(missing)),
        ("wrong", "file", str(short)),
        ("extra", "file", str(extra)),
    }
    assert built.ask_json("verify", "--repair")["repaired"] == report["counts"]
    assert (built.published(), built.ledger()) == (published, ledger)
    assert built.verify(deep=True).intact
    assert untouched.items() <= (files(built.target) | files(built.store.root)).items()
    aside = built.folder / ".geo-assets/set-aside"
    assert sorted(path.read_bytes() for path in files(aside)) == [b"cut", b"stray"]


def test_damage_that_keeps_the_size_takes_a_deep_check(built):
    published = built.published()
    built.garble_object(tile_at(), "contributors")
    built.garble_object(tile_at(zoom=5), "arrays")
    built.garble_object(tile_at(zoom=4))
    garble(built.target / f"{tile_at(zoom=4)}.png")
    garble(built.store.root / min(built.store.listing("manifests")))
    assert built.verify().intact
    result = built.verify(deep=True, repair=True)
    assert result.repaired == {"wrong object": 3, "wrong file": 1, "wrong manifest": 1}
    assert (result.intact, built.published()) == (True, published)


def test_a_picture_comes_back_from_its_published_copy_without_the_sources(built):
    shutil.rmtree(built.scenes)
    built.garble_object(tile_at())
    result = built.verify(deep=True, repair=True)
    assert (result.intact, result.repaired) == (True, {"wrong object": 1})
    assert "was not checked" in result.notes[0]


def test_what_cannot_be_mended_remains_a_finding(built):
    shutil.rmtree(built.scenes)
    built.pack_of(tile_at()).unlink()
    (built.target / f"{tile_at()}.png").unlink()
    output = built.ask("verify", "--repair", status=1)
    assert "missing object" in output
    assert "map could not be built" in output


def test_a_repair_takes_no_new_delivery(built):
    built.deliver("far.tif", flat(RED), 5000, 20)
    built.pack_of(tile_at(zoom=7), "arrays").unlink()
    assert built.verify(repair=True).intact
    assert built.status().revision == 1


@pytest.mark.long
def test_a_repair_does_not_release_a_build_that_was_abandoned(built):
    published = built.published()
    built.configure(zoom=[4, 11])
    with Victim(built, "build", dies_at=KILL_POINTS["before the work is claimed"]) as one:
        one.wait()
    built.configure(zoom=[4, 10])
    (built.target / f"{tile_at()}.png").unlink()
    assert built.verify(repair=True).repaired == {"missing file": 1}
    assert (built.status().revision, built.status().release) == (2, 1)

    built.pack_of(tile_at(zoom=7), "arrays").unlink()
    assert "made release 3" in built.ask("verify", "--repair")
    assert built.published() == published


@pytest.mark.long
def test_tiles_whose_scene_is_gone_are_found_and_withdrawn(built, server):
    (built.scenes / "b.tif").unlink()
    result = built.verify()
    assert [(one.kind, one.subject, one.where) for one in result.findings] == [
        ("missing", "scene", "b.tif")
    ]
    assert built.verify(repair=True).intact
    assert built.published() == built.clean_build(server)


def test_ledger_rows_that_no_scene_explains_or_that_are_gone_are_mended(built):
    before, published = built.ledger(), built.published()
    for table in ("tile_version", "tile"):
        built.sql(
            f"INSERT INTO {table} SELECT (jsonb_populate_record(one, '{{\"x\": 3}}')).* "
            f"FROM {table} AS one WHERE (z, x, y) = {tuple(tile_at())}"
        )
    built.sql("DELETE FROM tile WHERE z = 8")
    found = {(one.kind, one.where) for one in built.verify().findings if one.subject == "row"}
    assert found == {("extra", str(Tile(10, 3, tile_at().y))), ("missing", str(tile_at(zoom=8)))}
    assert built.verify(repair=True).intact
    assert (built.ledger().keys(), built.published()) == (before.keys(), published)


def test_an_old_release_that_has_lost_a_tile_is_given_up(built):
    old = built.pack_of(tile_at())
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    old.unlink()
    assert built.verify().counts == {"missing object": 1}
    assert "have expired: 1." in built.ask("verify", "--repair")
    assert [one.kept for one in geo_assets.history(built.project, LAYER).releases] == [False, True]


@pytest.mark.parametrize("harm", [garble, lambda path: path.unlink()])
def test_the_journal_is_written_again_from_the_database(built, harm):
    built.deliver("d.tif", flat(BLUE), 600, 20)
    built.build()
    segments = [built.store.root / name for name in built.store.listing("journal")]
    for path in (segments[0], segments[2], segments[3]):
        harm(path)
    assert built.verify(repair=True).repaired == {"wrong journal": 1}
    assert geo_assets.audit(built.project).intact


def test_other_peoples_files_are_no_finding(built):
    for name in ("index.html", "10/notes.txt", f"{tile_at()}.png.aux.xml", "2/1/1.png"):
        (built.target / name).parent.mkdir(parents=True, exist_ok=True)
        (built.target / name).write_text("theirs")
    assert built.verify(deep=True).intact
