"""Check and convert the values of single settings.

A validator raises ValueError with part of a sentence, which `validation_errors` completes with the
name of the key.
"""

import codecs
import math
import re
from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter

from geo_assets.core.grid import MAX_ZOOM, WEB_MERCATOR
from geo_assets.core.locations import is_s3, split_s3
from geo_assets.core.matrix_sets import named_matrices
from geo_assets.core.redaction import Redaction
from geo_assets.project.cron import check_cron

ASSET = "asset:"
"""The prefix of a source that is a Dagster asset."""
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def _duration(value: object) -> timedelta:
    """Parse a duration such as "15s" or "7d"."""
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([smhdw])", str(value))
    if not match:
        raise ValueError('give a number and one of s, m, h, d or w, such as "7d"')
    return timedelta(seconds=float(match[1]) * _SECONDS[match[2]])


def zoom_range(zooms: list[int]) -> list[int]:
    if len(zooms) != 2 or zooms[0] > zooms[1]:
        raise ValueError("give the lowest zoom, then the highest, such as [12, 18]")
    return zooms


def nodata_value(value: object) -> object:
    if value == "none" or (type(value) is float and not math.isfinite(value)):
        return "none"  # NaN and infinity are always transparent, so they need no nodata value.
    if type(value) not in (int, float):
        raise ValueError('give a number, or "none" to disregard what the scenes declare')
    return value


def not_zero(scale: float) -> float:
    if not scale:
        raise ValueError("give a number other than 0, or 1 to use the stored numbers")
    return scale


def known_grid(grid: str) -> str:
    """Check that a grid is a JSON file or the name of a known tile matrix set."""
    if not is_grid_file(grid) and grid != WEB_MERCATOR:
        named_matrices(grid)
    return grid


def is_grid_file(grid: str) -> bool:
    return grid.lower().endswith(".json")


def location(*schemes: str) -> AfterValidator:
    """Return a validator that accepts a path, an asset key, or a URL with one of these schemes."""

    def check(text: str) -> str:
        if "://" in text and not text.startswith(schemes):
            raise ValueError(" or ".join(["give a path", *(f"{scheme}…" for scheme in schemes)]))
        if is_s3(text) and not re.fullmatch(r"[\w.-]+", split_s3(text)[0]):
            raise ValueError("give s3://BUCKET/PREFIX, with no credentials in the URL")
        if text.startswith(ASSET) and not re.fullmatch(rf"{ASSET}[^/]+(/[^/]+)*", text):
            raise ValueError('give the key of an asset, such as "asset:imagery/index"')
        if not text.strip() or re.search(r"[\x00-\x1f]", text):
            raise ValueError('give a path, with "/" between folders')
        return text

    return AfterValidator(check)


def check_url(url: str) -> str:
    """Check the base URL of published tiles, and return it without a trailing slash."""
    if not re.fullmatch(r"https?://[^/@?#\s{}]+(/[^?#\s{}]*)?", url) or not url.isprintable():
        raise ValueError('give the URL before /Z/X/Y, such as "https://tiles.example.org/ortho"')
    return url.rstrip("/")


def time_pattern(pattern: str) -> str:
    """Check a `strptime` pattern, which must hold the year and may not repeat a field."""
    fields = re.findall("%(.?)", pattern)
    known = set(fields) <= set("YymdjHMS") and len(set(fields)) == len(fields)
    if not known or not {"Y", "y"} & set(fields):
        raise ValueError('give the year, and any of %m, %d, %j, %H, %M and %S, such as "%Y%m%d"')
    return pattern


def known_encoding(name: str) -> str:
    try:
        codecs.lookup(name)
    except (LookupError, ValueError):
        raise ValueError('give a name such as "UTF-8", "ISO-8859-1" or "CP1252"') from None
    return name


def as_list(value: object) -> object:
    """Accept a single string where a list of strings is expected."""
    return [value] if isinstance(value, str) else value


def integer_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


Zoom = Annotated[int, Field(ge=0, le=MAX_ZOOM)]
Duration = Annotated[timedelta, BeforeValidator(_duration)]
Target = Annotated[str, location("s3://")]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]
Cron = Annotated[str, Field(max_length=500), AfterValidator(check_cron)]
Url = Annotated[str, AfterValidator(check_url)]
LocalFile = Annotated[str, location()]


class MatchedCutline(BaseModel):
    """The table form of `cutline`, which can give each scene polygons of its own."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    file: LocalFile
    match: Name | None = None
    """The column that holds a scene's name or a glob."""


def cutline_value(value: object) -> object:
    """Check the form that was written, so that an error does not mention the other form."""
    if isinstance(value, dict):
        return MatchedCutline.model_validate(value)
    if not isinstance(value, str | MatchedCutline | None):
        raise ValueError('give a path, or a table such as { file = "seams.gpkg", match = "sheet" }')
    return TypeAdapter(LocalFile).validate_python(value) if isinstance(value, str) else value


class RedactSetting(Redaction):
    """The setting `redact`."""

    file: LocalFile


def redact_value(value: object) -> object:
    """Accept a path alone, which takes the defaults."""
    return {"file": value} if isinstance(value, str) else value


def command_line(value: object) -> object:
    """Refuse a text, which a user may expect a shell to split."""
    if isinstance(value, str):
        raise ValueError('give a list of the program and its arguments, such as ["./purge.sh"]')
    return value


Command = Annotated[
    list[Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=10_000)]],
    BeforeValidator(command_line),
    Field(max_length=1_000),
]
