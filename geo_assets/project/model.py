"""What a project file may say, and the project that it describes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from geo_assets.errors import ProjectError
from geo_assets.grid import MAX_ZOOM
from geo_assets.keys import Recipe, Resampling

STATE_FOLDER = ".geo-assets"
LAYER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _duration(value: object) -> timedelta:
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw])", str(value))
    if not match:
        raise ValueError('give a number and one of s, m, h, d or w, such as "7d"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _zoom_range(zooms: list[int]) -> list[int]:
    if len(zooms) != 2 or zooms[0] > zooms[1]:
        raise ValueError("give the lowest zoom, then the highest, such as [12, 18]")
    return zooms


def _band_choice(bands: list[int]) -> list[int]:
    if len(bands) > 4 or not bands:
        raise ValueError("give one band for grey or three for colour, and one more for alpha")
    return bands


def _local(location: str) -> str:
    if "://" in location:
        raise ValueError("only local paths are supported; copy or mount the data")
    if not location.strip() or re.search(r"[\x00-\x1f]", location):
        raise ValueError('give a path, with "/" between folders')
    return location


def _folder_target(location: str) -> str:
    if location.lower().endswith((".pmtiles", ".mbtiles")):
        raise ValueError("archives are not supported; publish to a folder")
    return location


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _text(value: object) -> object:
    return str(value) if type(value) is int else value


Zoom = Annotated[int, Field(ge=0, le=MAX_ZOOM)]
Location = Annotated[str, AfterValidator(_local)]
Target = Annotated[Location, AfterValidator(_folder_target)]


class LayerSettings(BaseModel):
    """One `[layers.NAME]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    source: Location
    exclude: Annotated[list[str], BeforeValidator(_listed)] = []
    zoom: Annotated[list[Zoom], AfterValidator(_zoom_range)] | None = None
    block_zoom: Zoom | None = None
    format: Literal["png"] = "png"
    resampling: Resampling = "bilinear"
    order: Literal["name"] = "name"
    version: Annotated[str, BeforeValidator(_text)] = "1"
    crs: str | None = None
    nodata: Annotated[int, Field(ge=0, le=255)] | None = None
    bands: Annotated[list[Annotated[int, Field(ge=1)]], AfterValidator(_band_choice)] | None = None
    max_age: Annotated[timedelta, BeforeValidator(_duration)] | None = None
    publish: Annotated[list[Target], BeforeValidator(_listed)] = []
    attribution: str | None = None


class ProjectSettings(BaseModel):
    """The whole file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    database: str | None = None
    store: Location = f"{STATE_FOLDER}/store"
    layers: dict[str, LayerSettings] = {}


@dataclass(frozen=True, slots=True)
class Layer:
    """One tile pyramid: a source, a recipe and a grid."""

    name: str
    settings: LayerSettings
    folder: Path
    """What the paths in the settings are relative to."""
    outputs: frozenset[Path] = frozenset()
    """The folders that the project writes to, which hold no scenes."""

    @property
    def recipe(self) -> Recipe:
        chosen: dict[str, Any] = self.settings.model_dump(
            include={"version", "format", "resampling", "crs", "nodata", "bands"}
        )
        return Recipe.from_settings(chosen)

    @property
    def targets(self) -> list[Path]:
        return [resolve(self.folder, target) for target in self.settings.publish]


@dataclass(frozen=True, slots=True)
class Project:
    """A project file, read and checked."""

    path: Path
    database: str | None = field(repr=False)
    """A libpq URL, or None for the embedded database."""
    store: Path
    layers: Mapping[str, Layer]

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


def resolve(folder: Path, location: str) -> Path:
    return (folder / Path(location).expanduser()).resolve()
