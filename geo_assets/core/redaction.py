"""The model that says how a raster layer's redacted areas are hidden."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from geo_assets.core.styles import ColourText, Number


class Redaction(BaseModel):
    """The setting `redact`, without its file."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    mode: Literal["pixelate", "fill"] = "pixelate"
    size: Annotated[float, Field(gt=0, le=1_000_000)] = 10.0
    """The least width of a square when pixelating, in metres on the ground."""
    colour: ColourText = "#808080"
    """The colour with which the styles `rgb` and `classes` are filled."""
    value: Number = 0.0
    """The value with which the other styles are filled."""

    @model_validator(mode="after")
    def _suits_the_mode(self) -> Self:
        if self.mode == "pixelate" and (self.colour, self.value) != ("#808080", 0):
            raise ValueError('colour and value apply only to mode = "fill"')
        return self

    def is_as_strong_as(self, other: "Redaction") -> bool:
        """Return whether this leaves no more detail than the other does."""
        return self.mode == "fill" or (other.mode == "pixelate" and self.size >= other.size)
