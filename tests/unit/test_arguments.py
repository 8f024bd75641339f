from datetime import datetime

import pytest

from geo_assets.cli.arguments import parse_time_span
from geo_assets.core.errors import ProjectError


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2026", "2026-01-01T00:00:00", "2026-12-31T23:59:59.999999"),
        ("9999", "9999-01-01T00:00:00", "9999-12-31T23:59:59.999999"),
        ("2024-02", "2024-02-01T00:00:00", "2024-02-29T23:59:59.999999"),
        ("2026-12", "2026-12-01T00:00:00", "2026-12-31T23:59:59.999999"),
        ("2026-03-01", "2026-03-01T00:00:00", "2026-03-01T23:59:59.999999"),
        ("2026-03-01 14:30", "2026-03-01T14:30:00", "2026-03-01T14:30:59.999999"),
        ("2026-03-01T14:30:05+02:00", "2026-03-01T12:30:05", "2026-03-01T12:30:05.999999"),
        ("2026-03-01T14:30:05.25Z", "2026-03-01T14:30:05.25", "2026-03-01T14:30:05.25"),
    ],
)
def test_a_time_stands_for_all_of_its_last_unit(text, start, end):
    assert parse_time_span(text) == tuple(datetime.fromisoformat(f"{one}Z") for one in (start, end))


@pytest.mark.parametrize("text", ["", "2026-13", "2026-00", "01/03/2026", "0000", "2026-02-30"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(ProjectError, match="not a time"):
        parse_time_span(text)
