"""The server's connection pool, while its database fails or changes."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from geo_assets.core.errors import DatabaseError
from geo_assets.server.connections import ReadOnlyPool
from geo_assets.sql.database import Database
from tests.support.pgbouncer import pgbouncer


def pool_for(url, folder):
    return closing(ReadOnlyPool(lambda: Database(url, folder)))


def count_releases(pool):
    with pool.connection() as connection:
        return connection.execute("SELECT count(*) AS releases FROM release").fetchone().releases


def test_a_connection_cannot_write(site, tmp_path):
    with (
        pool_for(site.url, tmp_path) as pool,
        pytest.raises(DatabaseError, match="read-only transaction"),
        pool.connection() as connection,
    ):
        connection.execute("CREATE TABLE scratch ()")


def test_no_thread_fails_after_the_database_has_dropped_every_connection(site, tmp_path):
    with pool_for(site.url, tmp_path) as pool, ThreadPoolExecutor(8) as threads:
        for _ in range(3):
            with pool.connection(), pool.connection():  # Fill the pool.
                pass
            site.sql(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            assert list(threads.map(count_releases, [pool] * 40)) == [0] * 40


def test_a_session_pooler_works_and_its_loss_is_reported_without_waiting(site, tmp_path):
    with pgbouncer(site.url, tmp_path, default_pool_size=2) as url:
        pool = ReadOnlyPool(lambda: Database(url, tmp_path))
        assert count_releases(pool) == 0
    started = time.monotonic()
    with closing(pool), pytest.raises(DatabaseError, match="cannot be reached"):
        count_releases(pool)
    assert time.monotonic() - started < 15  # A psycopg pool would wait for 30 seconds.


@pytest.mark.long
def test_a_stopped_embedded_database_is_started_again(tmp_path):
    database = Database(None, tmp_path)
    try:
        with pool_for(None, tmp_path) as pool:
            with database.connect():
                assert count_releases(pool) == 0
            assert database.cluster.stop()
            assert count_releases(pool) == 0
    finally:
        database.cluster.stop()
