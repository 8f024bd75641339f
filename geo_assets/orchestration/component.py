"""Define the Dagster component with which a `defs.yaml` loads a project, and its scaffolder."""

import os
from dataclasses import replace
from pathlib import Path

import dagster as dg
from pydantic import BaseModel, Field

from geo_assets.engine.workers import Workers
from geo_assets.orchestration.assets.specs import LayerAsset, default_spec
from geo_assets.orchestration.definitions import deployed_definitions
from geo_assets.orchestration.deployment import Deployment
from geo_assets.project import Project, load_project
from geo_assets.project.deferred import DeferredProject, required_variable
from geo_assets.project.reading import FILE_NAME

_EMPTY_PROJECT = """\
# Add a layer by running `geo-assets init SOURCE` in this folder, or write one like this:
#
# [layers.ortho]
# source = "s3://imagery/scenes"
# publish = ["s3://tiles/ortho"]
"""


class ScaffoldOptions(BaseModel):
    """The options of `dg scaffold defs geo_assets.ProjectComponent`."""

    project: str | None = Field(None, description="A project file to use, instead of a new one.")


class ProjectScaffolder(dg.Scaffolder[ScaffoldOptions]):
    """Writes a `defs.yaml`, and beside it a project file unless an existing one is named."""

    @classmethod
    def get_scaffold_params(cls) -> type[ScaffoldOptions]:
        return ScaffoldOptions

    def scaffold(self, request: dg.ScaffoldRequest[ScaffoldOptions]) -> None:
        folder = request.target_path.parent if request.append else request.target_path
        if request.params.project:
            file = load_project(request.params.project).path
        elif not (file := folder.resolve() / FILE_NAME).exists():
            file.write_text(_EMPTY_PROJECT, encoding="utf-8")
        attributes = {"project": os.path.relpath(file, folder.resolve()), "key_prefix": folder.name}
        dg.scaffold_component(request, attributes)


@dg.scaffold_with(ProjectScaffolder)
class ProjectComponent(dg.Component, dg.Model, dg.Resolvable):
    """Keeps the tile layers of a geo-assets project up to date.

    It defines each layer's assets, checks, jobs, sensors and schedules. To change the key or any
    other attribute of an asset, make a subclass and override `get_asset_spec`.
    """

    project: str = Field(FILE_NAME, description="The project file, relative to this file.")
    key_prefix: str | list[str] | None = Field(
        None, description="A prefix for the asset keys, and for the names of jobs and sensors."
    )
    resource_prefix: str | None = Field(
        None, description="A prefix for the resource keys. The default is the key prefix."
    )
    owners: list[str] | None = Field(None, description="Email addresses, or team:NAME.")
    run_tags: dict[str, str] | None = Field(None, description="Tags for the runs of the jobs.")
    sensors_running: bool = Field(True, description="Whether sensors and schedules start as on.")
    workers: int | None = Field(None, ge=1, description="The rendering processes in each run.")
    database_variable: str | None = Field(
        None, description="The environment variable from which a run reads the database's URL."
    )

    def get_asset_spec(self, asset: LayerAsset) -> dg.AssetSpec:
        """Return the spec of one asset of one layer.

        Args:
            asset: The layer, and the name of one of its assets.

        Returns:
            The spec. If an override changes the key, the layer's other assets follow it. The
            partitions cannot be changed.

        Example:
            .. code-block:: python

                class Basemaps(geo_assets.ProjectComponent):
                    def get_asset_spec(self, asset):
                        spec = super().get_asset_spec(asset)
                        return spec.replace_attributes(group_name="basemaps")
        """
        return default_spec(asset, self._deployment())

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path if context.path.is_dir() else context.path.parent
        deployment = self._deployment()
        if self.resource_prefix is None and not deployment.resource_prefix:
            # The plain keys would collide with another project's, or with the user's own.
            name = "".join(c if c.isascii() and c.isalnum() else "_" for c in folder.name)
            deployment = replace(deployment, resource_prefix=name)
        project = self._load_project(folder)
        return deployed_definitions(
            project, deployment, Workers.of(self.workers), self.get_asset_spec
        )

    def _deployment(self) -> Deployment:
        return Deployment.of(
            self.key_prefix, self.resource_prefix, self.owners, self.run_tags, self.sensors_running
        )

    def _load_project(self, folder: Path) -> Project:
        project = load_project(folder / self.project)
        if not (variable := self.database_variable):
            return project
        return DeferredProject(
            project, lambda: replace(project, database=required_variable(variable))
        )
