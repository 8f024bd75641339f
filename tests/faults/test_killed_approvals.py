"""SIGKILL at each step of an approval and of the purge that follows it."""

import signal

import pytest

from tests.support.kill_points import APPROVAL_KILL_POINTS
from tests.support.scenes import texture
from tests.support.site import LAYER
from tests.support.victim import Victim


@pytest.mark.long
def test_an_approval_is_all_or_nothing_and_every_change_is_purged(site):
    site.configure(approval=True, on_publish=["sh", "-c", "cat >> purged"])
    site.deliver("a.tif", texture(0, 300, 300))
    site.build()
    site.ask("approve", LAYER)
    for number, (step, dies_at) in enumerate(APPROVAL_KILL_POINTS.items(), 2):
        (site.folder / "purged").write_text("")
        before = site.files()
        site.deliver("a.tif", texture(number, 300, 300))
        site.build()
        with Victim(site, "approve", LAYER, "--release", number, dies_at=dies_at) as victim:
            assert victim.wait() == -signal.SIGKILL, f"{step}: {victim.output}"
        if site.build().staged:
            assert site.files() == before
            site.ask("approve", LAYER, "--release", number)
        changed = {name for name, data in site.files().items() if data != before[name]}
        assert changed == set((site.folder / "purged").read_text().split()) != set(), step
        assert len(site.ask_json("history", LAYER)["decisions"]) == number
    assert site.verify(deep=True).intact
    site.ask("audit")
