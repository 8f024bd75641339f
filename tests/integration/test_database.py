"""An external database: migrations, and what is said when it will not do."""

import socket
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from geo_assets.core.errors import DatabaseError, ProjectError
from geo_assets.sql.database import Database
from geo_assets.sql.migrate import migrate, migrations
from tests.support.scenes import RED, flat
from tests.support.site import Site


@pytest.fixture
def blank(server):
    with server.database("template0") as url:
        yield url


def connect_once(url, folder):
    with Database(url, folder).connect():
        pass


def test_of_several_clients_one_applies_the_migrations(blank, tmp_path):
    def attempt(_):
        with Database(blank, tmp_path).connect(migrated=False) as connection:
            return migrate(connection)

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(attempt, range(4))) == [[], [], [], list(migrations())]


def test_a_database_newer_than_the_code_is_refused(site):
    site.sql("INSERT INTO schema_migration (number) VALUES (9999)")
    with pytest.raises(DatabaseError, match=r"(?s)version 9999.*Upgrade geo-assets"):
        site.status()


def test_a_server_without_postgis_is_named(blank, tmp_path):
    options = "&options=-cextension_control_path%3D/nowhere"
    with pytest.raises(DatabaseError, match="PostGIS extension is not installed"):
        connect_once(blank + options, tmp_path)


def test_each_missing_right_is_named_and_the_remedies_are_enough(server, blank, tmp_path):
    role, name = f"role_{uuid4().hex}", conninfo_to_dict(blank)["dbname"]
    server.admin.execute(f"CREATE ROLE {role} LOGIN")
    site = Site(tmp_path / "site", server.url(name, role))
    site.deliver("a.tif", flat(RED))
    with psycopg.connect(blank, autocommit=True) as superuser:
        for remedy in ("CREATE EXTENSION postgis;", f"GRANT CREATE ON DATABASE {name} TO {role};"):
            with pytest.raises(DatabaseError, match=remedy):
                site.build()
            superuser.execute(remedy)
    assert site.build().release == 1


def test_a_role_without_rights_on_our_schema_is_told_so(server, site):
    role = f"role_{uuid4().hex}"
    server.admin.execute(f"CREATE ROLE {role} LOGIN")
    with pytest.raises(DatabaseError, match="permission denied for schema geo_assets"):
        connect_once(server.url(conninfo_to_dict(site.url)["dbname"], role), site.folder)


@pytest.mark.long
def test_our_tables_and_dagsters_keep_to_their_schemas_wherever_postgis_is(blank, tmp_path):
    with psycopg.connect(blank) as superuser:
        superuser.execute('CREATE SCHEMA "Spatial"; CREATE EXTENSION postgis SCHEMA "Spatial"')
    site = Site(tmp_path / "site", blank)
    site.deliver("a.tif", flat(RED))
    site.build_in_dagster()
    homes = dict(site.sql("SELECT tablename, schemaname FROM pg_tables"))
    assert (homes["source"], homes["runs"], homes["event_logs"]) == ("geo_assets", *["dagster"] * 2)
    assert "public" not in homes.values()


def test_no_message_shows_the_password(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/maps"
        for url, error in [
            (f"postgresql://me:hush@{address}", DatabaseError),
            (f"postgresql//me:hush@{address}", ProjectError),
            (f"postgresql://me:a@hush@{address}", ProjectError),
            (f"postgresql://me:hush/a@{address}", ProjectError),
            (f"postgresql://me:%hush@{address}", ProjectError),
        ]:
            with pytest.raises(error) as caught:
                connect_once(url, tmp_path)
            assert "hush" not in str(caught.value)
