"""A store that is unmounted or unreadable must not be taken for a lost one."""

import shutil

import pytest

import geo_assets
from geo_assets.core.errors import StoreError
from geo_assets.storage.folder_store import FolderStore
from tests.support.scenes import BLUE, RED, flat
from tests.support.site import LAYER


def two_releases(site):
    site.configure(zoom=[10, 10], block_zoom=10)
    for colour in (RED, BLUE):
        site.deliver("a.tif", flat(colour), 20, 20)
        site.build(workers=1)


def kept(site):
    return [release.kept for release in geo_assets.history(site.project, LAYER).releases]


@pytest.mark.long
def test_commands_refuse_a_store_that_may_be_unmounted_and_nothing_expires(site):
    two_releases(site)
    root, mount = site.store.root, site.folder / "mount"
    away = root.rename(site.folder / "away")
    commands = ["build", "plan", "status", "verify --repair", "recover", "gc --keep 1", "audit"]
    commands += [f"rollback {LAYER} --to 1", f"export {LAYER} {site.folder / 'export'}"]

    def assert_refused():
        for command in commands:
            assert "Mount " in site.ask(*command.split(), status=1), command
        assert kept(site) == [True, True]

    root.mkdir()  # An empty mount point.
    assert_refused()
    root.rmdir()
    root.symlink_to(mount / "store")
    assert_refused()
    site.configure_project(store="mount/store")
    assert_refused()
    assert not mount.exists()
    mount.touch()  # Unlike a lack of permission, this makes it unreadable for root too.
    assert_refused()

    mount.unlink()
    mount.mkdir()
    away.rename(mount / "store")
    assert site.verify(deep=True).intact


@pytest.mark.long
def test_a_store_that_is_declared_lost_is_filled_again(site):
    site.configure_project(store="elsewhere")
    two_releases(site)
    shutil.rmtree(site.project.store)
    assert "--store-lost" in site.ask("build", status=1)
    assert site.ask_json("build", "--store-lost")["layers"][LAYER]["restored"] == 1
    assert (site.verify(deep=True).intact, kept(site)) == (True, [False, True])


def test_no_way_of_reading_takes_an_unreadable_folder_for_an_empty_one(tmp_path):
    (root := tmp_path / "store").symlink_to(root)
    store = FolderStore(root)
    for read in (store.get, store.listing, store.folders, lambda name: store.sizes([name])):
        with pytest.raises(StoreError, match="cannot be read"):
            read("layers")
    with pytest.raises(StoreError, match="cannot be read"):
        store.copy_to("layers", tmp_path / "copy")
