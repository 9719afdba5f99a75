"""Each stated limit refuses just past it. The long inputs below a limit would take minutes if time grew faster."""

import os

import pytest

from passgate._util import yamlfile
from passgate.analysis.debugging.hypotheses import read_hypotheses, read_marks
from passgate.analysis.debugging.quotes import read_quotes
from passgate.engine import notes
from passgate.engine.definition import Param
from passgate.engine.flow import expressions
from passgate.engine.flow.loader import load_flow
from passgate.engine.flow.params import coerce
from passgate.errors import InputError
from tests.engine.flows import CAUSE, EDIT


@pytest.mark.parametrize(
    ("make", "most", "message"),
    [
        (lambda size: "#" * size, 1 << 20, "limit of 1 MiB"),
        (lambda size: "a: " + "[" * (size - 1) + "]" * (size - 1), 32, "limit of 32 levels"),
        (lambda size: "a: [" + "1," * (size - 3) + "]", 100_000, "limit of 100,000 values"),
        (lambda size: "\na: " + "x" * size, 128 << 10, "2: a value is longer than the limit of 128 KiB"),
        (lambda size: f"a: &a {'x' * 100_000}\nb: [{'*a,' * (size - 1)}]", 167, "aliases expand"),
    ],
    ids=["bytes", "levels", "values", "one value", "aliases"],
)
def test_yaml(tmp_path, make, most, message):
    file = tmp_path / "a.yaml"
    file.write_text(make(most))
    yamlfile.load(file)
    file.write_text(make(most + 1))
    with pytest.raises(InputError, match=message):
        yamlfile.load(file)


def test_many_parameters(tmp_path):
    file = tmp_path / "a.yaml"
    file.write_text("steps: [{id: a, run: b}]\nparams:\n" + "".join(f"  a.p{n}: 1\n" for n in range(5000)))
    assert len(load_flow(file).params) == 5003


@pytest.mark.parametrize(("kind", "text"), [("duration", "1" * 100_000 + "!"), ("int", "1" * 500)], ids=len)
def test_an_absurd_number_is_a_mistake(kind, text):
    with pytest.raises(ValueError, match="must be a"):
        coerce(Param(kind, max=3), text)


@pytest.mark.parametrize("expression", ["9 ** (9 ** 9)", "'x' * 10 ** 10", "10 ** 10 * [0]"])
def test_an_expression_may_not_explode(expression):
    with pytest.raises(InputError, match="more than the limit"):
        expressions.evaluate(expression, {})


def test_ordinary_arithmetic_is_untouched():
    assert expressions.evaluate("[2 ** 40 * 3, 1.5 ** 2, '-' * 2]", {}) == [3 << 40, 2.25, "--"]


def test_a_note_may_come_down_a_pipe_but_a_dead_one_or_a_device_is_refused(repo, tmp_path):
    repo.start(EDIT, code=4)
    os.mkfifo(tmp_path / "pipe")
    assert "'## Cause' is missing" in repo("submit", "cause", tmp_path / "pipe", code=3).out
    assert "limit of 256 KiB" in repo("submit", "cause", "/dev/zero", code=2).err
    reader, writer = os.pipe()
    os.write(writer, CAUSE.encode())
    os.close(writer)
    repo("submit", "cause", f"/dev/fd/{reader}", code=0)
    os.close(reader)


@pytest.mark.parametrize("unit", ["a", " ", "[", "<!---->", "`", "*", "| ", "1.", "a/", "a.log"])
def test_a_note_of_one_long_line(unit):
    line = unit * (200_000 // len(unit))
    assert notes.parse(f"## Cause\nx{line}x\n").section(["Cause"]).startswith("x")
    assert [each.id for each in read_hypotheses(f"H1 one\nH2 two\n{line}x")] == ["H1", "H2"]
    assert read_marks(f"H1 open {line}x /a/b.log:3")[0].citations[-1] == ("a/b.log", 3)
    assert read_quotes(f"> first\n-{line}x\n {line}x")[0].text == "first"
