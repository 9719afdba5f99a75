"""A comma in a number is never read as something else in silence."""

import pytest

from passgate.analysis.compare.tolerance import Tolerance, parse_tolerance
from passgate.analysis.models.bindings import parse_input_shapes
from passgate.engine.definition import Param
from passgate.engine.flow.params import coerce
from passgate.errors import InputError


@pytest.mark.parametrize(
    "text", ["0,05", "0, 05", "1,5e-3", "rel_l2=0,05", "rel_l2=0.01,element=0,5", "element=1,element=2", "0_05"]
)
def test_a_tolerance_with_a_decimal_comma_or_a_repeat_is_refused(text):
    with pytest.raises(InputError, match="not a tolerance"):
        parse_tolerance(text)


def test_a_number_may_be_followed_by_named_limits():
    assert parse_tolerance("0.01, element=0.5") == Tolerance(0.01, 0.5, 0, 0.01)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("int", "0,050"), ("int", "1,5"), ("float", "0,05"), ("duration", "1,5m"), ("ints", "1,500 2,500")]
    + [("ints", text) for text in ("1,500", "[12,500]", "1,500,2,500,7,500")],
)
def test_a_setting_is_refused(kind, text):
    with pytest.raises(ValueError, match="must be"):
        coerce(Param(kind), text)


def test_commas_that_are_clear_still_work():
    assert coerce(Param("int"), "200,000") == 200_000
    assert coerce(Param("ints"), "100,200,400") == coerce(Param("ints"), "[100, 200, 400]") == [100, 200, 400]
    assert coerce(Param("ints"), "10, 100") == [10, 100]
    assert coerce(Param("ints"), "30,100,300") == [30, 100, 300]


def test_a_size_with_a_thousands_separator_is_not_two_sizes():
    with pytest.raises(InputError, match="Write 1024"):
        parse_input_shapes(["x:8,1,024"])
