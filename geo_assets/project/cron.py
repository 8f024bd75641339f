"""Check a cron schedule, without the cost of importing Dagster."""

import re

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_DAYS = "sun mon tue wed thu fri sat"
_FIELDS = ((0, 59, ""), (0, 23, ""), (1, 31, ""), (1, 12, _MONTHS), (0, 7, _DAYS))
"""The lowest value, the highest value and the names of each field's values."""
_DAYS_IN_MONTH = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ALIASES = ("@hourly", "@daily", "@weekly", "@monthly", "@yearly")
_TERM = re.compile(r"(?:\*|(\w{1,3})(?:-(\w{1,3}))?)(?:/([1-9][0-9]?))?", re.ASCII)


def check_cron(schedule: str) -> str:
    """Return a schedule of five fields with single spaces. Raise ValueError if it is invalid."""
    fields = schedule.lower().split()
    if len(fields) == 1 and fields[0] in _ALIASES:
        return fields[0]
    try:
        _, _, days, months, _ = (
            _values(field, *limits) for field, limits in zip(fields, _FIELDS, strict=True)
        )
    except ValueError:
        raise ValueError(
            'give the minute, hour, day, month and weekday in UTC, such as "30 4 * * mon-fri"'
        ) from None
    if min(days) > max(_DAYS_IN_MONTH[month - 1] for month in months):
        raise ValueError("give a day that the month has")
    return " ".join(fields)


def _values(field: str, lowest: int, highest: int, names: str) -> list[int]:
    """Return the values that one field selects, or raise ValueError."""
    numbers = {name: number for number, name in enumerate(names.split(), lowest)}
    values: list[int] = []
    for term in field.split(","):
        if not (match := _TERM.fullmatch(term)):
            raise ValueError(term)
        first, last, step = match.groups()
        ends = (first or str(lowest), last or (first if first and not step else str(highest)))
        start, stop = (numbers[end] if end in numbers else int(end) for end in ends)
        if not lowest <= start <= stop <= highest:
            raise ValueError(term)
        values += range(start, stop + 1, int(step or 1))
    return values
