from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from passgate.reports.contributions import split
from passgate.reports.figures import change, percent


def test_a_later_change_acts_on_what_the_earlier_left():
    rows = [(row.saved, row.points) for row in split(1e6, 0.25e6, [0.5, 0.5])]
    assert rows == [("500.0 ms", "50.0%"), ("250.0 ms", "25.0%"), ("750.0 ms", "75.0%")]


def test_the_measured_total_is_split_when_the_chain_disagrees():
    assert [row.saved for row in split(1e6, 0.4e6, [0.5, 0.5])] == ["400.0 ms", "200.0 ms", "600.0 ms"]


@given(st.floats(1, 1e10), st.floats(1e-5, 2), st.lists(st.floats(0.001, 0.99), min_size=1, max_size=12))
def test_the_printed_parts_add_up_exactly(before, left, ratios):
    rows = split(before, before * left, ratios)
    for column in ([row.saved for row in rows], [row.points for row in rows]):
        *parts, total = (Decimal(text.rstrip(" ums%").replace(",", "")) for text in column)
        assert sum(parts) == total


def test_a_large_gain_is_not_rounded_to_everything():
    assert (percent(0.9996), change(10_000, 4), change(10, 10)) == ("99.960%", "-99.960%", "+0.0%")
