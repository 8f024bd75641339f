"""Packs: few requests, a store that `gc` keeps small, and readers that follow a moved tile."""

import shutil

import pytest
import requests

import geo_assets
from geo_assets.ledger import journal
from geo_assets.ledger.packs.layout import decode_pack
from geo_assets.ledger.packs.stored import StoredPacks
from geo_assets.orchestration.io_managers.tile_set import TileSet
from geo_assets.sql.database import Database
from geo_assets.storage.store import StoreObject
from tests.support.scenes import BLUE, RED, flat, lonlat, placed, texture, tile_at
from tests.support.serving import serving
from tests.support.site import LAYER
from tests.support.web import forward, web_server


def size_of(site):
    return sum(path.stat().st_size for path in site.store.root.rglob("*") if path.is_file())


@pytest.fixture
def corrected(site):
    """One pack holds the unchanged tiles of the first release, beside some that are replaced."""
    site.deliver("a.tif", texture(1, 768, 512))
    for seed in (2, 3):
        site.deliver("b.tif", texture(seed, 200, 200), 20, 20)
        site.build()
    return site


@pytest.mark.long
def test_a_build_makes_at_most_one_request_for_twenty_tiles(site, bucket):
    site.deliver("a.tif", flat(RED, 512, 512), transform=placed(scale=32))
    with web_server(lambda request: forward(request, bucket.endpoint)) as proxy:
        site.configure_project(store=bucket.uri("store"), s3={"endpoint_url": proxy.url})
        site.configure(block_zoom=5)
        tiles = site.build().tiles
    assert tiles > 5000
    assert len(proxy.requests) <= tiles / 20
    reads = [r.path for r in proxy.requests if r.method == "GET" and "/packs/7/" in r.path]
    assert len(reads) == len(set(reads)) > 0  # Publishing read the pack of each metatile once.


@pytest.mark.long
def test_gc_keeps_the_store_near_its_first_size(site, server):
    site.deliver("a.tif", texture(1, 1024, 1024))
    site.build()
    first = size_of(site)
    for number in range(12):
        site.deliver(
            f"b{number % 4}.tif", texture(number + 2, 200, 200), 256 * (number % 4) + 20, 20
        )
        site.build()
    assert size_of(site) > 2 * first
    site.ask("gc", "--keep", 1)
    assert size_of(site) <= 1.3 * first
    assert site.ask_json("gc", "--keep", 1)["objects"] == 0
    assert site.verify(deep=True).intact
    site.deliver("b0.tif", flat(BLUE), 20, 20)
    site.build()
    assert site.published() == site.clean_build(server)


def test_readers_follow_a_tile_that_gc_has_moved(corrected):
    site, tile = corrected, tile_at(2, 1)
    expected, pack = site.files()[f"{tile}.png"], site.pack_of(tile)
    tiles = TileSet(LAYER, [tile.ancestor(6)], Database.of(site.project), site.store)
    (stored,) = (each for each in tiles if each.tile == tile)
    with serving(site.folder) as base:
        assert requests.get(f"{base}/{LAYER}/{tile}.png").content == expected
        site.ask("gc", "--keep", 1)
        assert not pack.exists()
        assert requests.get(f"{base}/{LAYER}/{tile}.png").content == expected
    assert stored.read() == expected


def test_a_gc_that_dies_before_it_deletes_the_old_pack_loses_nothing(corrected, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(StoredPacks, "delete", lambda _, ids: ids and die())
        with pytest.raises(KeyboardInterrupt):
            geo_assets.gc(corrected.project, keep=1)
    assert corrected.verify(deep=True).intact
    geo_assets.gc(corrected.project, keep=1)
    assert corrected.objects() == {r.work_key for r in corrected.ledger().values() if r.sha256}
    assert corrected.verify(deep=True).intact


def test_gc_keeps_a_pack_that_the_database_does_not_know(corrected):
    corrected.ask("gc", "--keep", 1)
    packs = corrected.packs()
    corrected.sql("DELETE FROM pack")
    corrected.ask("gc", "--keep", 1)
    assert corrected.packs() == packs
    assert corrected.verify(deep=True).intact


@pytest.mark.parametrize(
    "harm", [lambda data: data[:-1], lambda data: data[:-30] + bytes(30), lambda _: b""]
)
def test_a_pack_with_a_damaged_index_is_found_and_replaced(built, harm):
    published, pack = built.published(), built.pack_of(tile_at())
    pack.write_bytes(harm(pack.read_bytes()))
    assert built.verify(deep=True, repair=True).repaired == {"wrong object": 1}
    assert (built.verify(deep=True).intact, built.published()) == (True, published)


def test_files_of_format_version_1_are_used_beside_packs(site, server):
    site.deliver("a.tif", texture(1, 768, 512))
    site.build()
    for name in site.packs():
        for tile, key, _, objects in decode_pack(site.store.get(name), check=True):
            for kind, data in objects.items():
                suffix = "png" if kind == "tiles" else "npz.zst"
                site.store.put(
                    [StoreObject(f"layers/{LAYER}/{kind}/{tile}-{key.hex()}.{suffix}", data)]
                )
    shutil.rmtree(site.store.root / f"layers/{LAYER}/packs")
    site.sql("DELETE FROM pack")
    shutil.rmtree(site.target)
    assert (site.rebuild(), site.packs()) == (set(), set())
    site.deliver("b.tif", flat(BLUE), 2100, 20)
    site.build()
    assert site.ask_json("gc", "--keep", 1)["objects"] > 0
    assert site.published() == site.clean_build(server)
    assert site.verify(deep=True).intact


def test_the_end_of_a_long_journal_is_found_without_listing_it_all(built, server, monkeypatch):
    monkeypatch.setattr(journal, "_RECORDS_IN_FOLDER", 10)
    for shade in range(4):
        built.deliver("c.tif", flat((shade, 1, 1)), 20, 20)
        built.build()
    listed, listing = [], type(built.store).listing
    with monkeypatch.context() as patched:
        patched.setattr(
            type(built.store), "listing", lambda *given: listed.append(given[1]) or listing(*given)
        )
        assert journal.length(built.store) == built.sql("SELECT count(*) FROM audit_log")[0][0]
    assert listed == [built.store.folders("journal")[-1]]
    with server.database() as built.url:
        built.configure()
        built.ask("recover")
        assert geo_assets.audit(built.project).intact


def test_the_count_of_tiles_follows_each_change(built):
    for change in (
        lambda: built.deliver("far.tif", flat(RED), 5000, 20),
        lambda: built.deliver("far.tif", flat((0, 0, 0)), 5000, 20, nodata=0),
        lambda: (built.scenes / "far.tif").unlink(),
    ):
        change()
        assert built.build().tiles == len(built.tiles())


def test_the_nightly_schedule_can_collect(corrected):
    corrected.configure(nightly_gc=True, keep_releases=1)
    definitions = geo_assets.project_definitions(corrected.project)
    assert definitions.resolve_schedule_def("map_nightly_gc").job_name == "map_gc"
    assert definitions.resolve_job_def("map_gc").execute_in_process().success
    assert corrected.objects() == {r.work_key for r in corrected.ledger().values() if r.sha256}


@pytest.mark.parametrize("command", [["verify", "--deep", "--repair"], ["gc"]])
def test_an_old_pack_that_lost_only_its_index_keeps_its_tiles(built, command):
    first, pack = built.published(), built.pack_of(tile_at())
    built.deliver("c.tif", flat(RED), 20, 20)
    built.build()
    pack.write_bytes(pack.read_bytes()[:-1])
    built.ask(*command)
    built.ask("rollback", LAYER, "--to", 1)
    assert built.published() == first
    assert built.explain(point=lonlat(30, 30), release=1).sources


def test_a_store_from_before_gc_is_whole_again_without_rendering(corrected, tmp_path):
    shutil.copytree(corrected.store.root, tmp_path / "backup")
    corrected.ask("gc", "--keep", 1)
    shutil.rmtree(corrected.store.root)
    (tmp_path / "backup").rename(corrected.store.root)
    for folder in (corrected.scenes, corrected.target):
        shutil.rmtree(folder)
    assert corrected.verify(repair=True).intact


def test_a_gap_in_a_journal_without_subfolders_is_repaired(corrected, monkeypatch):
    monkeypatch.setattr(journal, "_RECORDS_IN_FOLDER", 3)
    corrected.store.delete([journal.segments(corrected.store)[-3].name])
    assert corrected.verify(repair=True).repaired == {"wrong journal": 1}
