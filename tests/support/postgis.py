"""One real PostGIS server for a test process, which hands out databases."""

from contextlib import contextmanager
from dataclasses import dataclass
from uuid import uuid4

from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from geo_assets.sql import Connection
from geo_assets.sql.database import Database
from geo_assets.sql.embedded.cluster import Cluster


@dataclass
class Server:
    cluster: Cluster
    admin: Connection

    @classmethod
    @contextmanager
    def running(cls, folder):
        from geo_assets.orchestration.resources.instance import open_instance

        cluster = Cluster(folder / "postgres")
        try:
            with cluster.connect() as admin:
                server = cls(cluster, admin)
                admin.execute("ALTER SYSTEM SET fsync = off")  # This one is never killed.
                admin.execute("SELECT pg_reload_conf()")
                admin.execute("CREATE DATABASE prepared")
                with open_instance(Database(server.url("prepared"), folder)):
                    pass
                server._disconnect("prepared")
                yield server
        finally:
            cluster.stop()

    def url(self, database, role="geo_assets"):
        return self.cluster.url().replace("geo_assets@/postgres", f"{role}@/{database}")

    def backup(self, url):
        """A new database, as that one is now."""
        name = conninfo_to_dict(url)["dbname"]
        self._disconnect(name)
        return self.database(template=name)

    def _disconnect(self, database):
        self.admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s",
            [database],
        )

    @contextmanager
    def database(self, template="prepared"):
        """The URL of a new database: migrated, unless the template is another."""
        name = f"test_{uuid4().hex}"
        names = sql.Identifier(name), sql.Identifier(template)
        self.admin.execute(sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
        try:
            yield self.url(name)
        finally:
            self.admin.execute(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(names[0]))
