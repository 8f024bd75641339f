"""What workspace.yaml loads: the project's layers or, where there is no project, the demo's."""

import dagster as dg

from geo_assets.operations.workspace import workspace_project
from geo_assets.orchestration.definitions import project_definitions


@dg.definitions
def defs() -> dg.Definitions:
    executor = dg.Definitions(executor=dg.in_process_executor)  # Rendering has its own pool.
    return dg.Definitions.merge(project_definitions(workspace_project()), executor)
