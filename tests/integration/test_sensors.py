"""The sensors' decisions, tick by tick, with real runs in this process."""

import os
import time
from dataclasses import dataclass

import dagster as dg
import pytest

import geo_assets
from geo_assets.core.errors import BuildError
from geo_assets.orchestration.resources.instance import open_instance
from geo_assets.orchestration.sensors import runs
from geo_assets.sql.database import Database
from geo_assets.sql.locks import build_lock, holding, run_lock, share_until_closed
from tests.support.scenes import BLUE, GREEN, RED, flat, texture, tile_at
from tests.support.site import LAYER
from tests.support.stac import file_reply, item, stac_server

FAR = 20 * 256
JOBS = {"source": "ingest", "blocks": "render", "watermark": "publish"}


@dataclass
class Daemon:
    """Does what Dagster's does, but only when it is told to."""

    defs: dg.Definitions
    instance: dg.DagsterInstance
    used_keys: set

    def tick(self, sensor):
        context = dg.build_sensor_context(instance=self.instance, definitions=self.defs)
        return self.defs.resolve_sensor_def(f"{LAYER}_{sensor}").evaluate_tick(context)

    def job(self, sensor):
        return self.defs.resolve_job_def(f"{LAYER}_{JOBS[sensor]}")

    def run(self, sensor):
        """Whether each run that a tick asks for succeeds."""
        return [self.execute(sensor, request) for request in self.tick(sensor).run_requests]

    def execute(self, sensor, request):
        assert request.run_key not in self.used_keys
        self.used_keys.add(request.run_key or object())
        result = self.job(sensor).execute_in_process(
            request.run_config, self.instance, tags=request.tags, raise_on_error=False
        )
        return result.success

    def run_all(self):
        return [self.run(sensor) for sensor in JOBS]

    def start(self, sensor):
        """A run that has started, and does nothing."""
        (request, *_) = self.tick(sensor).run_requests
        self.used_keys.add(request.run_key)
        return self.instance.create_run_for_job(
            self.job(sensor), tags=request.tags, status=dg.DagsterRunStatus.STARTED
        )

    def nightly(self):
        """Whether both of its runs succeed."""
        context = dg.build_schedule_context(self.instance)
        schedule = self.defs.resolve_schedule_def(f"{LAYER}_nightly")
        results = [
            self.defs.resolve_job_def(schedule.job_name)
            .get_subset(
                asset_selection=set(request.asset_selection),
                asset_check_selection=set(request.asset_check_keys),
            )
            .execute_in_process(request.run_config, self.instance, raise_on_error=False)
            for request in schedule.evaluate_tick(context).run_requests
        ]
        return [result.success for result in results] == [True, True]

    def check(self, name):
        key = dg.AssetCheckKey(dg.AssetKey([LAYER, "release"]), name)
        record = self.instance.get_latest_asset_check_evaluation_record(key)
        return record and record.status.value


@pytest.fixture
def daemon(site):
    site.configure(settle="0s")
    with open_instance(Database.of(site.project)) as instance:
        yield Daemon(geo_assets.project_definitions(site.project, workers=2), instance, set())


def cut_short(path):
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return whole


def test_each_sensor_asks_once_and_then_all_are_quiet(site, daemon, server):
    assert daemon.run_all() == [[], [], []]
    site.deliver("a.tif", flat(RED), 20, 20)
    assert daemon.run_all() == [[True], [True], [True]]
    assert daemon.run_all() == [[], [], []]
    assert (daemon.check("complete"), daemon.check("fresh")) == ("SUCCEEDED", "SUCCEEDED")

    site.configure(version="2", publish=["out", "copy"])
    assert daemon.run_all() == [[True], [True], [True]]
    assert site.status().release == 2
    site.target = site.folder / "copy"
    site.configure(publish=["out"])
    assert site.published() == site.clean_build(server)


@pytest.mark.long
def test_a_file_that_is_still_arriving_is_left_and_holds_up_no_other(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.configure(settle="1h")
    assert "a.tif may still be arriving" in daemon.tick("source").skip_message

    site.configure(settle="4s")
    time.sleep(4)
    arriving = site.deliver("b.tif", flat(BLUE), 300, 20)
    (request,) = daemon.tick("source").run_requests
    arriving.write_bytes(b"II*")
    assert daemon.execute("source", request)
    assert site.sql("SELECT name FROM scene") == [("a.tif",)]


@pytest.mark.long
def test_a_failing_block_is_retried_later_then_given_up_and_the_night_starts_again(
    site, daemon, monkeypatch
):
    site.deliver("a.tif", flat(RED), 20, 20)
    cut_short(site.deliver("b.tif", texture(1, 200, 200), FAR, 20))
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 600)
    assert daemon.run("source") == [True]
    assert daemon.run("blocks").count(False) == 1
    assert "1 to retry" in daemon.tick("blocks").skip_message

    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
    assert [daemon.run("blocks") for _ in range(5)] == [[False]] * 5
    with pytest.raises(BuildError, match=rf"gave up on 1 block\(s\), such as {tile_at(20, 0, 6)}"):
        daemon.tick("blocks")
    assert (daemon.check("complete"), daemon.run("watermark")) == ("FAILED", [])
    assert daemon.nightly()
    assert daemon.run("blocks") == [False]


@pytest.mark.long
def test_a_living_run_is_waited_for_and_a_dead_one_is_not(site, daemon, monkeypatch):
    monkeypatch.setattr(runs, "_MAX_SILENCE_SECONDS", 0)
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
    site.deliver("a.tif", flat(RED), 20, 20)
    for sensor in JOBS:
        run = daemon.start(sensor)
        with site.connect() as its_connection:
            share_until_closed(its_connection, run_lock(run.run_id))
            assert daemon.run(sensor) == []
            its_connection.execute("SELECT pg_advisory_unlock_all()")
        assert daemon.run(sensor) == [True]
        assert daemon.instance.get_run_by_id(run.run_id).is_failure
    assert site.status().behind is None


@pytest.mark.long
def test_a_feed_that_never_pauses_still_gets_releases(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.run("source")
    site.deliver("b.tif", flat(BLUE), 300, 20)
    assert daemon.run_all() == [[], [True], [True]]
    assert (site.status().release, daemon.run("source")) == (1, [True])


@pytest.mark.long
def test_an_older_run_that_finishes_late_does_not_move_the_watermark_back(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    daemon.run("source")
    (late_blocks,) = daemon.tick("blocks").run_requests
    site.build_in_dagster()
    site.configure(publish=["out", "copy"])
    (late_release,) = daemon.tick("watermark").run_requests
    site.deliver("a.tif", flat(GREEN), 20, 20, mtime=1.1e9)
    site.build_in_dagster()
    before = site.sql("SELECT * FROM source_watermark"), site.published()
    assert daemon.execute("blocks", late_blocks)
    assert daemon.execute("watermark", late_release)
    assert (site.sql("SELECT * FROM source_watermark"), site.published()) == before
    assert site.status().watermark.timestamp() == 1.1e9


@pytest.mark.long
def test_an_identical_redelivery_moves_only_the_watermark(site, daemon):
    path = site.deliver("a.tif", flat(RED), 20, 20, mtime=1e9)
    site.build_in_dagster()
    os.utime(path, (1.1e9, 1.1e9))
    assert daemon.run_all() == [[True], [], [True]]
    assert (site.status().revision, site.status().watermark.timestamp()) == (1, 1.1e9)


def test_time_alone_fails_the_freshness_check(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20, mtime=time.time() - 7200)
    site.build_in_dagster()
    for max_age, outcome in (("3h", "SUCCEEDED"), ("1h", "FAILED")):
        site.configure(max_age=max_age)
        assert (daemon.run("watermark"), daemon.check("fresh")) == ([], outcome)


@pytest.mark.long
def test_the_nightly_run_finds_a_change_that_the_listing_hides(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    site.build_in_dagster()
    path = site.deliver("a.tif", flat(BLUE), 20, 20)
    found = path.stat()
    version = f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}:{found.st_ino}"
    site.sql(
        "UPDATE scene SET files = jsonb_set(files, '{rasters,0,1}', to_jsonb(%s::text))", version
    )
    assert site.plan().changed == []
    assert daemon.nightly()
    assert daemon.run_all() == [[], [True], [True]]
    assert tuple(site.picture(tile_at())[50, 50, :3]) == BLUE


@pytest.mark.long
def test_the_nightly_run_verifies_and_a_release_does_not(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.run_all()
    assert daemon.check("verified") is None
    assert daemon.nightly()
    assert daemon.check("verified") == "SUCCEEDED"
    (site.target / f"{tile_at()}.png").write_bytes(b"cut short")
    assert daemon.nightly()
    assert daemon.check("verified") == "FAILED"


@pytest.mark.long
def test_the_sensors_leave_a_rollback_in_place(site, daemon):
    site.deliver("a.tif", flat(RED), 20, 20)
    daemon.run_all()
    first = site.published()
    site.deliver("a.tif", flat(BLUE), 20, 20)
    daemon.run_all()
    site.ask("rollback", LAYER, "--to", 1)
    assert daemon.run_all() == [[], [], []]
    for left in (300, 600):
        site.deliver("b.tif", flat(BLUE), left, 20)
        assert daemon.run_all() == [[True], [True], [True]]
    assert daemon.run_all() == [[], [], []]
    assert (site.status().revision, site.status().release, site.published()) == (4, 1, first)


def test_the_sensors_stand_aside_for_the_command(site, daemon):
    site.deliver("a.tif", flat(RED))
    with site.connect() as connection, holding(connection, build_lock(LAYER)):
        assert daemon.run_all() == [[], [], []]


@pytest.mark.long
def test_expired_links_are_renewed_but_not_for_ever(site, daemon, monkeypatch):
    monkeypatch.setattr(runs, "_FIRST_DELAY_SECONDS", 0)
    monkeypatch.setattr(runs, "MAX_ATTEMPTS", 2)
    path, token = site.deliver("a.tif", flat(RED), 20, 20), [0]

    def asset(request):
        is_valid = request.path.endswith(f"SECRET{token[0]}")
        return file_reply(request, path.read_bytes()) if is_valid else (403, {}, b"")

    def expire():
        token[0] += 1

    routes = {"/item.json": lambda _: item("a", f"a.tif?sig=SECRET{token[0]}"), "/a.tif": asset}
    with stac_server(routes) as api:
        site.configure(source=f"{api.url}/item.json")
        assert daemon.run("source") == [True]
        expire()
        assert daemon.run_all() == [[], [False], []]
        assert daemon.run_all() == [[True], [True], [True]]
        assert tuple(site.picture(tile_at())[50, 50, :3]) == RED
        expire()
        assert (daemon.run_all(), site.status().revision) == ([[], [], []], 1)

        site.deliver("a.tif", flat(BLUE), 20, 20)
        for _ in range(3):  # The correction, and two renewals.
            assert daemon.run("source") == [True]
            expire()
            assert daemon.run("blocks") == [False]
        assert "still fails" in daemon.tick("source").skip_message
    assert "SECRET" not in site.everything_recorded()
