"""Checking that the record has not been tampered with."""

import re

from geo_assets.core.errors import ProjectError
from geo_assets.lineage.audit import Audit, audit_database
from geo_assets.project import Project
from geo_assets.sql.database import Database
from geo_assets.storage.stores import store_of


def audit(project: Project, *, head: str | None = None) -> Audit:
    """Compare the database with the journal in the store, and that with a head kept elsewhere."""
    if head is not None and not re.fullmatch(r"[0-9a-fA-F]{32,64}", head):
        raise ProjectError(
            f"{head} is not an audit head.\nGive the hash that a release printed, or at least its "
            "first 32 digits."
        )
    with Database.of(project).connect() as connection:
        return audit_database(connection, store_of(project), head and head.lower())
