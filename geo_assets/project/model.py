"""The project that a project file describes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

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


@dataclass(frozen=True)
class Layer:
    """One tile pyramid, as the project file describes it."""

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
    measured: tuple[Choice, ...] | None = None
    """The settings that were chosen by looking at the scenes, or None if nobody has looked."""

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
    def targets(self) -> list[str]:
        """The locations that the layer is published to."""
        return [resolve(self.folder, target) for target in self.settings.publish]

    def with_choices(self, *choices: Choice) -> Self:
        """Return a copy in which the chosen settings replace those of the project file."""
        settings = self.settings.model_copy(update={choice.key: choice.value for choice in choices})
        return replace(self, settings=settings, measured=(*(self.measured or ()), *choices))

    def resolve(self) -> "ResolvedLayer":
        """Read the files that the settings name, such as a cutline or a colour table.

        Raises:
            SourceError: If one of them cannot be read.
        """
        values = {attribute.name: getattr(self, attribute.name) for attribute in fields(Layer)}
        references = read_references(self.name, self.settings, self.folder)
        return ResolvedLayer(**values, references=references)


@dataclass(frozen=True, kw_only=True)
class ResolvedLayer(Layer):
    """A layer with the contents of the files that its settings name.

    It reads no file again, so every step of a job sees the same recipe.
    """

    references: References = field(repr=False)
    libraries: str | None = None
    """The digest of what the libraries render from a fixed sample, once it has been taken."""

    @cached_property
    def recipe(self) -> Recipe:
        """Everything but the scenes that decides the bytes of a tile."""
        recipe = recipe_of(self.name, self.settings, self.references)
        return recipe.model_copy(update={"libraries": self.libraries})

    def resolve(self) -> "ResolvedLayer":
        return self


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
