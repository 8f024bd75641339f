"""The model that validates a raster layer's `collar` setting."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

CollarColour = Literal["black", "white"]


class Collar(BaseModel):
    """Says which borders are removed from a scene."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    values: Annotated[
        list[CollarColour],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
        AfterValidator(lambda values: sorted(set(values))),
        Field(min_length=1),
    ] = ["black", "white"]
    tolerance: Annotated[int, Field(ge=0, le=65_535)] = 12
    """How far each band of a collar's pixel may be from black or white, in stored numbers."""


def as_collar(value: object) -> object:
    """Accept `true` for the defaults, and `false` for no collar."""
    if isinstance(value, bool):
        return Collar() if value else None
    if not isinstance(value, dict | Collar | None):
        raise ValueError('give true, or a table such as { values = ["black"], tolerance = 12 }')
    return value
