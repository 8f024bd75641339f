"""Runs that race, fail or stop half way."""

import pytest

from geo_assets.core.errors import BuildError, SourceError, Superseded
from geo_assets.core.progress import watching
from geo_assets.engine.batches import block_batches
from geo_assets.engine.commit import commit_batch
from geo_assets.engine.context import Engine
from geo_assets.engine.ingest import ingest
from geo_assets.engine.kinds import load_kind
from geo_assets.engine.options import IngestOptions
from geo_assets.engine.production import Production
from geo_assets.engine.release import release_head
from geo_assets.engine.stream import pending_blocks
from geo_assets.engine.workers import Workers
from geo_assets.ledger.rows import Author
from geo_assets.sql.database import Database
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.site import LAYER

FAR = 20 * 256


def engine_of(site):
    return Engine(Database.of(site.project), site.store, Workers(2))


def render_but_wait(site):
    """Open a revision and store its one block's objects. Returns the commit, yet to be made."""
    engine, layer = engine_of(site), site.project.layers[LAYER].resolve()
    ingest(engine, layer, Author(None), IngestOptions())
    stream = pending_blocks(engine, layer)
    with site.connect() as connection:
        renderer = load_kind("raster").renderer(connection, engine.database, layer, stream.revision)
        (batch,) = block_batches(connection, stream.revision, renderer.planner, stream.claim)
        work = renderer.work(batch)
        production = Production(engine, connection, renderer, work)
        production.finish(lambda _: None)

    def commit():
        with site.connect() as connection:
            commit_batch(
                work, production.content, production.packs, site.store, connection, Author(None)
            )

    return commit


def everything(site):
    return site.ledger(), site.sql("SELECT * FROM audit_log"), site.sql("SELECT * FROM pending")


@pytest.mark.long
@pytest.mark.parametrize("first", ["older", "newer"])
def test_of_two_racing_commits_the_second_records_nothing(site, server, first):
    site.deliver("a.tif", flat(RED, 300), 20, 20)
    older = render_but_wait(site)
    site.deliver("a.tif", flat(BLUE), 20, 20)
    newer = render_but_wait(site)
    winner, loser = (older, newer) if first == "older" else (newer, older)

    winner()
    before = everything(site)
    with pytest.raises(Superseded):
        loser()
    assert everything(site) == before
    assert site.build().release == 2
    assert site.published() == site.clean_build(server)


def test_a_commit_under_an_old_recipe_is_fenced_off(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    old = render_but_wait(site)
    site.configure(version="2")
    render_but_wait(site)
    with pytest.raises(Superseded):
        old()
    assert site.ledger() == {}


def test_nothing_is_released_while_work_is_pending(site):
    site.deliver("a.tif", flat(RED), 20, 20)
    render_but_wait(site)()
    with site.connect() as connection, pytest.raises(BuildError, match="pending"):
        release_head(engine_of(site), connection, site.project.layers[LAYER], Author(None))
    status = site.status()
    assert (status.release, status.watermark, status.pending) == (None, None, 2)
    assert site.plan().to_build == 2


def test_a_release_checks_the_ledger_and_not_only_what_is_pending(site, server):
    site.deliver("a.tif", flat(RED), 20, 20)
    render_but_wait(site)()
    site.sql("DELETE FROM tile WHERE z = 10")
    site.build()
    assert tile_at() in site.ledger()
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_scene_that_is_cut_short_fails_its_blocks_and_the_others_commit(site, server):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.build()
    released, watermark = site.published(), site.status().watermark
    site.deliver("good.tif", flat(GREEN), FAR + 20, 20)
    short = site.deliver("short.tif", texture(1, 200, 200), 20, 20)
    whole = short.read_bytes()
    short.write_bytes(whole[: len(whole) // 2])

    with pytest.raises(SourceError, match=rf"(?s)short\.tif is damaged.*block {tile_at(zoom=6)}"):
        site.build()
    assert tile_at(20) in site.ledger()
    assert (site.published(), site.status().watermark) == (released, watermark)

    short.write_bytes(whole)
    assert tile_at(20) not in site.rebuild()
    assert site.published() == site.clean_build(server)


def test_a_scene_corrected_during_a_build_is_built_as_corrected(site, server):
    site.deliver("a.tif", flat(RED), 20, 20)
    corrections = [BLUE]

    def correct_once(task, done, total):
        if task.startswith("Building") and corrections:
            site.deliver("a.tif", flat(corrections.pop()), 20, 20)

    with watching(correct_once):
        assert site.build().release == 2
    assert site.sql("SELECT DISTINCT revision FROM tile_version") == [(2,)]
    assert site.published() == site.clean_build(server)


def test_a_layer_that_fails_does_not_stop_the_next(site):
    site.other_layers = {"other": {"source": "more", "publish": ["other"]}}
    site.configure()
    site.deliver("../more/a.tif", flat(RED))
    with pytest.raises(SourceError, match=r"(?s)holds no scenes.*Up to date: other"):
        site.build()
    assert (site.folder / f"other/{tile_at()}.png").exists()
