"""The project as Dagster's own processes find it, and their storage in its database."""

import os
from collections.abc import Mapping
from typing import Any, Self

from dagster._serdes import ConfigurableClassData
from dagster_postgres import DagsterPostgresStorage

from geo_assets.operations.demo import DEMO_FOLDER
from geo_assets.orchestration.resources.instance import (
    creating_tables,
    pool_connections,
    storage_url,
)
from geo_assets.project import Project, load_project, project_path
from geo_assets.sql.database import Database, is_pooled


def workspace_project() -> Project:
    """The one in the usual place or, if there is none, the demo's."""
    if os.environ.get("GEO_ASSETS_PROJECT") or project_path().exists():
        return load_project()
    from geo_assets.operations.demo.tour import demo_project

    return demo_project(DEMO_FOLDER)


class ProjectStorage(DagsterPostgresStorage):
    """For `dagster.yaml`: dagster-postgres in the project's database, which it starts if need be.

    It has no config, so no URL or password is shown in the UI or passed on a command line.
    """

    @classmethod
    def config_type(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def from_config_value(
        cls, inst_data: ConfigurableClassData | None, config_value: Mapping[str, Any]
    ) -> Self:
        database = Database.of(workspace_project())
        with creating_tables(database) as connection:
            storage = cls(storage_url(database), inst_data=inst_data)
            # Behind a pooler, the idle connections of Dagster's many processes would fill its pool.
            if not is_pooled(connection):
                pool_connections(
                    storage.run_storage, storage.event_log_storage, storage.schedule_storage
                )
        return storage
