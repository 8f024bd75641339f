"""Define the immutable values that a project file is loaded into: a project and its layers."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from geo_assets.core.errors import ProjectError
from geo_assets.core.keys import Recipe
from geo_assets.core.locations import S3Access, is_database, is_remote
from geo_assets.core.outputs import is_archive, period_location
from geo_assets.core.periods import PERIOD_NAME, pyramid_name, split_pyramid_name
from geo_assets.project.paths import local, resolve
from geo_assets.project.recipes import recipe_of
from geo_assets.project.references import PER_SCENE, References, read_references
from geo_assets.project.setting_values import ASSET
from geo_assets.project.settings import STATE_FOLDER, LayerSettings


class Choice(NamedTuple):
    """A setting that geo-assets chose by looking at the scenes, rather than one that the user
    wrote.
    """

    key: str
    value: Any
    reason: str = ""
    """Why the value was chosen. `init` writes it as a comment in the project file."""


@dataclass(frozen=True)
class Layer:
    """A layer as the project file describes it, or the pyramid of one of its periods."""

    name: str
    settings: LayerSettings
    folder: Path
    """The project file's folder. Relative paths in the settings start from it."""
    outputs: frozenset[str] = frozenset()
    """The locations that the project writes to. Listing a source skips them."""
    s3: S3Access = field(default_factory=S3Access)
    """The S3 settings with which the layer's source is read."""
    store: str = ""
    """The location of the project's store, which holds the scenes if the source is an asset."""
    project_s3: S3Access = field(default_factory=S3Access)
    """The project's S3 settings, with which the layer is published."""
    measured: tuple[Choice, ...] | None = None
    """The settings that were chosen by looking at the scenes, or None before that step has run."""
    parent: "Layer | None" = field(default=None, repr=False)
    """The layer of which this is one period, or None."""

    @property
    def period(self) -> str | None:
        """The name of the period that this pyramid holds, or None for a whole layer."""
        return split_pyramid_name(self.name)[1]

    @property
    def whole(self) -> "Layer":
        """The layer in the project file, which is this one unless it is a period."""
        return self.parent or self

    @property
    def state_folder(self) -> Path:
        """The `.geo-assets` folder beside the project file."""
        return self.folder / STATE_FOLDER

    @property
    def asset(self) -> str | None:
        """The key of the Dagster asset that is the source, with "/" between its parts, or None."""
        source = self.settings.source
        return source.removeprefix(ASSET) if source.startswith(ASSET) else None

    @property
    def source(self) -> str:
        """The source as an absolute path, a URL or `asset:KEY`. Symbolic links are not resolved."""
        source = self.settings.source
        if self.asset or is_remote(source) or is_database(source):
            return resolve(self.folder, source)
        return str(local(self.folder, source))

    @property
    def targets(self) -> list[str]:
        """The locations that the layer is published to."""
        locations = (resolve(self.folder, target) for target in self.settings.publish)
        # Each period has an archive of its own, so the whole layer has none.
        return [target for target in locations if not (self.settings.period and is_archive(target))]

    def for_period(self, period: str | None) -> Self:
        """Return the pyramid of one period, which is published beside the others."""
        if period is None:
            return self
        publish = [period_location(target, period) for target in self.settings.publish]
        url = self.settings.url and f"{self.settings.url}/{period}"
        settings = self.settings.model_copy(update={"period": None, "publish": publish, "url": url})
        return replace(self, name=pyramid_name(self.name, period), settings=settings, parent=self)

    @property
    def sublayers(self) -> dict[str, Self]:
        """Each sublayer of a tileset, as a plain vector layer named for its table in the file."""
        inherited = self.settings.model_copy(update={"sublayers": None, "format": "mvt"})
        return {
            name: replace(
                self,
                name=f"{self.name}.sublayers.{name}",
                settings=inherited.model_copy(
                    update={key: getattr(own, key) for key in own.model_fields_set}
                ),
            )
            for name, own in (self.settings.sublayers or {}).items()
        }

    @property
    def sources(self) -> list[str]:
        """The source of the layer, or those of its sublayers."""
        return list(dict.fromkeys(part.source for part in self.sublayers.values() or [self]))

    def with_choices(self, *choices: Choice) -> Self:
        """Return a copy in which the chosen settings replace those of the project file."""
        settings = self.settings.model_copy(update={choice.key: choice.value for choice in choices})
        return replace(self, settings=settings, measured=(*(self.measured or ()), *choices))

    def resolve(self) -> "ResolvedLayer":
        """Read the files that the settings name, and return the layer together with their contents.

        `project.references` lists the kinds of such files.

        Raises:
            SourceError: If one of the files cannot be read.
        """
        values = {attribute.name: getattr(self, attribute.name) for attribute in fields(Layer)}
        references = read_references(self.name, self.settings, self.folder)
        return ResolvedLayer(**values, references=references)


@dataclass(frozen=True, kw_only=True)
class ResolvedLayer(Layer):
    """A layer together with the contents of the files that its settings name.

    The files are never read again, so every step of a job sees the same recipe.
    """

    references: References = field(repr=False)
    libraries: str | None = None
    """The digest of a fixed sample as the libraries render it, or None until it is computed."""

    @cached_property
    def recipe(self) -> Recipe:
        """Everything that decides the bytes of a tile, apart from the scenes."""
        recipe = recipe_of(self.name, self.settings, self.references)
        zooms = {
            name: own.zoom and tuple(own.zoom)
            for name, own in (self.settings.sublayers or {}).items()
        }
        shared = {"gzip": None, "libraries": None}
        sublayers = tuple(
            part.recipe.model_copy(update={"name": name, "zooms": zooms[name], **shared})
            for name, part in self.sublayers.items()
        )
        return recipe.model_copy(
            update={"libraries": self.libraries, "sublayers": sublayers or None}
        )

    @property
    def scene_references(self) -> dict[str, bytes]:
        """The digests of the references that the recipe leaves out, by their kinds."""
        return {kind: file.sha256 for kind, file in self.references.items() if kind in PER_SCENE}

    def resolve(self) -> "ResolvedLayer":
        """Return this layer, whose files have already been read."""
        return self


@dataclass(frozen=True, slots=True)
class Project:
    """The contents of a project file, after they have been read and checked."""

    path: Path
    """The absolute path of the project file."""
    database: str | None = field(repr=False)
    """A libpq URL, or None for the embedded database."""
    store: str
    """The folder or S3 prefix that holds the tile objects, the manifests and the journal."""
    s3: S3Access
    layers: Mapping[str, Layer]
    """The layers by name, in the order of the project file."""
    from_file: bool = True
    """False if the project was defined in Python. Then only the folder of `path` is meaningful."""

    @property
    def state_folder(self) -> Path:
        """The `.geo-assets` folder beside the project file."""
        return self.path.parent / STATE_FOLDER

    @property
    def declared_layers(self) -> Mapping[str, Layer]:
        """The layers, for their names and settings only. No environment variable is read."""
        return self.layers

    def select(self, name: str | None = None, period: str | None = None) -> list[Layer]:
        """Return a list that holds the named layer, or all the layers if `name` is None.

        Args:
            name: A layer's name, or `LAYER.PERIOD` for one of its periods.
            period: Return this period of each layer that has periods, instead of the layer.

        Raises:
            ProjectError: If the project has no layers, or none with that name or with periods.
        """
        if not self.layers:
            raise ProjectError(
                f"{self.path} has no layers.\nAdd one with `geo-assets init SOURCE`."
            )
        if name is not None and not self.find(name):
            raise ProjectError(
                f"{self.path.name} has no layer {name!r}.\nChoose from: {', '.join(self.layers)}."
            )
        layers = list(self.layers.values() if name is None else filter(None, [self.find(name)]))
        if period is None:
            return layers
        if not (periodic := [layer for layer in layers if layer.settings.period]):
            raise ProjectError(
                f"{name or self.path.name} has no periods.\nLeave out --period, or give the layer "
                'a setting such as period = "month".'
            )
        if not PERIOD_NAME.fullmatch(period.upper()):
            raise ProjectError(
                f"{period!r} is not the name of a period.\n"
                "Write it as 2026-05-17, 2026-W20, 2026-05, 2026-Q2 or 2026."
            )
        return [layer.for_period(period.upper()) for layer in periodic]

    def find(self, name: str) -> Layer | None:
        """Return the layer or the period that has this name in the ledger, if there is one."""
        layer_name, period = split_pyramid_name(name)
        if period is not None and not PERIOD_NAME.fullmatch(period):
            return None
        return layer.for_period(period) if (layer := self.layers.get(layer_name)) else None
