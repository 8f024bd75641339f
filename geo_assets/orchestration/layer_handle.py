"""Connect a layer with its names in Dagster, and let Dagster see edits without a reload."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import dagster as dg

from geo_assets.orchestration.assets.specs import AssetName
from geo_assets.orchestration.deployment import Deployment, identifier
from geo_assets.project import Layer, Project, load_project

JobPurpose = Literal["build", "ingest", "render", "publish", "reconcile"]

JOB_ASSETS: dict[JobPurpose, tuple[AssetName, ...]] = {
    "build": ("scenes", "overviews", "release"),
    "ingest": ("scenes",),
    "render": ("tiles",),
    "publish": ("overviews", "release"),
    "reconcile": ("scenes",),
}
"""The assets that each of a layer's jobs materializes."""


@dataclass(frozen=True, slots=True)
class LayerHandle:
    """Gives a run or a sensor the layer's current settings, and the names of its definitions.

    Dagster's definitions stay loaded while the project file is edited. They therefore hold a handle
    instead of the layer, and call `load` each time they need the settings.

    Users' Dagster histories hold the names, so they must not change.
    """

    project: Project
    declared: Layer
    """The layer as it was when the definitions were loaded."""
    deployment: Deployment
    specs: Mapping[AssetName, dg.AssetSpec]
    fixed: Layer | None = None
    """The layer, or the one period of it, that a command builds. Edits are then disregarded."""

    @property
    def name(self) -> str:
        return self.declared.name

    @property
    def engine_key(self) -> str:
        """The key of the resource that gives a step the `Engine`."""
        return self.deployment.resource_key("geo_assets_engine")

    @property
    def partitions(self) -> dg.DynamicPartitionsDefinition:
        """The partitions of `tiles`, one for each block."""
        partitions = self.specs["tiles"].partitions_def
        assert isinstance(partitions, dg.DynamicPartitionsDefinition)
        return partitions

    def key(self, asset_name: AssetName) -> dg.AssetKey:
        return self.specs[asset_name].key

    def op_name(self, asset_name: AssetName) -> str:
        """Return the name that Dagster gives to the op behind one of the layer's assets."""
        return self.key(asset_name).to_python_identifier()

    def definition_name(self, purpose: str) -> str:
        """Return the name of one of the layer's jobs, sensors or schedules: `ortho_render`."""
        return identifier(*self.deployment.key_prefix, self.name, purpose)

    def job_of(self, run: dg.DagsterRun) -> JobPurpose | None:
        """Return the purpose of the run's job, or None if that is not one of the layer's jobs."""
        return next((job for job in JOB_ASSETS if run.job_name == self.definition_name(job)), None)

    def assets_of(self, run: dg.DagsterRun) -> set[AssetName]:
        """Return those of the layer's assets that a run materializes."""
        if run.asset_selection is None and (job := self.job_of(run)):
            return set(JOB_ASSETS[job])
        keys, steps = run.asset_selection or (), run.step_keys_to_execute or ()
        return {
            name for name in self.specs if self.key(name) in keys or self.op_name(name) in steps
        }

    def load(self, period: str | None = None) -> Layer:
        """Return the layer, or one of its periods, as the project describes it now.

        Raises:
            ProjectError: If the file has become invalid, or no longer has this layer.
        """
        if self.fixed:
            return self.fixed
        project = load_project(self.project.path) if self.project.from_file else self.project
        (layer,) = project.select(self.name, period)
        return layer
