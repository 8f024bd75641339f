"""Looking after a project's database."""

from pathlib import Path

from geo_assets.core.errors import ProjectError
from geo_assets.ledger import journal
from geo_assets.project import Project
from geo_assets.project.settings import STATE_FOLDER
from geo_assets.sql.database import Database
from geo_assets.sql.embedded.cluster import Cluster
from geo_assets.sql.migrate import migrate, schema_version
from geo_assets.sql.roles import grant_roles, require_owner


def start_database(project: Project) -> str:
    """Keep the embedded database running until it is stopped. Returns its URL."""
    cluster = _embedded(project)
    with Database.of(project).connect():
        cluster.hold_file.touch()
    return cluster.url()


def stop_database(project_file: Path) -> bool:
    """Whatever the file now says. Returns whether the embedded database was running."""
    return Database(None, project_file.parent / STATE_FOLDER).cluster.stop()


def database_url(project: Project) -> tuple[str, bool]:
    """A libpq URL that answers now, and whether it will go on doing so without clients."""
    database = Database.of(project)
    if database.external_url:
        return database.external_url, True
    with database.connect():
        return database.url(), database.cluster.hold_file.exists()


def migrate_database(project: Project) -> tuple[int, list[int]]:
    """The schema's version, and the migrations that were applied to reach it."""
    with Database.of(project).connect(migrated=False) as connection:
        applied = migrate(connection)
        return schema_version(connection), applied


def grant_database_roles(project: Project, reader: str, writer: str) -> None:
    from geo_assets.orchestration.resources.instance import open_instance  # It imports Dagster.

    database = Database.of(project)
    with database.connect() as connection:
        require_owner(connection)
        with open_instance(database):  # Makes Dagster's tables, which the writer may not.
            grant_roles(connection, reader, writer, list(journal.TABLES))


def _embedded(project: Project) -> Cluster:
    if project.database:
        raise ProjectError(
            "This project uses an external database, which geo-assets does not start.\n"
            "For the embedded one, remove database from the project file and unset "
            "GEO_ASSETS_DATABASE_URL."
        )
    return Database.of(project).cluster
