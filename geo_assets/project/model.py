"""What a project file may say, and the project that it describes."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
)

from geo_assets.errors import ProjectError
from geo_assets.grid import MAX_ZOOM
from geo_assets.keys import Recipe, Resampling
from geo_assets.locations import S3Access, is_remote, is_s3, split_s3

STATE_FOLDER = ".geo-assets"
ASSET = "asset:"
LAYER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
_SEARCH_KEYS = ("collections", "ids", "bbox", "intersects", "datetime", "query", "filter", "limit")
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


def _location(*schemes: str) -> AfterValidator:
    def check(location: str) -> str:
        if "://" in location and not location.startswith(schemes):
            raise ValueError(" or ".join(["give a path", *(f"{scheme}…" for scheme in schemes)]))
        if is_s3(location) and not re.fullmatch(r"[\w.-]+", split_s3(location)[0]):
            raise ValueError("give s3://BUCKET/PREFIX, and credentials in AWS's usual ways")
        if location.startswith(ASSET) and not re.fullmatch(rf"{ASSET}[^/]+(/[^/]+)*", location):
            raise ValueError('give the key of an asset, such as "asset:imagery/index"')
        if not location.strip() or re.search(r"[\x00-\x1f]", location):
            raise ValueError('give a path, with "/" between folders')
        return location

    return AfterValidator(check)


def _folder_target(location: str) -> str:
    if location.lower().endswith((".pmtiles", ".mbtiles")):
        raise ValueError("archives are not supported; publish to a folder")
    return location


def _search(parameters: dict[str, Any]) -> dict[str, Any]:
    if unknown := parameters.keys() - _SEARCH_KEYS:
        raise ValueError(f"{min(unknown)} is not one of {', '.join(_SEARCH_KEYS)}")
    return parameters


def _time_pattern(pattern: str) -> str:
    fields = re.findall("%(.?)", pattern)
    known = set(fields) <= set("YymdjHMS") and len(set(fields)) == len(fields)
    if not known or not {"Y", "y"} & set(fields):
        raise ValueError('give the year, and any of %m, %d, %j, %H, %M and %S, such as "%Y%m%d"')
    return pattern


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _text(value: object) -> object:
    return str(value) if type(value) is int else value


Zoom = Annotated[int, Field(ge=0, le=MAX_ZOOM)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Target = Annotated[str, _location(), AfterValidator(_folder_target)]


class S3Settings(BaseModel):
    """An `[s3]` table. Keys have no place in it: they come from AWS's usual chain."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^@?\s]+$")] | None = None
    region_name: str | None = None
    profile_name: str | None = None
    use_unsigned_session: bool = False
    max_attempts: Annotated[int, Field(ge=1, le=20)] = 5


class LayerSettings(BaseModel):
    """One `[layers.NAME]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    source: Annotated[str, _location("s3://", "https://", "http://")]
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
    acquired: Annotated[str, AfterValidator(_time_pattern)] | None = None
    max_age: Duration | None = None
    keep_releases: Annotated[int, Field(ge=1)] = 5
    poll: Duration = timedelta(seconds=15)
    settle: Duration = timedelta(seconds=15)
    publish: Annotated[list[Target], BeforeValidator(_listed)] = []
    attribution: str | None = None
    asset: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1, max_length=4)] = []
    search: Annotated[dict[str, Any], AfterValidator(_search)] | None = None
    s3: S3Settings | None = None

    @field_validator("asset")
    @classmethod
    def _one_way_to_choose_bands(cls, asset: list[str], info: ValidationInfo) -> list[str]:
        if asset[1:] and info.data.get("bands"):
            raise ValueError("a list of assets is the choice of bands; remove bands")
        return asset


class ProjectSettings(BaseModel):
    """The whole file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    database: str | None = None
    store: Annotated[str, _location("s3://")] = f"{STATE_FOLDER}/store"
    s3: S3Settings = S3Settings()
    layers: dict[str, LayerSettings] = {}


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
    follows: Path | None = None
    """A project file to read again before each use, in a process that outlives edits to it."""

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
        chosen: dict[str, Any] = self.settings.model_dump(
            include={"version", "format", "resampling", "crs", "nodata", "bands"}
        )
        return Recipe.from_settings(chosen)

    @property
    def targets(self) -> list[Path]:
        return [Path(resolve(self.folder, target)) for target in self.settings.publish]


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


def resolve(folder: Path, location: str) -> str:
    """One spelling for each place."""
    if is_remote(location) or location.startswith(ASSET):
        return location.rstrip("/") if is_s3(location) else location
    return os.path.realpath(local(folder, location))


def local(folder: Path, location: str) -> Path:
    """An absolute path that still passes through any links."""
    path = Path.home() / location[2:] if location.startswith("~/") else folder / location
    return Path(os.path.normpath(path))
