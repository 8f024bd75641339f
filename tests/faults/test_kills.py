"""SIGKILL of the whole process tree, at each step of a commit and at random moments."""

import random
import signal
import time

import pytest

from geo_assets.sql.database import Database
from geo_assets.storage.folder_store import FolderStore
from tests.support.kill_points import KILL_POINTS, VECTOR_KILL_POINTS
from tests.support.services import kill_tree
from tests.support.site import LAYER, Site
from tests.support.victim import Victim
from tests.support.world import STATES, TilesetWorld, VectorWorld

SECONDS = {"first build": 3, "correction": 3, "restyle": 3, "publishing": 0.1, "gc": 0.1}
"""A first guess at how long each takes."""
MAIN_STEPS = ["with the ledger written", "with some files published"]


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(MAIN_STEPS, id="main"),
        pytest.param(
            [s for s in KILL_POINTS if s not in MAIN_STEPS], id="rest", marks=pytest.mark.long
        ),
    ],
)
def test_a_kill_at_each_step_of_the_commit_order(world, steps):
    world.deliver("A")
    world.site.build()
    world.check_clean()
    for step in steps:
        world.deliver("C" if world.state == "B" else "B")
        world.site.ask("gc", "--keep", 1)  # Or there would be nothing to render.
        with Victim(world.site, "build", dies_at=KILL_POINTS[step]) as victim:
            assert victim.wait() == -signal.SIGKILL, f"{step}: {victim.output}"
        world.check_promises()
        world.site.build()
        world.check_clean()


@pytest.mark.long
@pytest.mark.parametrize("kind", [VectorWorld, TilesetWorld])
def test_a_vector_layer_survives_kills_and_the_loss_of_its_database(world, site, server):
    """Only a vector layer has these steps. Every other test here takes both kinds of layer."""
    world.deliver("A")
    site.build()
    world.check_clean()
    steps = [*VECTOR_KILL_POINTS.values(), KILL_POINTS["with a block committed"]]
    for dies_at, state in zip(steps, "BCB", strict=True):
        world.deliver(state)
        with Victim(site, "build", dies_at=dies_at) as victim:
            assert victim.wait() == -signal.SIGKILL, victim.output
        world.check_promises()
    with server.database() as site.url:
        site.configure()
        site.ask("recover")
        world.check_promises()
        site.build()
        world.check_clean()


@pytest.fixture
def alone(kind, tmp_path, server, clean_builds):
    """With an embedded database, which can be killed too."""
    world = kind(Site(tmp_path / "site"), server, clean_builds)
    yield world
    Database.of(world.site.project).cluster.stop()


@pytest.mark.long
def test_kills_at_random_moments(alone, faults):
    (count, seed), world, site = faults, alone, alone.site
    chance, kills, lengths = random.Random(seed), 0, dict(SECONDS)
    world.deliver("A")
    site.build()
    while kills < count:
        scenario = list(SECONDS)[kills % len(SECONDS)]
        command = prepare(world, scenario, chance)
        with Victim(site, *command) as victim:
            start = time.monotonic()
            status = victim.wait(chance.uniform(0, lengths[scenario]))
            if victim.kill():
                kills += 1
                lengths[scenario] *= 1.1  # So that the moments keep reaching to the very end.
            else:
                assert not status, victim.output
                lengths[scenario] = time.monotonic() - start
        if chance.random() < 0.25:
            postmaster = site.folder / ".geo-assets/postgres/postmaster.pid"
            kill_tree(int(postmaster.read_text().split()[0]))
        world.check_promises()
        if site.status().held:
            site.ask("rollback", LAYER, "--resume")
        site.build()
        world.check_clean()


def prepare(world, scenario, chance):
    """Returns the command to kill."""
    world.clean()
    if scenario == "first build":
        world.start_again()
    elif scenario == "restyle":
        world.restyle()
    else:
        world.deliver(chance.choice(sorted(STATES.keys() - {world.state})))
    if scenario not in ("publishing", "gc"):
        return ["build"]
    before, _ = world.site.status().release, world.site.build()
    return ["gc", "--keep", 1] if scenario == "gc" else ["rollback", LAYER, "--to", before]


def test_objects_are_flushed_before_any_row_names_them(world, monkeypatch):
    """A kill cannot show this, since the kernel still has what was written."""
    site, durable, flush = world.site, set(), FolderStore.flush
    named = (
        "SELECT concat_ws('/', 'layers', layer, 'packs', z, x, y) || '-' "
        "|| encode(digest, 'hex') || '.pack' FROM pack UNION "
        "SELECT concat_ws('/', 'manifests', layer, encode(sha256, 'hex')) || '.json' FROM ("
        "SELECT layer, sha256 FROM dataset UNION SELECT layer, sha256 FROM feature_manifest) AS m"
    )

    def checked_flush(store):
        assert {name for (name,) in site.sql(named)} <= durable
        durable.update(store.listing("layers"), store.listing("manifests"))
        flush(store)

    monkeypatch.setattr(FolderStore, "flush", checked_flush)
    world.deliver("A")
    site.build()
    assert {name for (name,) in site.sql(named)} > site.packs()
