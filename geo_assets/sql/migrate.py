"""Upgrade a database's schema to the version that this code needs."""

from importlib.resources import files

from psycopg import errors

from geo_assets.core.errors import DatabaseError
from geo_assets.sql import Connection, fetch_one, run
from geo_assets.sql.locks import hold_until_commit

OLDEST_POSTGRESQL = 15
OLDEST_POSTGIS = (3, 4)


def migrations() -> dict[int, bytes]:
    """Return each migration script by its number, in order."""
    folder = files("geo_assets.sql") / "migrations"
    return dict(sorted((int(file.name[:4]), file.read_bytes()) for file in folder.iterdir()))


def migrate(connection: Connection) -> list[int]:
    """Apply the missing migrations in one transaction, and return their numbers."""
    scripts = migrations()
    run(connection, "configure_session")
    if schema_version(connection) == max(scripts):
        return []
    with connection.transaction():
        hold_until_commit(connection, "migration")
        applied = schema_version(connection)
        if applied > max(scripts):
            raise DatabaseError(
                f"The database has schema version {applied}, and this geo-assets knows only up "
                f"to {max(scripts)}. Nothing was changed.\nUpgrade geo-assets."
            )
        _prepare(connection)
        missing = [number for number in scripts if number > applied]
        for number in missing:
            connection.execute(scripts[number])
            run(connection, "record_migration", number=number)
    return missing


def schema_version(connection: Connection) -> int:
    """Return the number of the last migration that was applied, or 0 for a new database."""
    if not fetch_one(connection, "has_migrations").present:
        return 0
    return int(fetch_one(connection, "schema_version").number)


def _prepare(connection: Connection) -> None:
    """Check the server's versions, and create PostGIS and our schemas if they are missing."""
    server = fetch_one(connection, "describe_server")
    if connection.info.server_version // 10_000 < OLDEST_POSTGRESQL:
        raise DatabaseError(
            f"The server runs PostgreSQL {server.version}, and {OLDEST_POSTGRESQL} or later is "
            "needed.\nUpgrade it, or remove the database setting to use the embedded one."
        )
    _require_postgis(server.postgis or server.postgis_available)
    if not server.postgis:
        try:
            run(connection, "create_postgis")
        except errors.InsufficientPrivilege:
            raise DatabaseError(
                f"Database {server.database} lacks the PostGIS extension, and role {server.role} "
                "may not add it.\nHave a superuser run in that database: CREATE EXTENSION postgis;"
            ) from None
    try:
        for schema in sorted({"geo_assets", "dagster"} - set(server.schemas)):
            run(connection, f"create_{schema}_schema")
    except errors.InsufficientPrivilege:
        raise DatabaseError(
            f"Role {server.role} may not create schemas in database {server.database}.\n"
            f"Have its owner run: GRANT CREATE ON DATABASE {server.database} TO {server.role};"
        ) from None
    run(connection, "configure_session")


def _require_postgis(version: str | None) -> None:
    needed = "PostGIS {}.{} or later".format(*OLDEST_POSTGIS)
    if version is None:
        raise DatabaseError(
            f"The PostGIS extension is not installed on the database's server.\n"
            f"Install {needed} there, or remove the database setting to use the embedded one."
        )
    if tuple(map(int, version.split(".")[:2])) < OLDEST_POSTGIS:
        raise DatabaseError(
            f"The database has PostGIS {version}, and {needed} is needed.\n"
            "Install it on the server, and run: SELECT postgis_extensions_upgrade();"
        )
