"""Let Dagster's long-lived processes see edits to a layer's settings without a reload."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from geo_assets.project import Layer, load_project


@dataclass(frozen=True, slots=True)
class LayerHandle:
    """Gives a run or a sensor the layer's current settings.

    Dagster's definitions stay loaded while the project file is edited. They therefore hold a handle
    instead of the layer, and call `load` each time they need the settings.
    """

    _initial: Layer
    """The layer as it was when the definitions were loaded."""
    _project_file: Path | None = None
    """The file to read again, or None if the layer's settings cannot change."""

    @property
    def name(self) -> str:
        return self._initial.name

    @property
    def upstream_asset(self) -> str | None:
        """The asset that is the layer's source. Changing it needs a reload of the definitions."""
        return self._initial.asset

    @property
    def poll(self) -> timedelta:
        """The interval of the layer's sensors. Changing it needs a reload of the definitions."""
        return self._initial.settings.poll

    def load(self) -> Layer:
        """Return the layer as the project file describes it now.

        Raises:
            ProjectError: If the file has become invalid, or no longer has this layer.
        """
        if self._project_file is None:
            return self._initial
        (layer,) = load_project(self._project_file).select(self.name)
        return layer
