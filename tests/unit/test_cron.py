import pytest
from dagster._utils.schedules import is_valid_cron_string
from hypothesis import given
from hypothesis import strategies as st

from geo_assets import GeoAssetsError, define_project
from geo_assets.project.cron import check_cron

TERMS = ["*", "0", "1", "7", "12", "29", "31", "60", "2-5", "*/7", "1,2", "2/3", "feb", "mon-fri"]


@pytest.mark.parametrize(
    "schedule", ["17 2 * * *", "*/15 8-18 * jan,jul mon-fri", "0 0 29 2 *", "@daily"]
)
def test_usual_schedules_are_accepted(schedule):
    assert check_cron(f" {schedule.upper()} ") == schedule


@pytest.mark.parametrize(
    "schedule", ["", "daily", "0 0 * *", "60 * * * *", "0 0 30 2 *", "*/0 * * * *"]
)
def test_a_wrong_schedule_is_refused_by_its_key(schedule):
    with pytest.raises(GeoAssetsError, match=r"layers\.a\.schedule.*give"):
        define_project({"a": {"source": "scenes", "schedule": schedule}})


@given(
    st.integers(0, 4), st.sampled_from(TERMS), st.sampled_from(TERMS[:7]), st.sampled_from(TERMS)
)
def test_dagster_accepts_whatever_is_accepted(position, term, day, month):
    fields = ["0", "*", day, month, "*"]
    fields[position] = term
    try:
        schedule = check_cron(" ".join(fields))
    except ValueError:
        return
    assert is_valid_cron_string(schedule)
