import csv

import pytest

from passgate.analysis.tables import write_csv, write_records


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "  =a", "\ta", "\ra"])
def test_text_that_begins_like_a_formula_stays_text(tmp_path, text):
    write_csv(tmp_path / "t.csv", [text, "gain"], [[text, -1.5]])
    with (tmp_path / "t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [[f"'{text}", "gain"], [f"'{text}", "-1.5"]]


def test_records_need_not_have_every_value(tmp_path):
    write_records(tmp_path / "t.csv", [{"a": "x,\udcff", "b": float("nan")}, {"a": None, "c": 3}])
    assert (tmp_path / "t.csv").read_bytes() == b'a,b,c\n"x,?",,\n,,3\n'
