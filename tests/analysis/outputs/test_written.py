import itertools
import tracemalloc

import pytest

from passgate.analysis.outputs import written as module
from passgate.analysis.outputs.difference import first_difference
from passgate.analysis.outputs.varying import learn
from passgate.analysis.outputs.written import Selection, Varying, Written
from passgate.analysis.timings.read import timing_lines


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def make(files, printed=False, **selection):
        folder = tmp_path / f"run-{10 ** next(numbers)}"
        for name, text in ({"program": files} if isinstance(files, str) else files).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.replace("HERE", str(folder)))
        return Written(folder, Selection(**selection), {str(folder): "run"}, printed)

    return make


@pytest.mark.parametrize("line_end", ["\n", '"'])
def test_a_path_is_left_out_wherever_a_block_ends(write, monkeypatch, line_end):
    monkeypatch.setattr(module, "_BLOCK_BYTES", 256)
    text = "".join(f"{'x' * (number % 50)} HERE/file{line_end}" for number in range(200))
    assert first_difference(write(text), write(text), Varying()) is None


def test_the_targets_patterns_hold_in_names_and_contents(write):
    def run(stamp, last):
        files = {f"out_{stamp}/a": f"in out_{stamp}", f"out_{stamp + 1}/a": last, "run/pid": str(stamp)}
        return write(files, patterns=[r"out_\d+"], ignore=["/run/"])

    assert first_difference(run(10, "x"), run(20, "x"), Varying()) is None
    assert (
        first_difference(run(10, "x"), run(20, "y"), Varying())
        == "Line 1 of */a #2 is 'y', where the baseline has 'x'."
    )


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ("; made at {} by mycc\nconst {}\n", ["10:00:01", "10:00:02", "11:59:59"]),
        ('{{"pid": {}, "const": {}}}', ["7", "4711", "32000"]),
        ("pid {:>6} const {}\n", ["7", "4711", "32000"]),
        ("node 0x{} const {}\n", ["7f01", "7fab", "55aa"]),
        ("{}\nconst {}\n", ["7", "8", "9"]),
        ("host is {}\nconst {}\n", ["a", "b (c)", "d e f"]),
    ],
)
def test_only_what_varies_on_the_baseline_is_left_out(write, form, values):
    first, second, third = (write(form.format(value, 5050)) for value in values)
    varying = learn(first, second, Varying())
    assert varying.notes and not varying.files
    assert first_difference(first, third, varying) is None
    assert "const" in first_difference(first, write(form.format(values[2], 0)), varying)


def test_a_bare_number_that_varies_hides_no_other(write):
    varying = learn(first := write("17\n5050\n"), write("18\n5050\n"), Varying())
    assert varying.notes == ["line 1 of program"]
    assert first_difference(first, write("19\n0\n"), varying).startswith("Line 2")


def test_lines_in_any_order_are_still_compared(write):
    varying = learn(first := write("a\nb\nc\n"), write("c\na\nb\n"), Varying())
    assert first_difference(first, write("b\nc\na\n"), varying) is None
    assert first_difference(first, write("b\nc\nc\n"), varying) == "program has other lines."


def test_a_process_id_in_a_name(write):
    varying = learn(first := write({"out.17.s": "a"}), write({"out.4711.s": "a"}), Varying())
    assert first_difference(first, write({"out.9.s": "a"}), varying) is None
    assert first_difference(first, write({"out.9.s": "b"}), varying)


def test_a_file_that_cannot_be_reconciled_is_left_out_and_listed(write):
    varying = learn(first := write({"a": "1", "b": "\0x"}), write({"a": "1", "b": "\0y"}), Varying())
    assert (varying.notes, list(first.digests(varying))) == (["all of b"], ["a"])


@pytest.mark.parametrize(
    ("reader", "line"),
    [
        ("regex", "Fold took 12.5 ms"),
        ("pypto", "[INFO ] PYPTO(1):2026-01-01 00:00:00.000 [a.cpp:1][PASS]:Apply pass <Fold> on function: f."),
        ("llvm", "   0.0010 ( 50.0%)   0.0010 ( 50.0%)  InstCombinePass"),
        ("spirv-opt", "        redundancy-elimination        0.50        0.51        0.50        0.00"),
    ],
)
def test_timing_lines_are_no_output(write, reader, line):
    lines = timing_lines(reader, r"(?P<name>\S+) took (?P<time>\S+) ms")
    assert write(f"{line}\n\n", True, timing_lines=lines).digests(Varying()) == {}
    with_result = write(f"{line}\nconst 1 in 3 ms\n", True, timing_lines=lines)
    assert first_difference(with_result, write("const 1 in 40 ms\n", True, timing_lines=lines), Varying()) is None


def test_a_large_file_is_streamed(write, monkeypatch):
    monkeypatch.setattr(module, "_BLOCK_BYTES", 1 << 14)
    sides = [write(("x" * 99 + "\n") * 40_000 + last) for last in "ab"]
    tracemalloc.start()
    found = first_difference(*sides, Varying())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.startswith("Line 40,001 of program") and peak < 1 << 20
