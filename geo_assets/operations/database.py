"""Start, stop and migrate a project's database, and set up its roles."""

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
    """Start the embedded database, and keep it running until `stop_database` is called.

    Args:
        project: The project whose database is started.

    Returns:
        The database's libpq URL.

    Raises:
        GeoAssetsError: If the project uses an external database, or the database does not start.
    """
    cluster = _embedded_cluster(project)
    with Database.of(project).connect():
        cluster.hold_file.touch()
    return cluster.url()


def stop_database(project_file: Path) -> bool:
    """Stop the embedded database, and end its clients' sessions.

    Args:
        project_file: The path of the project file. The file is not read, so this works even if it
            is invalid or now names an external database.

    Returns:
        Whether the database was running.
    """
    return Database(None, project_file.parent / STATE_FOLDER).cluster.stop()


def database_url(project: Project) -> tuple[str, bool]:
    """Return the database's URL, after starting the database if it is embedded.

    Args:
        project: The project whose database is wanted.

    Returns:
        The libpq URL, and whether the database keeps running when it has no clients.

    Raises:
        GeoAssetsError: If the embedded database does not start.
    """
    database = Database.of(project)
    if database.external_url:
        return database.external_url, True
    with database.connect():
        return database.url(), database.cluster.hold_file.exists()


def migrate_database(project: Project) -> tuple[int, list[int]]:
    """Create or upgrade the database's schema.

    Args:
        project: The project whose database is migrated.

    Returns:
        The schema's version, and the numbers of the migrations that this call applied.

    Raises:
        GeoAssetsError: If the database cannot be reached or changed, lacks PostGIS, or has a newer
            schema than this version of geo-assets knows.
    """
    with Database.of(project).connect(migrated=False) as connection:
        applied = migrate(connection)
        return schema_version(connection), applied


def grant_database_roles(project: Project, reader: str, writer: str) -> None:
    """Set up a role that may read and a role that may build. Neither can alter recorded history.

    Args:
        project: The project whose database gets the roles.
        reader: The name of the role that may only read.
        writer: The name of the role that may also build.

    Raises:
        GeoAssetsError: If the connected role does not own the tables, or may not set up the roles.
    """
    from geo_assets.orchestration.resources.instance import open_instance  # Dagster loads slowly.

    database = Database.of(project)
    with database.connect() as connection:
        require_owner(connection)
        # Opening the instance creates Dagster's tables, which the writer has no right to create.
        with open_instance(database):
            grant_roles(connection, reader, writer, list(journal.TABLES))


def _embedded_cluster(project: Project) -> Cluster:
    """Return the embedded cluster. Raise ProjectError if the project uses an external database."""
    if project.database:
        raise ProjectError(
            "This project uses an external database, which geo-assets does not start.\n"
            "To use the embedded one, remove `database` from the project file and unset "
            "GEO_ASSETS_DATABASE_URL."
        )
    return Database.of(project).cluster
