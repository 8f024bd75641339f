"""Check that the project's recorded history has not been tampered with."""

import re

from geo_assets.core.errors import ProjectError
from geo_assets.lineage.audit import Audit, audit_database
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def audit(project: Project, *, head: str | None = None) -> Audit:
    """Check the database against the journal in the store. Nothing is changed.

    The journal is a hash chain of everything that the project has recorded. Someone who can write
    to both the database and the store could rewrite it, which only `head` can reveal.

    Args:
        project: The project, from `load_project`.
        head: An audit head that a build printed and that you kept elsewhere, or at least its first
            32 digits. The journal must contain a record with this hash.

    Returns:
        The result. If there is any sign of tampering, `intact` is false and `findings` lists it.

    Raises:
        GeoAssetsError: If `head` is not a hash, the store has no journal, or the database or the
            store cannot be reached.
    """
    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{32,64}", head):
        raise ProjectError(
            f"{head} is not an audit head.\nGive the hash that a build printed, or at least its "
            "first 32 digits."
        )
    with Database.of(project).connect() as connection:
        return audit_database(connection, store_of(project), head and head.lower())
