from hypothesis import given
from hypothesis import strategies as st

from geo_assets.orchestration.sensors.pending import split_into_ranges
from geo_assets.orchestration.sensors.runs import Attempts


def test_the_delay_grows_to_a_bound_and_then_the_attempts_end():
    history = [Attempts([1000] * failures) for failures in range(7)]
    assert [attempts.seconds_until_due(now=1000) for attempts in history[:6]] == [
        0,
        10,
        30,
        90,
        270,
        600,
    ]
    assert [attempts.exhausted for attempts in history] == [False] * 6 + [True]
    assert history[2].seconds_until_due(now=1031) == 0


def test_blocks_are_shared_out_among_the_runs_that_may_go_at_once():
    assert split_into_ranges(list("abcd"), set("abcd"), (), slots=2) == [["a", "b"], ["c", "d"]]


@given(st.lists(st.sampled_from(["due", "avoided", "current"]), max_size=300), st.integers(1, 9))
def test_ranges_hold_each_due_block_once_and_span_none_that_is_avoided(states, slots):
    keys = [str(number) for number in range(len(states))]
    due, avoided = ([k for k in keys if states[int(k)] == s] for s in ("due", "avoided"))
    ranges = split_into_ranges(keys, due, avoided, slots)
    assert [key for blocks in ranges for key in blocks] == due
    assert all("avoided" not in states[int(blocks[0]) : int(blocks[-1])] for blocks in ranges)
