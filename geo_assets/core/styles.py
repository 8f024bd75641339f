"""The models that validate a raster layer's `style` setting."""

import re
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from geo_assets.core.colours import colour_text, parse_colour

RampName = Literal[
    "viridis",
    "magma",
    "inferno",
    "plasma",
    "cividis",
    "turbo",
    "grey",
    "elevation",
    "vegetation",
    "diverging",
]


def _span(span: list[float]) -> list[float]:
    if len(span) != 2 or span[0] >= span[1]:
        raise ValueError("give the low value, then a higher one, such as [0, 3000]")
    return span


def _one_or_three(value: object) -> object:
    spans = value if isinstance(value, list) and value and isinstance(value[0], list) else [value]
    if len(spans) not in (1, 3):
        raise ValueError("give one [low, high] for all bands, or one for each of three")
    return spans


def _pair(stop: object) -> object:
    if not isinstance(stop, list | tuple) or len(stop) != 2:
        raise ValueError('give a value and a colour, such as [100, "#2e9a58"]')
    return tuple(stop)


def _rising(stops: list[tuple[float, str]]) -> list[tuple[float, str]]:
    if len(stops) < 2 or any(low[0] > high[0] for low, high in pairwise(stops)):
        raise ValueError("give two stops or more, from the lowest value to the highest")
    return stops


def _classes(table: dict[str, str]) -> dict[str, str]:
    if not table or not all(re.fullmatch(r"0|-?[1-9][0-9]{0,14}", value) for value in table):
        raise ValueError('give whole numbers and their colours, such as { 11 = "#466b9f" }')
    return table


def _function(name: str) -> str:
    module, _, function = name.partition(":")
    if not all(part.isidentifier() for part in (*module.split("."), function)):
        raise ValueError('give "module:function", such as "indices:ndvi" for indices.py')
    return name


Number = Annotated[float, Field(gt=-1e30, lt=1e30)]
Span = Annotated[list[Number], AfterValidator(_span)]
ColourText = Annotated[str, BeforeValidator(lambda value: colour_text(parse_colour(value)))]
Stop = Annotated[tuple[Number, ColourText], BeforeValidator(_pair)]
FunctionName = Annotated[str, AfterValidator(_function)]
BandNumbers = Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=64)]


class _Style(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    bands: BandNumbers | None = None
    """The bands to draw. Users may give them here or in the layer's own `bands` setting."""


class Rgb(_Style):
    """Draws three bands as red, green and blue, or one band as grey."""

    kind: Literal["rgb"] = "rgb"
    stretch: Annotated[list[Span], BeforeValidator(_one_or_three)] | None = None
    gamma: Annotated[float, Field(ge=0.1, le=10)] = 1.0


class Coloured(_Style):
    """The settings shared by the styles that can map values to a colour ramp."""

    ramp: RampName | None = None
    range: Span | None = None
    stops: Annotated[list[Stop], AfterValidator(_rising)] | None = None
    file: str | None = None

    @model_validator(mode="after")
    def _one_ramp(self) -> Self:
        if sum(map(bool, (self.ramp, self.stops, self.file))) > 1:
            raise ValueError("give only one of ramp, stops and file")
        if self.stops and self.range:
            raise ValueError("stops hold their own values; remove range")
        return self

    @property
    def has_values(self) -> bool:
        """Whether the style says which values its colours stand for."""
        return bool(self.range or self.stops or self.file)


class Ramp(Coloured):
    """Maps the values of one band to a colour ramp."""

    kind: Literal["ramp"] = "ramp"


class Hillshade(Coloured):
    """Shades the relief of an elevation model, optionally over a colour ramp."""

    kind: Literal["hillshade"] = "hillshade"
    azimuth: Annotated[float, Field(ge=0, le=360)] = 315.0
    altitude: Annotated[float, Field(gt=0, le=90)] = 45.0
    exaggeration: Annotated[float, Field(gt=0, le=1e6)] = 1.0
    multidirectional: bool = False


class Python(Coloured):
    """Passes the bands to a function that the user wrote."""

    kind: Literal["python"] = "python"
    function: FunctionName


class Classes(_Style):
    """Gives each class a colour, from a table, from a file or from each scene's own palette."""

    kind: Literal["classes"] = "classes"
    table: Annotated[dict[str, ColourText], AfterValidator(_classes)] | None = None
    file: str | None = None
    other: ColourText | None = None

    @model_validator(mode="after")
    def _one_table(self) -> Self:
        if self.table and self.file:
            raise ValueError("give only one of table and file")
        return self


class Terrain(_Style):
    """Encodes heights in the colour channels, for 3D terrain in a map client."""

    kind: Literal["terrain"] = "terrain"
    encoding: Literal["mapbox", "terrarium"] = "mapbox"


def _with_kind(style: object) -> object:
    if isinstance(style, str):
        return {"kind": style}
    return {"kind": "rgb", **style} if isinstance(style, dict) else style


AnyStyle = Rgb | Ramp | Classes | Hillshade | Terrain | Python
Style = Annotated[AnyStyle, Field(discriminator="kind"), BeforeValidator(_with_kind)]
KINDS: dict[str, type[BaseModel]] = {
    model.model_fields["kind"].default: model
    for model in (Rgb, Ramp, Classes, Hillshade, Terrain, Python)
}


def style_settings(style: AnyStyle) -> dict[str, object]:
    """Return the style's kind and those of its settings that differ from the defaults."""
    return {"kind": style.kind, **style.model_dump(mode="json", exclude_defaults=True)}


def lacks_range(style: AnyStyle | None) -> bool:
    """Return whether the style may need a range of values but does not give one."""
    if not isinstance(style, Coloured) or style.has_values:
        return False
    return not isinstance(style, Hillshade) or style.ramp is not None
