"""What workspace.yaml loads: the project's assets or, where there is no project, the demo's."""

import os

import dagster as dg

from geo_assets.assets.graph import project_definitions
from geo_assets.operations.demo import DEMO_FOLDER
from geo_assets.operations.demo.tour import demo_project
from geo_assets.project import load_project, project_path


@dg.definitions
def defs() -> dg.Definitions:
    named = os.environ.get("GEO_ASSETS_PROJECT") or project_path().exists()
    return project_definitions(load_project() if named else demo_project(DEMO_FOLDER))
