"""Let Dagster's web server, daemon and runs find the project and use its database.

Every user's `dagster.yaml` names `ProjectStorage` by its path, so the class must stay here.
"""

import os
from collections.abc import Mapping
from typing import Any, Self

from dagster_postgres import DagsterPostgresStorage

from geo_assets.operations.demo import DEMO_FOLDER
from geo_assets.orchestration.dagster_internals.instance import keep_connections_open
from geo_assets.orchestration.resources.instance import locking_table_creation, storage_url
from geo_assets.project import Project, load_project, project_path
from geo_assets.sql.database import Database, is_pooled


def workspace_project() -> Project:
    """Load the project that GEO_ASSETS_PROJECT names, or the one in the current folder.

    If there is neither, return the demo's project, and create its files if they are missing.
    """
    if os.environ.get("GEO_ASSETS_PROJECT") or project_path().exists():
        return load_project()
    from geo_assets.operations.demo.tour import demo_project

    return demo_project(DEMO_FOLDER)


class ProjectStorage(DagsterPostgresStorage):
    """Keeps Dagster's runs, events and schedules in the project's database.

    Opening the storage starts the embedded database if necessary. The class takes no config, so
    the database's URL and password appear neither in the UI nor on a command line.
    """

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Mapping[str, Any]) -> Self:
        database = Database.of(workspace_project())
        with locking_table_creation(database) as connection:
            storage = cls(storage_url(database), inst_data=inst_data)
            # Behind a pooler, the idle connections of Dagster's many processes would fill its pool.
            if not is_pooled(connection):
                keep_connections_open(
                    storage.run_storage, storage.event_log_storage, storage.schedule_storage
                )
        return storage
