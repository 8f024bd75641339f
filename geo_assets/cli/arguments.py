"""Define the options that several commands share, and parse times, points, boxes and URLs."""

import math
import re
from calendar import monthrange
from datetime import UTC, datetime, timedelta
from typing import Annotated, NamedTuple

import typer

from geo_assets.core.errors import ProjectError
from geo_assets.core.locations import redacted
from geo_assets.lineage.json_validation import is_storable
from geo_assets.project.setting_values import check_url

LayerArgument = Annotated[str, typer.Argument(help="The layer's name.")]
LayerOption = Annotated[str | None, typer.Option(metavar="NAME", help="Work on this layer only.")]
PeriodOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Work on this period only, such as 2026-05.")
]
ReleaseOption = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, max=2**31 - 1, help="Use release N instead of the served one."
    ),
]
UnredactedOption = Annotated[
    bool,
    typer.Option("--allow-unredacted", help="Accept a release that lacks a current redaction."),
]


class TimeSpan(NamedTuple):
    """A span of time that includes both of its ends. They are None if no time was given."""

    start: datetime | None = None
    end: datetime | None = None


def parse_time_span(text: str | None) -> TimeSpan:
    """Parse a year, month, day or time of day into the whole period that it names.

    For example, 2026-03 covers all of March. A time without an offset is in UTC.
    """
    if text is None:
        return TimeSpan()
    try:
        if match := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
            year, month = int(match[1]), int(match[2] or 12)
            start = datetime(year, int(match[2] or 1), 1, tzinfo=UTC)
            last = datetime(year, month, monthrange(year, month)[1], tzinfo=UTC)
            length = timedelta(days=1)
        else:
            start = datetime.fromisoformat(text)
            start = (start if start.tzinfo else start.replace(tzinfo=UTC)).astimezone(UTC)
            last, length = start, _smallest_unit(text)
        return TimeSpan(start, last + (length - timedelta(microseconds=1)))
    except (ValueError, OverflowError):
        raise ProjectError(
            f"{text} is not a time.\nWrite it as 2026-03, 2026-03-01 or 2026-03-01T14:30:00Z."
        ) from None


def parse_point(text: str | None, crs: str | None = None) -> tuple[float, float] | None:
    """Parse LON,LAT in degrees, or X,Y in a CRS. Raise ProjectError if it is not such a point."""
    if text is None:
        return None
    x, y = parse_numbers(text, "X,Y" if crs else "LON,LAT")
    if not crs and (abs(x) > 180 or abs(y) > 90):
        raise ProjectError(
            f"{text} is not a point on Earth.\nGive degrees, longitude first, or name the "
            "point's coordinate system with --crs."
        )
    return x, y


def parse_box(text: str | None) -> tuple[float, float, float, float] | None:
    """Parse WEST,SOUTH,EAST,NORTH in degrees. West exceeds east across the antimeridian."""
    if text is None:
        return None
    west, south, east, north = parse_numbers(text, "WEST,SOUTH,EAST,NORTH")
    if max(abs(west), abs(east)) > 180 or not -90 <= south < north <= 90 or west == east:
        raise ProjectError(
            f"{text} describes no box on Earth.\nGive WEST,SOUTH,EAST,NORTH in degrees."
        )
    return west, south, east, north


def parse_pair(text: str) -> tuple[str, str]:
    """Parse KEY=VALUE. The value may be empty, or contain further equals signs."""
    key, equals, value = text.partition("=")
    if not (key and equals and is_storable(text)):
        raise ProjectError(f"{text} is not a parameter.\nWrite it as KEY=VALUE.")
    return key, value


def parse_url(text: str | None) -> str | None:
    """Check a base URL. The error for an invalid one leaves out any credentials."""
    try:
        return None if text is None else check_url(text)
    except ValueError as error:
        raise ProjectError(f"{redacted(text or '')!r} is not a base URL: {error}.") from None


def parse_numbers(text: str, form: str) -> list[float]:
    """Parse as many comma-separated numbers as `form` has parts, such as two for "LON,LAT"."""
    try:
        numbers = [*map(float, text.split(","))]
    except ValueError:
        numbers = []
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise ProjectError(f"{text} is not {form}.\nGive numbers, with commas between them.")
    return numbers


def _smallest_unit(text: str) -> timedelta:
    """Return the length of the smallest unit that an ISO 8601 time gives, such as a minute."""
    clock = re.search(r"[T ]([\d:]+)([.,]?)", text)
    if clock is None:
        return timedelta(days=1)
    if clock[2]:
        return timedelta(microseconds=1)
    return timedelta(seconds={2: 3600, 4: 60}.get(len(clock[1].replace(":", "")), 1))
