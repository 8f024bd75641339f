"""The Dagster definitions that `workspace.yaml` loads.

They hold the layers of the current project. If there is no project, they hold the demo's layers.
"""

import dagster as dg

from geo_assets.operations.workspace import workspace_project
from geo_assets.orchestration.definitions import project_definitions


@dg.definitions
def defs() -> dg.Definitions:
    # A process for each step would gain nothing, because rendering starts its own processes.
    executor = dg.Definitions(executor=dg.in_process_executor)
    return dg.Definitions.merge(project_definitions(workspace_project()), executor)
