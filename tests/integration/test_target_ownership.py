"""Targets that something other than this history of the project has written."""

import json
import os
import shutil
from contextlib import contextmanager

import pytest

import geo_assets
from geo_assets.core.errors import StoreError
from geo_assets.publish import tree
from geo_assets.storage.backends.folder import FolderBackend
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER, Site, garble

MARKER = ".geo-assets.json"


@pytest.fixture
def built(site):
    """Its target lies outside the project, as a web root does."""
    site.target = site.folder.with_name("www")
    site.configure(publish=[str(site.target)], zoom=[9, 10], block_zoom=9)
    site.deliver("a.tif", flat(RED, 300), 20, 20)
    site.build(workers=1)
    return site


@contextmanager
def discarded_future(site, server):
    """Put the project's folder and database back afterwards, but not its targets."""
    settings, url = dict(site.settings), site.url
    backup = shutil.copytree(site.folder, site.folder.with_name("backup"))
    with server.backup(url) as site.url:
        site.configure()
        yield
    shutil.rmtree(site.folder)
    backup.rename(site.folder)
    site.settings, site.url = settings, url


def everything(site):
    return site.published(), (site.target / "tiles.json").read_bytes()


def set_aside(site):
    return {path.read_bytes() for path in site.folder.glob(".geo-assets/set-aside/**/*.*[gpn]")}


def forget_markers(site):
    """Leave the target and the database as schema version 1 had them."""
    (site.target / MARKER).unlink()
    site.sql("UPDATE publication SET sha256 = NULL, signature = NULL")


@pytest.mark.parametrize(
    "settings", [{}, pytest.param({"zoom": [8, 11], "format": "webp"}, marks=pytest.mark.long)]
)
def test_a_restored_project_replaces_the_release_that_it_discarded(built, server, settings):
    (theirs := built.target / "2/1/1.png").parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    before = everything(built)
    with discarded_future(built, server):
        built.deliver("a.tif", flat(BLUE), 20, 20)
        built.deliver("b.tif", flat(GREEN), 1100, 20)
        built.configure(**settings)
        built.build(workers=1)
        future = set(built.files().values()) - {b"theirs"}
    assert "not in this project's history" in built.status().behind
    assert not built.verify().intact
    built.build(workers=1)
    assert everything(built) == before
    assert set_aside(built) == future
    assert built.status().behind is None


@pytest.mark.long
def test_a_killed_publish_is_undone_though_its_release_number_is_used_again(
    built, server, monkeypatch
):
    with discarded_future(built, server), monkeypatch.context() as patch:
        built.deliver("b.tif", flat(GREEN), 1100, 20)
        patch.setattr(tree, "finish_update", lambda *_: os.close(-1))
        with pytest.raises(StoreError):
            built.build()
        assert tile_at(4) in built.tiles()
    built.deliver("c.tif", flat(BLUE), 20, 20)
    assert built.build().release == 2
    published = built.published()
    built.configure(publish=["out"])
    assert published == built.clean_build(server)


def test_a_setting_that_was_discarded_leaves_the_tilejson(built, server):
    before = everything(built)
    with discarded_future(built, server):
        built.configure(attribution="discarded")
        geo_assets.recover(built.project)
        assert everything(built) != before
    geo_assets.recover(built.project)
    assert everything(built) == before


@pytest.mark.long
def test_an_old_backup_of_the_target_is_brought_up_to_date(built):
    backup = shutil.copytree(built.target, built.folder / "backup")
    built.deliver("a.tif", flat(BLUE), 20, 20)
    built.deliver("b.tif", flat(GREEN), 1100, 20)
    built.build()
    expected = everything(built)
    for emptied, left_out in [(True, ""), (False, ""), (True, MARKER), (False, MARKER)]:
        if emptied:
            shutil.rmtree(built.target)
        ignore = shutil.ignore_patterns(left_out)
        shutil.copytree(backup, built.target, dirs_exist_ok=True, ignore=ignore)
        assert "lacks release 2" in built.status().behind
        built.build()
        assert everything(built) == expected


def test_a_project_that_moves_with_its_target_is_still_up_to_date(site, monkeypatch):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.build(workers=1)
    site.folder = site.folder.rename(site.folder.with_name("moved"))
    listed, folders = set(), FolderBackend.folders
    monkeypatch.setattr(
        FolderBackend, "folders", lambda self, prefix: listed.add(prefix) or folders(self, prefix)
    )
    assert "lacks" not in (site.status().behind or "")
    assert (site.build().built, site.status().behind) == (0, None)
    assert listed == {"journal"}, "The published tree was listed."


@pytest.mark.long
def test_a_project_built_again_from_nothing_takes_over_its_old_target(built, server):
    shutil.rmtree(built.folder / ".geo-assets")
    built.deliver("a.tif", flat(BLUE), 20, 20)
    with server.database() as built.url:
        built.configure()
        built.build()
        assert built.tiles() == {tile_at(), tile_at(zoom=9)}
        assert built.verify(deep=True).intact


@pytest.mark.long
def test_another_projects_target_is_refused_until_a_repair_takes_it_over(built, server):
    before = built.files()
    with server.database() as url:
        other = Site(built.folder.with_name("other"), url)
        other.deliver("far.tif", flat(GREEN), 1100, 20)
        other.configure(publish=[], zoom=[9, 10], block_zoom=9)
        other.build()
        assert "another project" in other.ask("export", LAYER, built.target, status=1)
        other.configure(publish=[str(built.target)])
        assert "another project" in other.ask("build", status=1)
        assert (built.files(), built.status().behind) == (before, None)
        assert other.verify(repair=True).intact
        assert set_aside(other) == set(before.values())
    assert "another project" in built.status().behind
    assert "another project" in built.ask("rollback", LAYER, "--to", 1, status=1)


def test_a_publish_that_another_writer_overlaps_is_not_taken_for_finished(built, monkeypatch):
    finish, stale = tree.finish_update, (built.target / MARKER).read_bytes()

    def overlap(*arguments):
        (built.target / MARKER).write_bytes(stale)
        finish(*arguments)

    built.configure(attribution="new")
    monkeypatch.setattr(tree, "finish_update", overlap)
    assert "Something else changed" in built.ask("recover", status=1)
    assert built.status().behind


def test_a_target_without_a_marker_is_adopted_and_keeps_other_peoples_tiles(built):
    (theirs := built.target / "10/0/0.png").parent.mkdir()
    theirs.write_bytes(b"theirs")
    before, marker = everything(built), (built.target / MARKER).read_text()
    forget_markers(built)
    assert built.status().behind is None
    assert built.build().built == 0
    assert (everything(built), (built.target / MARKER).read_text()) == (before, marker)
    assert json.loads(marker)["audit_head"] == built.build().audit_head
    assert str(built.folder) not in marker

    (built.target / MARKER).write_text("[" * 1000)
    assert built.verify(repair=True).repaired["wrong file"] == 1


@pytest.mark.long
def test_a_discarded_release_is_found_in_a_target_without_a_marker(built, server):
    before = everything(built)
    with discarded_future(built, server):
        built.configure(zoom=[9, 11])
        built.build()
    forget_markers(built)
    built.build()
    assert everything(built) == before


@pytest.mark.parametrize("name", ["a.pmtiles", pytest.param("a.mbtiles", marks=pytest.mark.long)])
def test_an_archive_is_known_by_its_bytes_and_not_by_its_size_or_time(built, name):
    built.configure(publish=[name])
    geo_assets.recover(built.project)
    path = built.folder / name
    good, before = path.read_bytes(), path.stat()
    path.touch()
    assert built.status().behind is None
    garble(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    other = path.read_bytes()
    assert "lacks release 1" in built.status().behind
    geo_assets.recover(built.project)
    assert path.read_bytes() == good
    assert [kept.read_bytes() for kept in built.folder.glob(f".geo-assets/**/{name}")] == [other]


@pytest.mark.long
def test_a_bucket_and_its_archive_are_put_right_after_a_restore(built, bucket, server):
    def objects():
        return {key: bucket.get(key) for key in bucket.keys("")}

    built.configure(publish=[bucket.uri("tiles"), bucket.uri("a.pmtiles")])
    built.build()
    before = objects()
    with discarded_future(built, server):
        built.deliver("a.tif", flat(BLUE), 20, 20)
        built.deliver("b.tif", flat(GREEN), 1100, 20)
        built.build()
    assert built.status().behind
    built.build()
    assert objects() == before
