import shutil
from datetime import UTC, datetime

import pytest

import geo_assets
from tests.support.scenes import BLUE, GREEN, RED, flat, tile_at
from tests.support.site import LAYER, garble


@pytest.fixture
def releases(built):
    """What each of three releases published. The second adds a scene; the third changes two."""
    seen = {1: built.published()}
    built.deliver("d.tif", flat(RED), 600, 20)
    built.build()
    seen[2] = built.published()
    (built.scenes / "b.tif").unlink()
    built.deliver("c.tif", flat(GREEN), 20, 20)
    built.build()
    return {**seen, 3: built.published()}


def test_any_release_comes_back_without_its_sources_or_rendering(built, releases):
    shutil.rmtree(built.scenes)
    objects, watermark = built.objects(), built.status().watermark
    for number in (1, 3, 2, 1):
        assert built.ask_json("rollback", LAYER, "--to", number)["release"] == number
        assert built.published() == releases[number]
        assert built.explain(str(tile_at())).release == number
    assert built.verify(deep=True).intact
    built.ask("rollback", LAYER, "--resume")
    assert (built.published(), built.status().held) == (releases[3], False)
    assert (built.objects(), built.status().watermark) == (objects, watermark)
    assert geo_assets.audit(built.project).intact


def test_a_rollback_holds_against_builds_until_it_is_resumed(built, releases, server):
    before = datetime.now(UTC)
    built.ask("rollback", LAYER, "--to", 1)
    built.deliver("e.tif", flat(RED), 20, 600)
    result = built.build()
    assert (result.revision, result.release, result.held) == (4, 1, True)
    assert built.published() == releases[1]
    assert "Release 1 is held" in built.ask("status", "--check", status=1)
    assert built.explain(str(tile_at()), as_of=before).release == 3

    built.ask("rollback", LAYER, "--resume")
    assert built.published() == built.clean_build(server)
    built.ask("status", "--check")


def test_history_says_what_each_release_changed(built, releases):
    built.ask("rollback", LAYER, "--to", 2)
    rows = built.ask_json("history", LAYER)["releases"]
    keys = ("release", "added", "corrected", "withdrawn", "served")
    assert [tuple(map(row.get, keys)) for row in rows] == [
        (1, 3, 0, 0, False),
        (2, 1, 0, 0, True),
        (3, 0, 1, 1, False),
    ]
    assert [row["tiles"] for row in rows] == [sum(map(bool, r.values())) for r in releases.values()]
    assert "1 scene corrected, 1 scene withdrawn" in built.ask("history", LAYER)


def test_a_rollback_that_cannot_be_made_changes_nothing(built, releases):
    geo_assets.gc(built.project, keep=1)
    assert "has expired" in built.ask("rollback", LAYER, "--to", 1, status=1)
    assert "Choose from: 1, 2, 3" in built.ask("rollback", LAYER, "--to", 9, status=1)
    for arguments in ([], ["--to", 1, "--resume"]):
        assert "either --to N or --resume" in built.ask("rollback", LAYER, *arguments, status=2)
    assert (built.published(), built.status().held) == (releases[3], False)


def test_a_publish_that_stopped_half_way_is_undone_by_a_rollback(built, releases):
    built.deliver("e.tif", flat(RED, 900), 20, 20)
    (obstacle := built.target / f"10/{tile_at(3).x}").touch()
    assert "cannot be published" in built.ask("build", status=1)
    obstacle.unlink()
    assert built.published() != releases[3]
    built.ask("rollback", LAYER, "--to", 3)
    assert built.published() == releases[3]


def test_an_emptied_folder_is_filled_with_a_held_release_of_another_style(built):
    first = built.published()
    built.configure(bands=[2])
    built.build()
    built.ask("rollback", LAYER, "--to", 1)
    for zoom in list(built.target.glob("*/")):
        shutil.rmtree(zoom)
    built.build()
    assert built.published() == first


@pytest.mark.long
def test_a_damaged_picture_does_not_replace_a_good_one(built):
    first, old = built.published(), built.pack_of(tile_at())
    built.deliver("c.tif", flat(GREEN), 20, 20)
    built.build()
    good = (file := built.target / f"{tile_at()}.png").read_bytes()
    garble(old)
    assert "is lost or damaged" in built.ask("rollback", LAYER, "--to", 1, status=1)
    built.deliver("c.tif", flat(BLUE), 20, 20)
    assert "verify --deep --repair" in built.ask("build", status=1)
    assert file.read_bytes() == good
    built.ask("verify", "--deep", "--repair")
    assert built.published() == first


def test_a_store_that_was_unmounted_for_a_while_loses_no_release(built):
    first, root = built.published(), built.store.root
    built.deliver("c.tif", flat(GREEN), 20, 20)
    built.build()
    away = root.rename(built.folder / "away")
    built.ask("rollback", LAYER, "--to", 1, status=1)
    assert [one.kept for one in geo_assets.history(built.project, LAYER).releases] == [True, True]
    built.build()
    shutil.rmtree(root)
    away.rename(root)
    for arguments in (["verify", "--repair"], ["gc"], ["rollback", LAYER, "--to", 1]):
        built.ask(*arguments)
    assert built.published() == first
