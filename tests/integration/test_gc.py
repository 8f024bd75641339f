from concurrent.futures import ThreadPoolExecutor

import pytest

import geo_assets
from geo_assets.core.progress import watching
from geo_assets.ledger import journal
from geo_assets.storage.store import StoreObject
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER

KEY = "ab" * 32


def needed(site):
    """The work keys of the ledger's pictures."""
    return {row.work_key for row in site.ledger().values() if row.sha256}


def everything(site):
    return {path: path.stat().st_size for path in site.store.root.rglob("*") if path.is_file()}


@pytest.mark.long
def test_what_the_kept_releases_need_stays_and_so_does_the_lineage(built):
    pictures = {1: needed(built)}
    for number, colour in enumerate([RED, GREEN, (1, 2, 3)], 2):
        built.deliver("c.tif", flat(colour), 20, 20)
        built.build()
        pictures[number] = needed(built)
    built.ask("rollback", LAYER, "--to", 1)
    lineage = [table for table in (*journal.TABLES, "tile_version") if table != "expiry"]
    rows = {table: built.sql(f"SELECT * FROM {table}") for table in lineage}
    answer, before = built.explain(str(tile_at()), release=2), everything(built)
    assert built.ask_json("gc")["objects"] == 0

    built.configure(keep_releases=2)
    forecast = built.ask_json("gc", "--dry-run")
    assert everything(built) == before
    assert built.ask_json("gc") == {**forecast, "dry_run": False}
    gone = before.keys() - everything(built).keys()
    assert forecast["objects"] == len(gone)
    assert 0 < forecast["bytes"] <= sum(map(before.get, gone))
    assert forecast["expired"] == {LAYER: [2]}
    assert built.objects() == pictures[1] | pictures[3] | pictures[4]
    assert not any("manifests" in path.parts for path in gone)
    assert {table: built.sql(f"SELECT * FROM {table}") for table in lineage} == rows
    assert built.explain(str(tile_at()), release=2) == answer
    assert built.verify(deep=True).intact
    assert geo_assets.audit(built.project).intact


@pytest.mark.long
def test_a_scene_that_returns_after_its_tiles_went_is_rendered_again(built, server):
    for colour in (RED, BLUE):
        built.deliver("c.tif", flat(colour), 20, 20)
        built.build()
        built.ask("gc", "--keep", 1)
        assert built.objects() == needed(built)
    assert built.published() == built.clean_build(server)


def test_what_dead_runs_left_goes_and_other_peoples_files_stay(built):
    column, draft = f"layers/{LAYER}/tiles/10/3", ".geo-assets-0123456789abcdef.part"
    left = [f"{column}/4-{KEY}.png", f"{column}/{draft}", f"journal/{draft}"]
    left += [f"manifests/{LAYER}/{KEY}.json", f"layers/{LAYER}/contributors/10/3/4-{KEY}.npz.zst"]
    left += [f"layers/{LAYER}/packs/7/1/1-{KEY}.pack", f"layers/{LAYER}/packs/7/1/{draft}"]
    left += [f"datasets/index/{KEY}/{KEY}.tif", f"checkpoints/run/{LAYER}/7-1-1.json"]
    theirs = [f"{column}/4.png", f"{column}/.4.part", f"layers/{LAYER}/tiles/x/y/4-{KEY}.png"]
    theirs += ["notes.txt", "journal/notes.txt", "datasets/a.tif", "checkpoints/model.json"]
    theirs += [f"layers/theirs/tiles/10/3/4-{KEY}.png", f"manifests/{LAYER}/list.json"]
    before = everything(built)
    for name in left + theirs:
        built.store.put([StoreObject(name, b"x")])

    assert geo_assets.gc(built.project).objects == len(left)
    added = everything(built).keys() ^ before.keys()
    assert added == {built.store.root / name for name in theirs}


def test_a_dropped_layer_goes_only_when_asked_and_can_come_back(built):
    file, published = built.folder / "geo-assets.toml", built.published()
    file.write_text(file.read_text().replace("layers.map", "layers.other"))
    assert "no longer in the project: map" in built.ask("gc")
    assert "Add --dropped" in built.ask("gc", "--layer", LAYER, status=2)
    assert built.objects()
    built.ask("gc", "--dropped")
    assert (built.objects(), built.objects("arrays")) == (set(), set())
    assert (built.published(), built.ask_json("gc")["dropped"]) == (published, [])
    assert geo_assets.audit(built.project).intact

    built.configure()
    assert built.build().restored == len(built.tiles())
    assert built.verify(deep=True).intact


def test_it_waits_for_a_build_whose_objects_no_row_names_yet(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    collections = []

    def collect(task, done, total):
        if task == f"Building {LAYER}" and done and not collections:
            assert site.objects()
            collections.append(pool.submit(geo_assets.gc, site.project))
            with pytest.raises(TimeoutError):
                collections[0].result(timeout=1)

    with ThreadPoolExecutor() as pool, watching(collect):
        site.build()
    assert collections[0].result().objects == 0
    assert site.verify().intact


def test_an_empty_database_does_not_make_the_store_garbage(built, server):
    before = everything(built)
    with server.database() as built.url:
        built.configure()
        assert "geo-assets recover" in built.ask("gc", "--dropped", status=1)
    assert everything(built) == before
