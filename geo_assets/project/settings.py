"""Define the keys that a project file may have, and check their values.

`docs/project-file.md` explains each key. A validator raises ValueError with part of a sentence,
which `validation_errors` completes with the name of the key or the layer.
"""

import codecs
import math
import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from geo_assets.core.formats import FORMATS, Format, KindName
from geo_assets.core.grid import MAX_ZOOM, WEB_MERCATOR, Order
from geo_assets.core.keys import Resampling
from geo_assets.core.locations import is_s3, shown, split_s3
from geo_assets.core.matrix_sets import named_matrices
from geo_assets.core.outputs import is_archive
from geo_assets.core.styles import BandNumbers, ColourText, FunctionName, Number, Style
from geo_assets.project.cron import check_cron
from geo_assets.project.stac_settings import Search

STATE_FOLDER = ".geo-assets"
"""The folder beside the project file that holds the embedded database and the default store."""
TARGET_MARKER = ".geo-assets.json"
"""The file that marks a folder or an S3 prefix as a publish target."""
ASSET = "asset:"
"""The prefix of a source that is a Dagster asset."""
LAYER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
VECTOR_FILE = re.compile(
    r"\.(shp|zip|gpkg|fgb|geojson[ls]?|geojsonseq|json|(nd|ld)(geo)?json|jsonl|topojson"
    r"|km[lz]|gml|gpx|mif|dxf)$",
    re.IGNORECASE,
)
"""Matches the names of vector files.

It includes formats that cannot be read, so that such a file is refused rather than overlooked.
"""
_KEYS_OF_KIND: dict[KindName, tuple[str, ...]] = {
    "raster": (
        *("style", "quality", "lossless", "background", "tile_size", "resampling"),
        *("nodata", "scale", "offset", "bands", "variable", "cutline", "asset", "search", "sign"),
    ),
    "vector": ("key", "encoding", "source_layer", "properties"),
}
"""The settings that only one kind of layer has."""
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _duration(value: object) -> timedelta:
    """Parse a duration such as "15s" or "7d"."""
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw])", str(value))
    if not match:
        raise ValueError('give a number and one of s, m, h, d or w, such as "7d"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def _zoom_range(zooms: list[int]) -> list[int]:
    if len(zooms) != 2 or zooms[0] > zooms[1]:
        raise ValueError("give the lowest zoom, then the highest, such as [12, 18]")
    return zooms


def _nodata(value: object) -> object:
    if value == "none" or (type(value) is float and not math.isfinite(value)):
        return "none"  # NaN and infinity are always transparent, so they need no nodata value.
    if type(value) not in (int, float):
        raise ValueError('give a number, or "none" to disregard what the scenes declare')
    return value


def _not_zero(scale: float) -> float:
    if not scale:
        raise ValueError("give a number other than 0, or 1 to use the stored numbers")
    return scale


def _grid(grid: str) -> str:
    """Check that a grid is a JSON file or the name of a known tile matrix set."""
    if not is_grid_file(grid) and grid != WEB_MERCATOR:
        named_matrices(grid)
    return grid


def is_grid_file(grid: str) -> bool:
    return grid.lower().endswith(".json")


def _location(*schemes: str) -> AfterValidator:
    """Return a validator that accepts a path, an asset key, or a URL with one of these schemes."""

    def check(location: str) -> str:
        if "://" in location and not location.startswith(schemes):
            raise ValueError(" or ".join(["give a path", *(f"{scheme}…" for scheme in schemes)]))
        if is_s3(location) and not re.fullmatch(r"[\w.-]+", split_s3(location)[0]):
            raise ValueError("give s3://BUCKET/PREFIX, with no credentials in the URL")
        if location.startswith(ASSET) and not re.fullmatch(rf"{ASSET}[^/]+(/[^/]+)*", location):
            raise ValueError('give the key of an asset, such as "asset:imagery/index"')
        if not location.strip() or re.search(r"[\x00-\x1f]", location):
            raise ValueError('give a path, with "/" between folders')
        return location

    return AfterValidator(check)


def check_url(url: str) -> str:
    """Check the base URL of published tiles, and return it without a trailing slash."""
    if not re.fullmatch(r"https?://[^/@?#\s{}]+(/[^?#\s{}]*)?", url) or not url.isprintable():
        raise ValueError('give the URL before /Z/X/Y, such as "https://tiles.example.org/ortho"')
    return url.rstrip("/")


def _time_pattern(pattern: str) -> str:
    """Check a `strptime` pattern, which must hold the year and may not repeat a field."""
    fields = re.findall("%(.?)", pattern)
    known = set(fields) <= set("YymdjHMS") and len(set(fields)) == len(fields)
    if not known or not {"Y", "y"} & set(fields):
        raise ValueError('give the year, and any of %m, %d, %j, %H, %M and %S, such as "%Y%m%d"')
    return pattern


def _encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except (LookupError, ValueError):
        raise ValueError('give a name such as "UTF-8", "ISO-8859-1" or "CP1252"') from None
    return name


def _as_list(value: object) -> object:
    """Accept a single string where a list of strings is expected."""
    return [value] if isinstance(value, str) else value


def _integer_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Zoom = Annotated[int, Field(ge=0, le=MAX_ZOOM)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Target = Annotated[str, _location("s3://")]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
Cron = Annotated[str, Field(max_length=500), AfterValidator(check_cron)]
Url = Annotated[str, AfterValidator(check_url)]


class S3Settings(BaseModel):
    """An `[s3]` table. It holds no credentials, which come from AWS's default credential chain."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    endpoint_url: Annotated[str, Field(pattern=r"^https?://[^@?\s]+$")] | None = None
    region_name: str | None = None
    profile_name: str | None = None
    use_unsigned_session: bool = False
    requester_pays: bool = False
    max_attempts: Annotated[int, Field(ge=1, le=20)] | None = None

    @model_validator(mode="after")
    def _payer_is_known(self) -> Self:
        if self.requester_pays and self.use_unsigned_session:
            raise ValueError("requester_pays needs credentials, so remove use_unsigned_session")
        return self


class LayerSettings(BaseModel):
    """The settings in one `[layers.NAME]` table. `docs/project-file.md` explains each of them."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    source: Annotated[str, _location("s3://", "https://", "http://")]
    exclude: Annotated[list[str], BeforeValidator(_as_list)] = []
    zoom: Annotated[list[Zoom], AfterValidator(_zoom_range)] | None = None
    block_zoom: Zoom | None = None
    style: Style | None = None
    format: Format | None = None
    quality: Annotated[int, Field(ge=1, le=100)] | None = None
    lossless: bool | None = None
    background: ColourText | None = None
    grid: Annotated[str, AfterValidator(_grid)] = WEB_MERCATOR
    tile_size: Literal[256, 512] | None = None
    resampling: Resampling | None = None
    order: Order = "name"
    version: Annotated[str, BeforeValidator(_integer_as_text)] = "1"
    crs: str | None = None
    nodata: Annotated[float | Literal["none"], BeforeValidator(_nodata)] | None = None
    scale: Annotated[Number, AfterValidator(_not_zero)] | None = None
    offset: Number | None = None
    bands: BandNumbers | None = None
    variable: Annotated[str, Field(pattern=r'^[^":\x00-\x1f]+$')] | None = None
    cutline: Annotated[str, _location()] | None = None
    acquired: Annotated[str, AfterValidator(_time_pattern)] | None = None
    max_age: Duration | None = None
    keep_releases: Annotated[int, Field(ge=1)] = 5
    poll: Duration = timedelta(seconds=15)
    settle: Duration = timedelta(seconds=15)
    schedule: Cron | None = None
    reconcile: Cron = "17 2 * * *"
    publish: Annotated[list[Target], BeforeValidator(_as_list)] = []
    url: Url | None = None
    cache_control: Annotated[str, Field(pattern=r"^[ -~]+$")] = "public, max-age=3600"
    attribution: Annotated[str, Field(pattern=r"^[^\x00-\x08\x0b-\x1f]*$")] | None = None
    asset: Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)] = []
    search: Search | None = None
    sign: FunctionName | None = None
    s3: S3Settings | None = None
    key: Name | None = None
    properties: Annotated[list[Name], BeforeValidator(_as_list)] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    source_layer: Name | None = None

    @property
    def assumed_kind(self) -> KindName:
        """The layer's kind. Until the settings or the scenes decide it, it is raster."""
        return self.kind or "raster"

    @property
    def kind(self) -> KindName | None:
        """The kind of layer that the settings imply, or None if only the files can tell."""
        if self._keys_set_for("raster"):
            return "raster"
        path = shown(self.source).lower()
        has_vector_suffix = VECTOR_FILE.search(path) and not path.endswith((".json", ".zip"))
        return "vector" if has_vector_suffix or self._keys_set_for("vector") else None

    def _keys_set_for(self, kind: KindName) -> list[str]:
        """Return the keys that are set and that apply only to this kind of layer."""
        fields = LayerSettings.model_fields
        keys = [key for key in _KEYS_OF_KIND[kind] if getattr(self, key) != fields[key].default]
        return [*keys, "format"] if self.format and FORMATS[self.format].kind == kind else keys

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if (raster := self._keys_set_for("raster")) and (vector := self._keys_set_for("vector")):
            raise ValueError(
                f"has {raster[0]} set for a raster layer, but {vector[0]} set for a vector layer. "
                "Remove one of them"
            )
        if raster and re.search(r"\.(shp|fgb|gpkg)$", shown(self.source), re.IGNORECASE):
            raise ValueError(
                f"has a vector source, but {raster[0]} is set for a raster layer. Remove it"
            )
        return self

    @property
    def chosen_bands(self) -> list[int] | None:
        """The numbers of the bands to draw, whether set on the layer or in its style."""
        return self.bands or (self.style.bands if self.style else None)

    @model_validator(mode="after")
    def _bands_suit_the_style(self) -> Self:
        kind = self.style.kind if self.style else "rgb"
        if self.bands and self.style and self.style.bands:
            raise ValueError("sets bands both on the layer and in its style. Remove one of them")
        if self.asset[1:] and self.chosen_bands:
            raise ValueError("has a list of assets, which already chooses the bands. Remove bands")
        count = len(self.chosen_bands or self.asset)
        if kind == "rgb" and count > 4:
            raise ValueError(
                f"has {count} bands. Give one for grey or three for colour, and one more for alpha"
            )
        if kind not in ("rgb", "python") and count > 1:
            raise ValueError(f"has {count} bands, and a {kind} style takes one. Give only one band")
        return self

    @model_validator(mode="after")
    def _grid_suits_the_targets(self) -> Self:
        if self.grid != WEB_MERCATOR and any(map(is_archive, self.publish)):
            raise ValueError(
                "publishes to an archive, which is possible only for WebMercatorQuad. "
                "Publish to a folder or a bucket instead"
            )
        return self

    @model_validator(mode="after")
    def _format_suits_the_style(self) -> Self:
        kind = self.style.kind if self.style else "rgb"
        lossy = self.format == "jpeg" or self.quality or self.lossless is False
        if kind == "terrain" and lossy:
            raise ValueError(
                "is terrain, whose heights a lossy format would ruin. Use png or lossless webp"
            )
        if (self.format in (None, "png") or self.lossless) and lossy:
            raise ValueError(
                "is both lossless and lossy. Use quality with jpeg or webp, and lossless with webp"
            )
        if self.background and (self.format != "jpeg" or len(self.background) > len("#rrggbb")):
            raise ValueError(
                'has a background, which needs format = "jpeg" and an opaque colour. '
                "Correct or remove background"
            )
        if kind == "classes" and self.resampling not in (None, "nearest"):
            raise ValueError("has classes, which cannot be interpolated. Remove resampling")
        if kind == "hillshade" and self.resampling == "nearest":
            raise ValueError(
                "is a hillshade, in which nearest resampling would show as steps. "
                'Set resampling = "cubic"'
            )
        return self


class ProjectSettings(BaseModel):
    """The settings in a whole project file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    database: str | None = None
    store: Annotated[str, _location("s3://")] = f"{STATE_FOLDER}/store"
    s3: S3Settings = S3Settings()
    layers: dict[str, LayerSettings] = {}
