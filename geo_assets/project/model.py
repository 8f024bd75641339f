"""The project that a project file describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from geo_assets.core.errors import ProjectError
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access, is_remote
from geo_assets.project.paths import local, resolve
from geo_assets.project.recipes import recipe_of
from geo_assets.project.references import References, read_references
from geo_assets.project.settings import ASSET, STATE_FOLDER, LayerSettings


class Choice(NamedTuple):
    """A setting that was chosen by looking at the scenes."""

    key: str
    value: Any
    reason: str = ""


@dataclass(frozen=True, slots=True)
class Layer:
    """One tile pyramid: a source, a recipe and a grid."""

    name: str
    settings: LayerSettings
    folder: Path
    """What the paths in the settings are relative to."""
    outputs: frozenset[str] = frozenset()
    """The folders and prefixes that the project writes to, which hold no scenes."""
    s3: S3Access = field(default_factory=S3Access)
    """For its source."""
    store: str = ""
    """The project's, which holds the scenes if an asset makes them."""
    project_s3: S3Access = field(default_factory=S3Access)
    """For its targets."""
    follows: Path | None = None
    """A project file to read again before each use, in a process that outlives edits to it."""
    pinned_references: References | None = field(default=None, repr=False)
    measured: tuple[Choice, ...] | None = None
    """Once the scenes have been measured for it, the settings that came of that."""
    libraries: str | None = None
    """Once its source has been observed, the digest that its recipe holds under this name."""

    @property
    def state_folder(self) -> Path:
        return self.folder / STATE_FOLDER

    @property
    def asset(self) -> str | None:
        """The key of the asset that is its source, with "/" between the parts."""
        source = self.settings.source
        return source.removeprefix(ASSET) if source.startswith(ASSET) else None

    @property
    def source(self) -> str:
        """A location that does not depend on the working folder."""
        source = self.settings.source
        if self.asset or is_remote(source):
            return resolve(self.folder, source)
        return str(local(self.folder, source))

    @property
    def recipe(self) -> Recipe:
        recipe = recipe_of(self.name, self.settings, self.references)
        return recipe.model_copy(update={"libraries": self.libraries}) if self.libraries else recipe

    @property
    def references(self) -> References:
        """The files that its settings name: as they are now, unless they have been pinned."""
        if self.pinned_references is None:
            return read_references(self.name, self.settings, self.folder)
        return self.pinned_references

    def pinned(self) -> "Layer":
        """With its references read once, so that all of one job sees the same."""
        return replace(self, pinned_references=self.references)

    def choosing(self, *choices: Choice) -> "Layer":
        settings = self.settings.model_copy(update={one.key: one.value for one in choices})
        return replace(self, settings=settings, measured=(*(self.measured or ()), *choices))

    @property
    def targets(self) -> list[str]:
        return [resolve(self.folder, target) for target in self.settings.publish]


@dataclass(frozen=True, slots=True)
class Project:
    """A project file, read and checked."""

    path: Path
    database: str | None = field(repr=False)
    """A libpq URL, or None for the embedded database."""
    store: str
    s3: S3Access
    layers: Mapping[str, Layer]
    from_file: bool = True
    """Otherwise it was defined in Python, and `path` only places it."""

    @property
    def state_folder(self) -> Path:
        return self.path.parent / STATE_FOLDER

    def select(self, name: str | None = None) -> list[Layer]:
        """The named layer, or all of them."""
        if not self.layers:
            raise ProjectError(
                f"{self.path} has no layers.\nAdd one with `geo-assets init SOURCE`."
            )
        if name is None:
            return list(self.layers.values())
        if name not in self.layers:
            raise ProjectError(
                f"{self.path.name} has no layer {name!r}.\nChoose from: {', '.join(self.layers)}."
            )
        return [self.layers[name]]
