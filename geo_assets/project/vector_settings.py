"""The settings that say how one source of features is read and drawn.

A plain vector layer has them, and so has each sublayer of a tileset.
"""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    model_validator,
)

from geo_assets.core.feature_properties import column_names
from geo_assets.core.grid import MAX_ZOOM
from geo_assets.project.setting_values import (
    Name,
    Zoom,
    as_list,
    known_encoding,
    location,
    time_pattern,
    zoom_range,
)

MAX_SUBLAYERS = 255
SUBLAYER_NAME = re.compile(r"\w[\w-]{0,62}")
Source = Annotated[str, location("s3://", "https://", "http://", "postgresql://", "postgres://")]
Sql = Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$", max_length=100_000)]


def _by_zoom(entry: Any) -> BeforeValidator:
    """Accept one entry, or a table of them by zoom. An error mentions only the form written."""
    one, table = TypeAdapter(entry), TypeAdapter(dict[str, entry])

    def check(value: object) -> object:
        if not isinstance(value, dict):
            return None if value is None else one.validate_python(value, strict=True)
        zooms = [*map(str, value)]
        if not zooms or not set(zooms) <= set(map(str, range(MAX_ZOOM + 1))):
            raise ValueError(f"give a table whose keys are zooms from 0 to {MAX_ZOOM}")
        return table.validate_python(dict(zip(zooms, value.values(), strict=True)), strict=True)

    return BeforeValidator(check)


class FeatureSettings(BaseModel):
    """`docs/vectors.md` explains each of these."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    key: Name | None = None
    properties: Annotated[
        list[str] | dict[str, list[str]] | None,
        _by_zoom(Annotated[list[Name], BeforeValidator(as_list)]),
    ] = None
    where: Annotated[str | dict[str, str] | None, _by_zoom(Sql)] = None
    encoding: Annotated[str, AfterValidator(known_encoding)] | None = None
    source_layer: Name | None = None
    table: Name | None = None
    sql: Sql | None = None
    geometry: Name | None = None
    xy: Annotated[list[Name], Field(min_length=2, max_length=2)] | None = None
    wkt: Name | None = None
    decimal: Literal[".", ","] | None = None

    @model_validator(mode="after")
    def _one_of_each_pair(self) -> Self:
        for first, second in (("table", "sql"), ("xy", "wkt")):
            if getattr(self, first) and getattr(self, second):
                raise ValueError(f"has both {first} and {second}. Remove one of them")
        return self

    @property
    def filters(self) -> tuple[tuple[int, str], ...] | None:
        """Each filter with the zoom from which it adds features, in order of zoom."""
        table = {"0": self.where} if isinstance(self.where, str) else self.where or {}
        return tuple(sorted((int(zoom), text) for zoom, text in table.items())) or None

    @property
    def property_zooms(self) -> dict[str, int] | None:
        """The zoom from which each chosen column is in the tiles, or None if all columns are."""
        if self.properties is None:
            return None
        table = self.properties if isinstance(self.properties, dict) else {"0": self.properties}
        zooms = sorted(table, key=int, reverse=True)
        return {name: int(zoom) for zoom in zooms for name in table[zoom]}

    @property
    def last_zoom_named(self) -> int:
        """The highest zoom at which a filter or a property begins."""
        filters = (zoom for zoom, _ in self.filters or ())
        return max([0, *filters, *(self.property_zooms or {}).values()])


class SublayerSettings(FeatureSettings):
    """The settings in one `[layers.NAME.sublayers.NAME]` table."""

    source: Source | None = None
    exclude: Annotated[list[str], BeforeValidator(as_list)] = []
    acquired: Annotated[str, AfterValidator(time_pattern)] | None = None
    crs: str | None = None
    zoom: Annotated[list[Zoom], AfterValidator(zoom_range)] | None = None


def check_sublayers(
    sublayers: dict[str, SublayerSettings], source: str, zoom: list[int] | None
) -> None:
    """Raise ValueError if a tileset's sublayers do not suit it."""
    if not 0 < len(sublayers) <= MAX_SUBLAYERS:
        raise ValueError(f"has {len(sublayers):,} sublayers. Give from 1 to {MAX_SUBLAYERS}")
    for name, sublayer in sublayers.items():
        if not SUBLAYER_NAME.fullmatch(name):
            raise ValueError(
                f"has a sublayer named {name!r}. Use up to 63 letters, digits, _ and -"
            )
        if not (own := sublayer.source or source):
            raise ValueError(f"has no source for its sublayer {name}. Add one")
        if own.startswith("asset:"):
            raise ValueError(f"reads an asset in its sublayer {name}. Give it a layer of its own")
        if not zoom and (sublayer.zoom or sublayer.last_zoom_named):
            raise ValueError(f"names zooms in its sublayer {name}. Set zoom on the layer too")
        low, high = sublayer.zoom or zoom or (0, MAX_ZOOM)
        if zoom and (high < zoom[0] or max(low, sublayer.last_zoom_named) > min(high, zoom[1])):
            raise ValueError(
                f"would never show a part of its sublayer {name}, whose zoom, where or properties "
                "lie outside the zooms. Correct them"
            )


def with_sublayer_names(tables: list[tuple[str, SublayerSettings]]) -> dict[str, SublayerSettings]:
    """Give each sublayer a valid and distinct name, which is made from that of its table."""
    names = column_names(re.sub(r"\W+", "_", table)[:58] for table, _ in tables)
    return dict(zip(names, (settings for _, settings in tables), strict=True))
