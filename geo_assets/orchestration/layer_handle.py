"""A layer as Dagster's long-lived processes refer to it."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from geo_assets.project import Layer, load_project


@dataclass(frozen=True, slots=True)
class LayerHandle:
    """Gives a run or a sensor the layer's current settings.

    Dagster's definitions outlive edits to the project file. So they hold a handle, whose only way
    to the settings is `load`, and never the layer itself.
    """

    _defined: Layer
    _project_file: Path | None = None
    """The file to read again, or None if the layer's settings cannot change."""

    @property
    def name(self) -> str:
        return self._defined.name

    @property
    def upstream_asset(self) -> str | None:
        """The asset that is the layer's source. Changing it needs a reload of the definitions."""
        return self._defined.asset

    @property
    def poll(self) -> timedelta:
        """The interval of the layer's sensors. Changing it needs a reload of the definitions."""
        return self._defined.settings.poll

    def load(self) -> Layer:
        """Return the layer as the project file describes it now. Raises ProjectError."""
        if self._project_file is None:
            return self._defined
        (layer,) = load_project(self._project_file).select(self.name)
        return layer
