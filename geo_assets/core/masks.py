"""The model that validates a raster layer's `mask` setting."""

from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_GROW = 100


def _as_sorted(value: object) -> object:
    """Accept one number for a list, and make the order of a list irrelevant to the recipe."""
    if isinstance(value, list | tuple):
        return sorted(set(value)) if all(type(item) is int for item in value) else list(value)
    return [value]


_Value = Annotated[int, Field(ge=-(2**31), lt=2**32)]
_Bit = Annotated[int, Field(ge=0, le=31)]
_Values = Annotated[list[_Value], BeforeValidator(_as_sorted), Field(min_length=1, max_length=1024)]


class SceneMask(BaseModel):
    """Says which of a scene's pixels are left out, by the values of a quality band."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    band: Annotated[int, Field(ge=1)] | Annotated[str, Field(min_length=1)] | None = None
    """The number or the description of the quality band. In an asset, the default is the first."""
    asset: Annotated[str, Field(min_length=1)] | None = None
    keep: _Values | None = None
    drop: _Values | None = None
    bits: Annotated[list[_Bit], BeforeValidator(_as_sorted), Field(min_length=1)] | None = None
    """A pixel is left out if any of these bits is set. Bit 0 is the lowest."""
    grow: Annotated[int, Field(ge=0, le=MAX_GROW)] = 0
    """By how many of the quality band's own pixels the masked area is widened."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.band is None and self.asset is None:
            raise ValueError('give the band or the asset that holds it, such as asset = "scl"')
        if sum(map(bool, (self.keep, self.drop, self.bits))) != 1:
            raise ValueError("give exactly one of keep, drop and bits")
        return self


USUAL_MASKS = {
    "scl": ({"drop": [3, 8, 9, 10]}, "Sentinel-2's classes of shadow, cloud and cirrus"),
    "qa_pixel": ({"bits": [1, 2, 3, 4]}, "Landsat's bits of cloud, its margin, cirrus and shadow"),
    "fmask": ({"bits": [1, 2, 3]}, "HLS's bits of cloud, its margin and shadow"),
}
"""The rule for each well-known quality band, by its name in lower case, and what the rule means."""


def usual_mask(label: str, **where: int | str) -> tuple[SceneMask, str] | None:
    """Return the mask and its meaning if a label, such as "SCL_20m", is a known quality band's."""
    name = label.strip().lower().replace("-", "_").removesuffix("_20m")
    if name not in USUAL_MASKS:
        return None
    rule, meaning = USUAL_MASKS[name]
    return SceneMask.model_validate({**where, **rule, "grow": 2 if name == "scl" else 0}), meaning
