"""Define the keys that a project file may have, and check their values.

`docs/project-file.md` explains each key. A validator raises ValueError with part of a sentence,
which `validation_errors` completes with the name of the key or the layer.
"""

import re
from datetime import timedelta
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from geo_assets.core.collars import Collar, as_collar
from geo_assets.core.expressions import canonical_expression
from geo_assets.core.formats import FORMATS, Format, KindName
from geo_assets.core.grid import WEB_MERCATOR, Order
from geo_assets.core.keys import Composite, Resampling
from geo_assets.core.locations import is_database, shown
from geo_assets.core.masks import SceneMask
from geo_assets.core.outputs import is_geotiff, is_tile_archive
from geo_assets.core.periods import PeriodUnit
from geo_assets.core.styles import BandNumbers, ColourText, FunctionName, Number, Style
from geo_assets.project.setting_values import (
    Command,
    Cron,
    Duration,
    LocalFile,
    MatchedCutline,
    RedactSetting,
    Target,
    Url,
    Zoom,
    as_list,
    cutline_value,
    integer_as_text,
    known_grid,
    location,
    nodata_value,
    not_zero,
    redact_value,
    time_pattern,
    zoom_range,
)
from geo_assets.project.stac_settings import Search
from geo_assets.project.vector_settings import (
    FeatureSettings,
    Source,
    SublayerSettings,
    check_sublayers,
)

STATE_FOLDER = ".geo-assets"
"""The folder beside the project file that holds the embedded database and the default store."""
TARGET_MARKER = ".geo-assets.json"
"""The file that marks a folder or an S3 prefix as a publish target."""
LAYER_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}")
VECTOR_FILE = re.compile(
    r"\.(shp|zip|gpkg|fgb|geojson[ls]?|geojsonseq|json|(nd|ld)(geo)?json|jsonl|topojson"
    r"|km[lz]|gml|[ct]sv|(geo)?parquet|gdb|gdb/a00000001\.gdbtable|gpx|mif|dxf)$",
    re.IGNORECASE,
)
"""Matches the names of vector files.

It includes formats that cannot be read, so that such a file is refused rather than overlooked.
"""
_KEYS_OF_KIND: dict[KindName, tuple[str, ...]] = {
    "raster": (
        *("style", "quality", "lossless", "background", "tile_size", "resampling"),
        *("nodata", "scale", "offset", "bands", "variable", "cutline", "asset", "search", "sign"),
        *("mask", "composite", "expression", "period", "collar", "feather", "balance"),
        "redact",
    ),
    "vector": (*FeatureSettings.model_fields, "sublayers", "gzip"),
}
"""The settings that only one kind of layer has."""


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


class LayerSettings(FeatureSettings):
    """The settings in one `[layers.NAME]` table. `docs/project-file.md` explains each of them."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    source: Source = ""
    """It is empty for a tileset whose sublayers each have their own."""
    exclude: Annotated[list[str], BeforeValidator(as_list)] = []
    zoom: Annotated[list[Zoom], AfterValidator(zoom_range)] | None = None
    block_zoom: Zoom | None = None
    style: Style | None = None
    format: Format | None = None
    quality: Annotated[int, Field(ge=1, le=100)] | None = None
    lossless: bool | None = None
    background: ColourText | None = None
    grid: Annotated[str, AfterValidator(known_grid)] = WEB_MERCATOR
    tile_size: Literal[256, 512] | None = None
    resampling: Resampling | None = None
    order: Order = "name"
    version: Annotated[str, BeforeValidator(integer_as_text)] = "1"
    crs: str | None = None
    nodata: Annotated[float | Literal["none"], BeforeValidator(nodata_value)] | None = None
    scale: Annotated[Number, AfterValidator(not_zero)] | None = None
    offset: Number | None = None
    bands: BandNumbers | None = None
    variable: Annotated[str, Field(pattern=r'^[^":\x00-\x1f]+$')] | None = None
    mask: SceneMask | None = None
    composite: Composite | None = None
    expression: Annotated[str, AfterValidator(canonical_expression)] | None = None
    period: PeriodUnit | None = None
    cutline: Annotated[str | MatchedCutline | None, BeforeValidator(cutline_value)] = None
    collar: Annotated[Collar | None, BeforeValidator(as_collar)] = None
    feather: Annotated[Number, Field(ge=0, le=100_000)] | None = None
    balance: LocalFile | None = None
    redact: Annotated[RedactSetting | None, BeforeValidator(redact_value)] = None
    acquired: Annotated[str, AfterValidator(time_pattern)] | None = None
    max_age: Duration | None = None
    keep_releases: Annotated[int, Field(ge=1)] = 5
    nightly_gc: bool = False
    poll: Duration = timedelta(seconds=15)
    settle: Duration = timedelta(seconds=15)
    schedule: Cron | None = None
    reconcile: Cron = "17 2 * * *"
    publish: Annotated[list[Target], BeforeValidator(as_list)] = []
    approval: bool = False
    on_publish: Command = []
    on_publish_timeout: Duration = timedelta(minutes=5)
    url: Url | None = None
    cache_control: Annotated[str, Field(pattern=r"^[ -~]+$")] = "public, max-age=3600"
    attribution: Annotated[str, Field(pattern=r"^[^\x00-\x08\x0b-\x1f]*$")] | None = None
    asset: Annotated[list[str], BeforeValidator(as_list), Field(min_length=1)] = []
    search: Search | None = None
    sign: FunctionName | None = None
    s3: S3Settings | None = None
    sublayers: dict[str, SublayerSettings] | None = None
    gzip: bool = False

    @property
    def assumed_kind(self) -> KindName:
        """The layer's kind. Until the settings or the scenes decide it, it is raster."""
        return self.kind or "raster"

    @property
    def kind(self) -> KindName | None:
        """The kind of layer that the settings imply, or None if only the files can tell."""
        if self._keys_set_for("raster"):
            return "raster"
        path = shown(self.source).lower().rstrip("/")
        if is_database(path):
            return "vector"
        has_vector_suffix = VECTOR_FILE.search(path) and not path.endswith((".json", ".zip"))
        return "vector" if has_vector_suffix or self._keys_set_for("vector") else None

    def _keys_set_for(self, kind: KindName) -> list[str]:
        """Return the keys that are set and that apply only to this kind of layer."""
        fields = LayerSettings.model_fields
        keys = [key for key in _KEYS_OF_KIND[kind] if getattr(self, key) != fields[key].default]
        return [*keys, "format"] if self.format and FORMATS[self.format].kind == kind else keys

    @model_validator(mode="before")
    @classmethod
    def _has_a_source(cls, table: object) -> object:
        if isinstance(table, dict) and not table.keys() & {"source", "sublayers"}:
            missing = InitErrorDetails(type="missing", loc=("source",), input=table)
            raise ValidationError.from_exception_data(cls.__name__, [missing])
        return table

    @model_validator(mode="after")
    def _sublayers_suit_the_layer(self) -> Self:
        if self.sublayers is None:
            if self.last_zoom_named > (self.zoom or [0, 0])[1]:
                raise ValueError("names a zoom in where or properties. Set zoom to reach it")
            return self
        if own := [key for key in FeatureSettings.model_fields if getattr(self, key) is not None]:
            raise ValueError(f"has sublayers, so {own[0]} belongs in each of them. Move it there")
        check_sublayers(self.sublayers, self.source, self.zoom)
        return self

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

    @property
    def cutline_file(self) -> str | None:
        return self.cutline.file if isinstance(self.cutline, MatchedCutline) else self.cutline

    @property
    def cutline_column(self) -> str | None:
        """The column that matches the cutline's polygons to scenes, if each has its own."""
        return self.cutline.match if isinstance(self.cutline, MatchedCutline) else None

    @property
    def expression_ranks(self) -> bool:
        """Whether the expression only chooses the scene, whose three bands are then drawn."""
        is_colour = not self.style or self.style.kind == "rgb"
        has_three = len(self.chosen_bands or self.asset) == 3
        return bool(
            self.expression and self.composite in ("max", "min") and is_colour and has_three
        )

    @model_validator(mode="after")
    def _bands_suit_the_style(self) -> Self:
        kind = self.style.kind if self.style else "rgb"
        if self.bands and self.style and self.style.bands:
            raise ValueError("sets bands both on the layer and in its style. Remove one of them")
        if self.asset[1:] and self.chosen_bands:
            raise ValueError("has a list of assets, which already chooses the bands. Remove bands")
        if self.expression and not self.expression_ranks:
            if self.chosen_bands:
                raise ValueError("has an expression, which already chooses the bands. Remove bands")
            if self.style and kind == "rgb" and len(self.asset) == 3:
                raise ValueError(
                    "has three assets to draw in colour, and an expression, which can only choose "
                    'the scene for them. Set composite = "max" or "min", or remove the expression'
                )
            return self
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
        if self.grid != WEB_MERCATOR and any(map(is_tile_archive, self.publish)):
            raise ValueError(
                "publishes to an archive, which is possible only for WebMercatorQuad. "
                "Publish to a folder, a bucket or a .tif file instead"
            )
        return self

    @model_validator(mode="after")
    def _kind_suits_the_targets(self) -> Self:
        if self.kind == "vector" and any(map(is_geotiff, self.publish)):
            raise ValueError(
                "is a vector layer, and a GeoTIFF holds only rasters. "
                "Publish to a folder, a bucket or a .pmtiles file instead"
            )
        return self

    @model_validator(mode="after")
    def _blending_is_possible(self) -> Self:
        for key in ("feather", "balance"):
            if getattr(self, key) and self.style and self.style.kind == "classes":
                raise ValueError(f"has classes, whose colours cannot be mixed. Remove {key}")
        if self.feather and self.composite not in (None, "top"):
            raise ValueError(
                f"has feather, which blends the top scene into those under it, and composite = "
                f'"{self.composite}", which has no top scene. Remove one of them'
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
        if kind == "classes" and self.composite not in (None, "top"):
            raise ValueError(f"has classes, which have no {self.composite}. Remove composite")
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
    store: Annotated[str, location("s3://")] = f"{STATE_FOLDER}/store"
    s3: S3Settings = S3Settings()
    layers: dict[str, LayerSettings] = {}
