"""A large release is published in shards, which runs share and which survive a kill."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from geo_assets.core.errors import StoreError
from geo_assets.publish.publishing import help_to_publish
from geo_assets.publish.tile_copy import TileCopy
from tests.support.scenes import BLUE, RED, flat, tile_at
from tests.support.services import eventually
from tests.support.site import LAYER


@pytest.fixture
def large(site, monkeypatch):
    """Four blocks, each of which is more than a run takes at a time."""
    monkeypatch.setattr("geo_assets.publish.shards.TILES_AT_ONCE", 1)
    deliver(site, RED)
    return site


def deliver(site, colour, count=4):
    for number in range(count):
        site.deliver(f"{number}.tif", flat(colour), 20 + 4096 * number, 20)


@pytest.fixture
def written(monkeypatch):
    """The roots of the shards that were written. Each of its `hooks` is called once, before one."""

    class Written(list):
        hooks = ()

    roots, write = Written(), TileCopy.write

    def recording(copy, survey, advance):
        if roots.hooks:
            hook, *roots.hooks = roots.hooks
            hook()
        write(copy, survey, advance)
        roots.extend(subtree.root for subtree in copy.within or ())

    monkeypatch.setattr(TileCopy, "write", recording)
    return roots


def fail():
    raise OSError(28, "No space left on device")


def test_an_interrupted_publish_goes_on_where_it_stopped(large, written, server):
    written.hooks = [list, list, fail]
    with pytest.raises(StoreError, match="No space"):
        large.build()
    assert large.status().behind
    large.build()
    assert len(written) == len(set(written)) > 4
    assert large.sql("SELECT * FROM shard") == []
    assert large.published() == large.clean_build(server)


def test_a_newer_release_replaces_the_shards_of_an_interrupted_one(large, written, server):
    large.build()
    deliver(large, BLUE)
    written.hooks = [list, list, fail]
    with pytest.raises(StoreError):
        large.build()
    deliver(large, RED, 3)
    (large.scenes / "3.tif").unlink()
    large.build()
    assert large.published() == large.clean_build(server)
    assert large.verify(deep=True).intact


@pytest.mark.parametrize("helper_fails", [False, True])
def test_a_helper_takes_shards_and_the_run_waits_for_it(large, written, server, helper_fails):
    has_shard, helpers = threading.Event(), []

    def helper():
        with large.connect() as connection:
            help_to_publish(connection, large.store, large.project.layers[LAYER])

    def start_helper():
        helpers.append(pool.submit(helper))
        assert has_shard.wait(30)

    def dawdle():
        has_shard.set()
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"
        eventually(lambda: large.sql(waiting))
        assert not (large.target / "tiles.json").exists()
        if helper_fails:
            fail()

    written.hooks = [start_helper, dawdle]
    with ThreadPoolExecutor() as pool:
        large.build()
    assert isinstance(helpers[0].exception(), StoreError if helper_fails else type(None))
    assert len(written) == len(set(written))
    assert large.published() == large.clean_build(server)


def test_a_shard_leaves_a_foreign_file_alone(large):
    large.build()
    (theirs := large.target / f"{tile_at(3, 3)}.png").parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    large.deliver("new.tif", flat(BLUE), 800, 800)
    assert "is in the way" in large.ask("build", status=1)
    assert theirs.read_bytes() == b"theirs"


def test_a_first_filling_checks_digests(site):
    site.configure(approval=True)
    deliver(site, RED, 1)
    site.build()
    site.garble_object(tile_at())
    site.configure(approval=False)
    assert "is damaged" in site.ask("build", status=1)


def test_files_that_changed_after_an_interruption_are_noticed(large, written, server):
    written.hooks = [list, list, fail]
    with pytest.raises(StoreError):
        large.build()
    (theirs := large.target / f"{tile_at(zoom=4)}.png").parent.mkdir(parents=True)
    theirs.write_bytes(b"theirs")
    assert "is in the way" in large.ask("build", status=1)
    theirs.unlink()
    shutil.rmtree(large.target / "10")
    large.build()
    assert large.published() == large.clean_build(server)
