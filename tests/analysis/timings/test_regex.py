import pytest

from passgate.analysis.timings.read import read_timings
from passgate.analysis.timings.regex import patterns
from passgate.errors import InputError

PLAIN = r"(?P<name>\w+) took (?P<time>\S+)"
WITH_UNIT = PLAIN + r" (?P<unit>\S+)$"
NAMED = r"(?P<function>\w+): " + PLAIN
SIZE = r"size (?P<ops>\S+)"


@pytest.fixture
def read(tmp_path):
    def run(text, pattern=PLAIN, unit="ms", ops=None, **ending):
        (tmp_path / "log").write_bytes(text.encode())
        wanted = patterns(pattern, unit, ops)
        return read_timings(tmp_path, "regex", patterns=wanted, **({"clean_exit": True} | ending))

    return run


@pytest.mark.parametrize(
    ("time", "us", "step"),
    [
        ("1.15 s", 1_150_000, 10_000),
        ("12 MS", 12_000, 1000),
        ("7 \u00b5s", 7, 1),
        ("2600 ns", 3, 1),
        ("1.5e-03 seconds", 1500, 100),
        ("0.00 s", 0, 10_000),
        (".5 min", 30_000_000, 6_000_000),
    ],
)
def test_units_and_resolution(read, time, us, step):
    timings = read(f"\ufeffFold took {time}\r\n\r\n", WITH_UNIT + "\n", None)
    assert (timings.total_us("Fold"), timings.resolution_us, timings.complete) == (us, step, True)


def test_colours_and_no_break_spaces_change_nothing(read):
    assert read("\x1b[1;32mFold\x1b[0m\xa0took 2\n").total_us("Fold") == 2000


def test_dropped_zeros_do_not_coarsen_the_resolution(read):
    assert read("A took 2\nA took 2.25\n").resolution_us == 10


@pytest.mark.parametrize(
    ("text", "pattern", "ops", "functions", "placed"),
    [
        ("size 1,200\nA took 1\nsize 7\nA took 1\n", PLAIN, SIZE, {"module": 1200, "module #2": 7}, None),
        ("A took 1\nsize 5\nA took 1\nsize 7\n", PLAIN, SIZE, {"module": 5, "module #2": 7}, None),
        ("A took 1\nsize 5\nB took 1\n", PLAIN, SIZE, {"module": 5}, ["module"] * 2),
        ("size 9\nsize 5\nf: A took 1\nsize 7\ng: A took 1\n", NAMED, SIZE, {"f": 5, "g": 7}, None),
        ("g size 7\nf size 5\nf: A took 1\ng: A took 1\n", NAMED, r"(?P<function>\w) " + SIZE, {"g": 7, "f": 5}, "fg"),
        ("f: A took 1 size 9\nf: B took 1 size 4\n", f"{NAMED} {SIZE}", None, {"f": 9}, "ff"),
        ("A took 1 size 9\nB took 1 size 4\n", f"{PLAIN} {SIZE}", None, {"module": 9}, ["module"] * 2),
    ],
)
def test_op_counts_find_their_function(read, text, pattern, ops, functions, placed):
    timings = read(text, pattern, ops=ops)
    assert timings.functions == functions
    assert [execution.function for execution in timings.executions] == list(placed or functions)


def test_an_ops_pattern_that_never_matches_is_mentioned(read):
    assert "no op count" in read("A took 1\n", ops=SIZE).caveats[0]


@pytest.mark.parametrize(
    ("text", "last_pass", "kinds"),
    [
        ("f: A took 1\nf: B took 1\n", None, ["unproven"]),
        ("f: A took 1\nf: B took 1\n", "B", []),
        ("f: A took 1\ng: A took 1\ng: B took 1\n", "B", ["cut"]),
        ("f: A took 1\nf: B took 1", "B", ["cut"]),
        ("nothing\n", "B", ["empty"]),
    ],
)
def test_the_end_of_the_log(read, text, last_pass, kinds):
    assert [problem.kind for problem in read(text, NAMED, clean_exit=False, last_pass=last_pass).problems] == kinds


@pytest.mark.parametrize("line", ["1,500 ms", "nan ms", "-1 ms", "1e99 s", "3 ticks", "3 ms size 1.5"])
def test_a_value_that_cannot_be_read_stops_with_its_line(read, line):
    with pytest.raises(InputError, match=r"log:2: '.*' is not "):
        read(f"A took 1 ms\nA took {line}\n", PLAIN + r" (?P<unit>\S+)", ops=SIZE)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((None,), "needs timings.pattern"),
        (("(?<name>.)", "ms"), "not a regular expression"),
        (("(?P<name>.)", "ms"), "Add (?P<time>...)"),
        ((PLAIN + "(?P<units>.)",), "Did you mean 'unit'?"),
        ((PLAIN,), "no unit"),
        ((PLAIN, "ticks"), "is 'ticks'"),
        ((PLAIN, "ms", r"\d+"), "Add (?P<ops>...)"),
        ((PLAIN, "ms", "(?P<function>.)" + SIZE), "and timings.pattern does not"),
    ],
)
def test_mistakes_in_the_settings(settings, message):
    with pytest.raises(InputError) as raised:
        patterns(*settings)
    assert message in str(raised.value)
