"""The database behind PgBouncer."""

import psycopg
import pytest

from geo_assets.core.errors import DatabaseError
from geo_assets.operations.workspace import ProjectStorage
from geo_assets.sql.database import Database
from tests.support.dagster_ui import dagster_ui
from tests.support.pgbouncer import pgbouncer
from tests.support.scenes import RED, flat
from tests.support.services import eventually
from tests.support.site import Site


def schemas_of_runs(url):
    with psycopg.connect(url) as direct:
        return direct.execute(
            "SELECT schemaname FROM pg_tables WHERE tablename = 'runs'"
        ).fetchall()


@pytest.mark.parametrize("settings", [{}, {"ignore_startup_parameters": "options"}])
def test_dagster_finds_its_schema_through_a_session_pooler(site, tmp_path, monkeypatch, settings):
    # The pool is too small for storages that keep their connections open.
    limits = {"default_pool_size": 3, "query_wait_timeout": 5}
    with pgbouncer(site.url, tmp_path, **limits, **settings) as pooled:
        site.configure_project(database=pooled)
        monkeypatch.setenv("GEO_ASSETS_PROJECT", str(site.folder / "geo-assets.toml"))
        for storage in [ProjectStorage.from_config_value(None, {}) for _ in range(2)]:
            assert storage.event_log_storage.all_asset_keys() == []
            storage.run_storage.set_cursor_values({"through": "the pooler"})
    with psycopg.connect(site.url) as direct:
        found = direct.execute("SELECT value FROM dagster.kvs WHERE key = 'through'").fetchall()
    assert found == [("the pooler",)]
    assert schemas_of_runs(site.url) == [("dagster",)]


@pytest.mark.parametrize("mode", ["transaction", "statement"])
@pytest.mark.parametrize("round_robin", [0, 1])
def test_a_pooler_that_shares_sessions_is_refused_by_name(site, tmp_path, mode, round_robin):
    with pgbouncer(site.url, tmp_path, pool_mode=mode, server_round_robin=round_robin) as pooled:
        if round_robin and mode == "transaction":  # Fill the pool with two server connections.
            with psycopg.connect(pooled) as first, psycopg.connect(pooled) as second:
                first.execute("SELECT 1")
                second.execute("SELECT 1")
        with (
            pytest.raises(DatabaseError, match=rf"(?s)pooler in .*{mode}.*pool_mode = session"),
            Database(pooled, tmp_path).connect(),
        ):
            pass


@pytest.mark.long
def test_a_new_database_is_built_and_watched_through_a_session_pooler(server, tmp_path):
    with server.database("template0") as url, pgbouncer(url, tmp_path) as pooled:
        site = Site(tmp_path / "site", pooled)
        site.configure(settle="0s", poll="1s")
        site.deliver("a.tif", flat(RED))
        assert site.build().release == 1
        with dagster_ui(site.folder):
            site.deliver("b.tif", flat(RED), 300)
            eventually(lambda: site.status().release == 2, seconds=240, pause=2)
        assert schemas_of_runs(url) == [("dagster",)]
