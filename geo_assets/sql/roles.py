"""Create a reader role and a writer role, neither of which can change recorded history."""

from collections.abc import Sequence

from psycopg import errors

from geo_assets.core.errors import DatabaseError, ProjectError
from geo_assets.sql import Connection, fetch_one, naming


def require_owner(connection: Connection) -> None:
    """Raise DatabaseError unless the connected role owns the tables."""
    schema = fetch_one(connection, "owns_schema")
    if not schema.owned:
        raise DatabaseError(
            f"Only the tables' owner can grant rights on them.\nConnect as {schema.owner}."
        )


def grant_roles(connection: Connection, reader: str, writer: str, history: Sequence[str]) -> None:
    """Grant the roles their rights, and create a missing role without a login.

    `history` names the append-only tables.
    """
    if reader == writer:
        raise ProjectError("The reader and the writer are one role.\nGive each its own name.")
    with connection.transaction():
        for role in (reader, writer):
            _create(connection, role)
            if fetch_one(connection, "is_above_rights", role=role).above:
                raise ProjectError(
                    f"Role {role} is a superuser or owns the tables, so its rights cannot be "
                    "limited.\nName another role."
                )
            connection.execute(naming("grant_reading", role=role))
        connection.execute(naming("grant_writing", role=writer, history=history))


def _create(connection: Connection, role: str) -> None:
    if not 0 < len(role.encode()) < 64 or role.startswith("pg_") or role in ("public", "none"):
        raise ProjectError(f"{role!r} cannot name a role.\nUse up to 63 letters, digits and _.")
    if fetch_one(connection, "role_exists", role=role).present:
        return
    create = naming("create_role", role=role)
    try:
        connection.execute(create)
    except errors.InsufficientPrivilege:
        raise DatabaseError(
            f"Role {role} does not exist, and this role may not create it.\n"
            f"Have a superuser run this for each of the two: {create.as_string().strip()}"
        ) from None
