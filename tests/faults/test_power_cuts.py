"""A power cut, after which the store and the target have only what was flushed to them."""

from contextlib import suppress
from itertools import count
from random import Random

import pytest

import geo_assets
from geo_assets.engine.workers import Workers
from tests.support.site import LAYER


class PowerCut(BaseException):
    pass


class Disks:
    """Treats each folder as a disk of its own, and cuts the power instead of one flush."""

    def __init__(self, folders, flushes_left):
        self.flushes_left, self.durable = flushes_left, {each: files_in(each) for each in folders}

    def flush(self, folder):
        self.flushes_left -= 1
        if self.flushes_left < 0:
            raise PowerCut
        self.durable[folder] = files_in(folder)

    def lose_the_rest(self, chance):
        """Each change is undone, or keeps its name without its bytes, or happens to survive."""
        for folder, durable in self.durable.items():
            now = files_in(folder)
            for path in sorted(
                path for path in {*now, *durable} if now.get(path) != durable.get(path)
            ):
                fate = chance.choice(["undone", "empty", "survives"])
                if fate == "undone" and path in durable:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(durable[path][1])
                elif fate == "undone":
                    path.unlink()
                elif fate == "empty" and path in now and now[path] not in durable.values():
                    path.write_bytes(b"")


def files_in(folder):
    found = {}
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # A worker may be renaming it.
            found[path] = path.stat().st_ino, path.read_bytes()
    return found


@pytest.mark.long
@pytest.mark.parametrize("scenario", ["first build", "correction", "gc"])
def test_a_build_after_a_power_cut_at_each_flush_is_clean(world, monkeypatch, scenario):
    site, chance = world.site, Random(1)
    world.deliver("A")
    site.build()
    for flushes in count():
        if scenario == "first build":
            world.start_again()
        else:
            world.deliver("C" if world.state == "B" else "B")
            site.build() if scenario == "gc" else geo_assets.gc(site.project, LAYER, keep=1)
        disks = Disks([site.store.root, site.target], flushes)
        with monkeypatch.context() as patched, suppress(PowerCut):
            patched.setattr("geo_assets.storage.backends.folder.flush_file_system", disks.flush)
            geo_assets.gc(site.project, keep=1) if scenario == "gc" else site.build()
        Workers(2).stop()
        disks.lose_the_rest(chance)
        site.build()
        assert site.published() == world.clean(), flushes
        assert site.verify(deep=True).findings == [], flushes
        if disks.flushes_left >= 0:
            break
    assert flushes > 1
