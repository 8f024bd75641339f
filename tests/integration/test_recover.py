import shutil
from contextlib import contextmanager

import pytest

import geo_assets
from geo_assets.core.errors import BuildError, SourceError, StoreError
from geo_assets.ledger import journal
from geo_assets.raster.render import probe
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.site import LAYER, described

HISTORY = (*journal.TABLES, "audit_log", "tile_version", "feature_version")
STATE = ("layer", "scene", "tile", "source_watermark", "pending", "publication")


def contents(site, tables=HISTORY + STATE):
    return {table: site.sql(f"SELECT t::text FROM {table} AS t ORDER BY 1") for table in tables}


@contextmanager
def new_database(site, server):
    with server.database() as site.url:
        site.configure()
        yield


@pytest.fixture
def aged(built):
    """With A → B → A, a withdrawal, an empty tile, a derivation and an expired release."""
    built.deliver("b.tif", flat(BLUE, 136), 120, 20)
    built.build()
    built.deliver("b.tif", flat(GREEN, 136), 120, 20)
    built.deliver("void.tif", flat((0, 0, 0)), 600, 20, nodata=0)
    (built.scenes / "c.tif").unlink()
    built.build()
    built.derive("report", described(geo_assets.Source, "survey"))
    geo_assets.gc(built.project, keep=2)
    return built


def test_a_lost_database_comes_back_as_it_was_without_the_sources(aged, server):
    before, published, answer = contents(aged), aged.published(), aged.explain(str(tile_at()))
    assert any(row.sha256 is None for row in aged.ledger().values())
    with new_database(aged, server):
        with pytest.raises(StoreError, match="geo-assets recover"):
            aged.build()
        away = aged.scenes.rename(aged.folder / "away")
        assert aged.ask_json("recover")["records"] == len(before["audit_log"])
        away.rename(aged.scenes)

        assert contents(aged) == before
        assert (aged.status().behind, aged.explain(str(tile_at()))) == (None, answer)
        assert geo_assets.audit(aged.project).intact
        assert aged.verify(deep=True).intact
        assert (aged.build(rehash=True).built, aged.published()) == (0, published)

        aged.deliver("b.tif", flat(BLUE, 136), 120, 20)
        assert aged.build().release == 4
        assert aged.published() == aged.clean_build(server)


def test_deleted_state_is_worked_out_again_and_a_whole_database_is_left_as_it_is(aged):
    before = contents(aged)
    assert geo_assets.recover(aged.project).records == 0
    assert contents(aged) == before
    aged.sql("TRUNCATE layer CASCADE; TRUNCATE tile")
    geo_assets.recover(aged.project)
    assert contents(aged) == before


@pytest.mark.long
def test_an_old_backup_of_the_database_is_brought_up_to_date(built, server):
    with server.backup(built.url) as backup:
        built.deliver("d.tif", flat(RED), 600, 20)
        (built.scenes / "c.tif").unlink()
        built.build()
        built.ask("rollback", LAYER, "--to", 1)
        before, built.url = contents(built), backup
        built.configure()
        for command in ("status", "plan", "audit"):
            assert "geo-assets recover" in built.ask(command, status=1)
        assert 0 < geo_assets.recover(built.project).records < len(before["audit_log"])
        assert contents(built) == before


def test_recovery_under_libraries_that_render_differently_leaves_the_layer_behind(
    built, server, monkeypatch
):
    monkeypatch.setattr(probe, "_digest", lambda *_: "another")
    with new_database(built, server):
        status = geo_assets.recover(built.project).layers[LAYER]
        assert status.behind == "a change of libraries affects its tiles"
        assert built.sql("SELECT environment FROM layer") == [(None,)]


def test_an_old_backups_libraries_do_not_vouch_for_a_later_revision(built, server, monkeypatch):
    with server.backup(built.url) as backup:
        with monkeypatch.context() as upgraded:
            upgraded.setattr(probe, "_digest", lambda *_: "another")
            assert built.build(workers=1, rehash=True).release == 2
        built.url = backup
        built.configure()
        status = geo_assets.recover(built.project).layers[LAYER]
        assert status.behind == "a change of libraries affects its tiles"


@pytest.mark.long
def test_an_unfinished_revision_is_finished_after_recovery(built, server):
    built.deliver("good.tif", flat(GREEN), 5000, 20)
    short = built.deliver("short.tif", texture(1, 200, 200), 20, 20)
    whole = short.read_bytes()
    short.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(SourceError):
        built.build()
    pending = built.sql("SELECT z, x, y FROM pending WHERE kind = 'block'")
    with new_database(built, server):
        status = geo_assets.recover(built.project).layers[LAYER]
        assert (status.revision, status.release) == (2, 1)
        assert built.sql("SELECT z, x, y FROM pending WHERE kind = 'block'") == pending
        short.unlink()
        built.build()
        assert built.published() == built.clean_build(server)


def test_a_change_made_while_the_database_was_lost_is_built(built, server):
    with new_database(built, server):
        built.configure(zoom=[5, 9])
        assert geo_assets.recover(built.project).layers[LAYER].behind
        built.build()
        assert built.published() == built.clean_build(server)


@pytest.mark.parametrize("folder", ["journal", "manifests"])
def test_recovery_from_a_damaged_store_changes_nothing(built, server, folder):
    (built.store.root / max(built.store.listing(folder))).write_bytes(b"{}")
    with new_database(built, server):
        assert "from a backup" in built.ask("recover", status=1)
        assert built.sql("SELECT count(*) FROM audit_log") == [(0,)]


def test_recovery_refuses_an_empty_store_and_another_history(built, server):
    with new_database(built, server):
        built.configure_project(store="elsewhere")
        assert "no history to recover" in built.ask("recover", status=1)
        built.derive("report")
        built.configure_project(store=".geo-assets/store")
        assert "another history" in built.ask("recover", status=1)


def test_a_lost_store_is_noticed_and_rebuilt(aged, server):
    ledger, published, versions = aged.ledger(), aged.published(), contents(aged, ["tile_version"])
    shutil.rmtree(aged.project.store)
    assert not aged.verify().intact

    result = aged.build()
    assert result.restored == result.built == result.tiles
    assert (aged.ledger(), aged.published()) == (ledger, published)
    assert contents(aged, ["tile_version"]) == versions
    assert [one.kept for one in geo_assets.history(aged.project, LAYER).releases] == [0, 0, 1]
    assert aged.verify(deep=True).intact
    assert geo_assets.audit(aged.project).intact
    with new_database(aged, server):
        geo_assets.recover(aged.project)
        assert aged.ledger() == ledger


def test_a_store_put_back_to_an_earlier_state_is_completed(built, server):
    backup = shutil.copytree(built.project.store, built.folder / "backup")
    built.deliver("d.tif", flat(RED), 600, 20)
    later = built.build().built
    shutil.rmtree(built.project.store)
    backup.rename(built.project.store)
    assert built.build().restored == later
    assert built.verify(deep=True).intact


@pytest.mark.long
def test_a_lost_tile_that_renders_differently_is_not_passed_off_as_the_old_one(built, monkeypatch):
    built.pack_of(tile_at(zoom=4)).unlink()
    shutil.rmtree(built.target)
    monkeypatch.setattr("geo_assets.raster.jobs.encode", lambda *_: b"other")
    assert not built.verify(repair=True).intact
    with pytest.raises(BuildError, match="Change version"):
        built.build()
    monkeypatch.undo()
    built.configure(version="2")
    built.build()
    assert built.verify(deep=True, repair=True).intact


@pytest.mark.long
def test_a_bucket_is_recovered_from_verified_and_collected(site, bucket, server):
    site.configure_project(store=bucket.uri("store"))
    for colour in (RED, BLUE):
        site.deliver("a.tif", flat(colour), 20, 20)
        tiles = site.build().tiles
    before = contents(site)
    with new_database(site, server):
        geo_assets.recover(site.project)
        assert contents(site) == before
        geo_assets.gc(site.project, keep=1)
        assert len(site.objects()) == tiles
        site.store.delete([site.span_of(tile_at(zoom=4)).name])
        assert site.verify(deep=True, repair=True).repaired == {"missing object": 1}


def test_questions_to_a_lost_database_name_recover(built, server):
    with new_database(built, server):
        for arguments in (["status"], ["plan"], ["history", LAYER], ["audit"]):
            assert "geo-assets recover" in built.ask(*arguments, status=1)
