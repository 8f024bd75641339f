"""Builds that overlap, while the source changes and gc runs."""

import random
import re
import time
from contextlib import ExitStack

import pytest

from tests.support.victim import Victim
from tests.support.world import STATES

# A build that keeps being overtaken, or whose source keeps changing, gives up and says so.
OVERTAKEN = re.compile(r"has been opened|pending|changed while|cannot be read|Another run")


@pytest.mark.long
@pytest.mark.parametrize("builds", [2, 3])
def test_overlapping_builds_converge(world, faults, builds):
    (count, seed), site = faults, world.site
    chance = random.Random(seed * 10 + builds)
    for _ in range(max(count // 10, 1)):
        world.deliver(chance.choice(sorted(STATES.keys() - {world.state})))
        with ExitStack() as stack:
            running = [
                stack.enter_context(Victim(site, "build", "--workers", 1, races=chance.random()))
                for _ in range(builds)
            ]
            for _ in range(3):
                time.sleep(chance.uniform(0, 2))
                running.append(stack.enter_context(Victim(site, "gc", "--keep", 1)))
                if chance.random() < 0.2:
                    world.restyle()
                else:
                    world.deliver(chance.choice(sorted(STATES)))
            for one in running:
                status = one.wait()
                assert status is not None, "a deadlock"
                assert not re.search("Traceback|deadlock", one.output), one.output
                assert status == 0 or OVERTAKEN.search(one.output), one.output
        site.build()
        world.check_clean()
