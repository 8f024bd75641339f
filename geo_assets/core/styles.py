"""What a layer's `style` may say."""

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
    """Another place for the layer's `bands`."""


class Rgb(_Style):
    """Bands as the red, green and blue of the picture, or one as grey."""

    kind: Literal["rgb"] = "rgb"
    stretch: Annotated[list[Span], BeforeValidator(_one_or_three)] | None = None
    gamma: Annotated[float, Field(ge=0.1, le=10)] = 1.0


class Coloured(_Style):
    """A style that may lay a ramp of colours over values."""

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
        """Whether it says which values the colours stand for."""
        return bool(self.range or self.stops or self.file)


class Ramp(Coloured):
    kind: Literal["ramp"] = "ramp"


class Hillshade(Coloured):
    kind: Literal["hillshade"] = "hillshade"
    azimuth: Annotated[float, Field(ge=0, le=360)] = 315.0
    altitude: Annotated[float, Field(gt=0, le=90)] = 45.0
    exaggeration: Annotated[float, Field(gt=0, le=1e6)] = 1.0
    multidirectional: bool = False


class Python(Coloured):
    kind: Literal["python"] = "python"
    function: FunctionName


class Classes(_Style):
    """With neither a table nor a file, each scene's own palette."""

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
    kind: Literal["terrain"] = "terrain"
    encoding: Literal["mapbox", "terrarium"] = "mapbox"


def _with_kind(style: object) -> object:
    if isinstance(style, str):
        return {"kind": style}
    return {"kind": "rgb", **style} if isinstance(style, dict) else style


AnyStyle = Rgb | Ramp | Classes | Hillshade | Terrain | Python
Style = Annotated[AnyStyle, Field(discriminator="kind"), BeforeValidator(_with_kind)]
KINDS: dict[str, type[BaseModel]] = {
    one.model_fields["kind"].default: one
    for one in (Rgb, Ramp, Classes, Hillshade, Terrain, Python)
}


def style_settings(style: AnyStyle) -> dict[str, object]:
    """Its kind, and what differs from the defaults."""
    return {"kind": style.kind, **style.model_dump(mode="json", exclude_defaults=True)}


def lacks_range(style: AnyStyle | None) -> bool:
    """Whether it may need a range that it does not give."""
    if not isinstance(style, Coloured) or style.has_values:
        return False
    return not isinstance(style, Hillshade) or style.ramp is not None
