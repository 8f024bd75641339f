"""Places and times, as they are typed."""

import math
import re
from calendar import monthrange
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple

import typer

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import redacted
from geo_assets.lineage.json_validation import is_storable
from geo_assets.project.settings import check_url

LayerOption = Annotated[str | None, typer.Option(metavar="NAME", help="Only this layer.")]
ReleaseOption = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=2**31 - 1, help="That release, not the served one."),
]


class Period(NamedTuple):
    """Both ends are inside it. They are None if no time was given."""

    start: datetime | None = None
    end: datetime | None = None


def parse_period(text: str | None) -> Period:
    """A year, month, day, minute or second; in UTC unless it says otherwise."""
    if text is None:
        return Period()
    try:
        if found := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
            year, month = int(found[1]), int(found[2] or 12)
            start = datetime(year, int(found[2] or 1), 1, tzinfo=UTC)
            last = datetime(year, month, monthrange(year, month)[1], tzinfo=UTC)
            length = timedelta(days=1)
        else:
            start = datetime.fromisoformat(text)
            start = (start if start.tzinfo else start.replace(tzinfo=UTC)).astimezone(UTC)
            last, length = start, _length(text)
        return Period(start, last + (length - timedelta(microseconds=1)))
    except (ValueError, OverflowError):
        raise ProjectError(
            f"{text} is not a time.\nWrite it as 2026-03, 2026-03-01 or 2026-03-01T14:30:00Z."
        ) from None


def parse_point(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    longitude, latitude = _numbers(text, "LON,LAT")
    if abs(longitude) > 180 or abs(latitude) > 90:
        raise ProjectError(f"{text} is no place on Earth.\nGive degrees, the longitude first.")
    return longitude, latitude


def parse_box(text: str | None) -> tuple[float, float, float, float] | None:
    if text is None:
        return None
    west, south, east, north = _numbers(text, "WEST,SOUTH,EAST,NORTH")
    if max(abs(west), abs(east)) > 180 or not -90 <= south < north <= 90 or west == east:
        raise ProjectError(f"{text} is no box on Earth.\nGive WEST,SOUTH,EAST,NORTH in degrees.")
    return west, south, east, north


def parse_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals and is_storable(text)):
        raise ProjectError(f"{text} is not a parameter.\nWrite it as KEY=VALUE.")
    return key, value


def parse_url(text: str | None) -> str | None:
    try:
        return None if text is None else check_url(text)
    except ValueError as error:
        raise ProjectError(f"{redacted(text or '')!r} is not a base URL: {error}.") from None


def _numbers(text: str, form: str) -> list[float]:
    try:
        numbers = [*map(float, text.split(","))]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise ProjectError(f"{text} is not {form}.\nGive degrees, with commas between them.")
    return numbers


def _length(text: str) -> timedelta:
    """That of the last unit written."""
    clock = re.search(r"[T ]([\d:]+)([.,]?)", text)
    if clock is None:
        return timedelta(days=1)
    if clock[2]:
        return timedelta(microseconds=1)
    return timedelta(seconds={2: 3600, 4: 60}.get(len(clock[1].replace(":", "")), 1))
