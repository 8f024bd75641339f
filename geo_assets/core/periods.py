"""Name the periods of a layer through time, and the pyramids that hold them.

Each period is a pyramid of its own. In the ledger and the store it is named `LAYER.PERIOD`, which
is unambiguous because a layer's name has no dot.
"""

import re
from datetime import UTC, datetime
from typing import Literal

PeriodUnit = Literal["day", "week", "month", "quarter", "year"]

MAX_PERIODS = 5000
PERIOD_NAME = re.compile(r"[0-9]{4}(-([0-9]{2}(-[0-9]{2})?|W[0-9]{2}|Q[1-4]))?")


def period_of(moment: datetime, unit: PeriodUnit) -> str:
    """Return the name of the period that holds a moment in UTC. Names sort in order of time."""
    day = moment.astimezone(UTC).date()
    week = day.isocalendar()
    return {
        "day": day.isoformat(),
        "week": f"{week.year:04}-W{week.week:02}",
        "month": day.isoformat()[:7],
        "quarter": f"{day.year:04}-Q{(day.month + 2) // 3}",
        "year": f"{day.year:04}",
    }[unit]


def pyramid_name(layer_name: str, period: str | None) -> str:
    """Return the name of a period's pyramid, or the layer's own name if there is no period."""
    return layer_name if period is None else f"{layer_name}.{period}"


def split_pyramid_name(name: str) -> tuple[str, str | None]:
    """Return the layer's name and the period, if any, that a pyramid's name holds."""
    layer_name, dot, period = name.partition(".")
    return layer_name, period if dot else None
