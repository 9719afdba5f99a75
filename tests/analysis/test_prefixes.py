"""Every reader gives the same result behind a prefix, and with ranks whose lines interleave."""

from itertools import zip_longest

import pytest

from passgate.analysis.failures.digest import digest
from passgate.analysis.failures.signature import failure_of
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.sanitizer.read import read_sanitizer
from passgate.analysis.timings.read import read_timings, recognise
from passgate.analysis.timings.regex import patterns
from passgate.analysis.unittests.results import read_results
from tests.analysis.timings import logs

TIMES = [
    "00:02:13 ",
    "[00:02:13] ",
    "2026-03-03T10:05:11.1234567Z ",
    "[2026-03-03T10:05:11.123Z] ",
    "2026-03-03 10:05:11.123 ",
    "2026-03-03T10:05:11.123456Z 01O ",
    "2026-03-03T10:05:11.123456789+08:00 stderr F ",
    "Mar 03 10:05:11 ",
    "[   12.345678] ",
    "[10:05:11]W:\t [Step 1/2] ",
    "\x1b_bk;t=1772532311000\x07",
]
STREAMS = [
    "{}: ",
    "[{}] ",
    "#1{} 0.345 ",
    "\x1b[36mworker-{}  | \x1b[0m",
    "[1,{}]<stderr>:",
    "[1,{}]<stdout>: ",
    "Tue Mar  3 10:05:11 2026[1,{}]<stderr>:",
    "[rank{}]: ",
    "[default{}]:",
    "[pod/train-{}/main] 2026-03-03T10:05:11.123456789Z ",
    "(Worker pid=7{}) ",
    "Mar  3 10:05:11 node train[7{}]: ",
    "build ({})\tRun tests\t2026-03-03T10:05:11.1234567Z ",
    "2026-03-03T10:05:11.1234567Z #9 12.5 {}: ",
]
RULE = "===" + "-" * 73 + "==="
LLVM = f"""{RULE}
   Pass execution timing report
{RULE}
  Total Execution Time: 0.0300 seconds (0.0300 wall clock)

   ---Wall Time---  --- Name ---
   0.0200 ( 66.7%)  GVNPass
   0.0100 ( 33.3%)  SROAPass
   0.0300 (100.0%)  Total
"""
SPIRV = """                     PASS name    CPU time   WALL time    USR time    SYS time
                  wrap-opkill        0.02        0.02        0.02        0.00
                 merge-return        0.01        0.01        0.01        0.00
"""
PYTHON = """loading
Traceback (most recent call last):
  File "a.py", line 2, in load
    table[key]
KeyError: 'x'

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File "a.py", line 4, in load
    assert key in table
AssertionError
"""
GTEST = """[==========] Running 2 tests from 1 test suite.
[ RUN      ] Fold.Adds
a.cpp:3: Failure
Expected equality of these values:
  sum
    Which is: 3
  4
[  FAILED  ] Fold.Adds (0 ms)
[ RUN      ] Fold.Keeps
a.cpp:5: Skipped

[  SKIPPED ] Fold.Keeps (0 ms)
[==========] 2 tests from 1 test suite ran. (0 ms total)
"""
ASAN = """==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x602000000010 at pc 0x1 bp 0x2 sp 0x3
READ of size 4 at 0x602000000010 thread T0
    #0 0x55d0 in fold a.cpp:3
    #1 0x55e0 in main a.cpp:9

SUMMARY: AddressSanitizer: heap-use-after-free a.cpp:3 in fold
"""


@pytest.fixture(params=[(p, 1) for p in TIMES] + [(p, 2) for p in STREAMS], ids=lambda param: ascii(param[0]))
def saved(request, tmp_path):
    """Saves a text plainly, and behind the prefix. A prefix that names a stream gets two, a line apart."""
    prefix, ranks = request.param

    def save(text):
        lines = text.splitlines(keepends=True)
        copies = [[""] * rank + [prefix.format(rank) + line for line in lines] for rank in range(ranks)]
        (tmp_path / "plain.log").write_text(text)
        (tmp_path / "run.txt").write_text("".join(map("".join, zip_longest(*copies, fillvalue=""))))
        return tmp_path / "plain.log", tmp_path / "run.txt", ranks

    return save


@pytest.mark.parametrize(
    ("reader", "text", "last"),
    [
        ("llvm", LLVM, None),
        ("spirv-opt", SPIRV, "merge-return"),
        ("pypto", "".join(logs.prefixed(logs.messages())), None),
        ("pypto", "".join(logs.prefixed(logs.messages(version="r0.1.1"), version="r0.1.1")), None),
        ("regex", "fold all took 20 ms\ncse took 10 ms\n", "cse"),
    ],
    ids=["llvm", "spirv-opt", "pypto", "old-pypto", "regex"],
)
def test_timings(saved, reader, text, last):
    *paths, ranks = saved(text)
    wanted = patterns(r"^(?P<name>.+) took (?P<time>\d+) ms", "ms")
    plain, prefixed = (read_timings(path, reader, last_pass=last, patterns=wanted) for path in paths)
    assert plain.executions
    assert (prefixed.problems, prefixed.functions) == ([], plain.functions)
    assert sorted((e.name, e.us) for e in prefixed.executions) == sorted(
        [(e.name, e.us) for e in plain.executions] * ranks
    )
    assert reader == "regex" or recognise(paths[1]) == reader


@pytest.mark.parametrize("text", [PYTHON, GTEST, ASAN, "go\nSegmentation fault (core dumped)\n"], ids=range(4))
def test_failures(saved, text):
    plain, prefixed, ranks = saved(text)
    expected = [(e.kind, e.text, e.test, e.site, e.count * ranks) for e in digest(plain).errors]
    assert expected
    assert [(e.kind, e.text, e.test, e.site, e.count) for e in digest(prefixed).errors] == expected
    one, other = (failure_of(log, exit_code=1, signal=None, timed_out=False) for log in (plain, prefixed))
    assert one == other


def test_sanitizers(saved):
    _, log, ranks = saved(ASAN)
    (finding,) = read_sanitizer([log]).findings
    assert (finding.stack, finding.size, finding.count) == (["fold a.cpp:3", "main a.cpp:9"], 4, ranks)


def test_unit_tests(saved):
    _, log, _ = saved(GTEST + "1/3 Test #1: fold .......***Failed    0.01 sec\n")
    results = read_results([log])
    assert results.failed == ("Fold.Adds", "fold")  # nothing ties the gtest lines to that command
    assert "2 of CTest's 3 tests never started" in results.problems[0]
    assert "1 test(s) never started (Fold.Keeps)" in results.problems[-1]


def test_one_rank_that_is_cut(tmp_path):
    lines = logs.prefixed(logs.messages())
    (tmp_path / "out").write_text("".join([*(f"[0] {x}" for x in lines[:4]), *(f"[1] {x}" for x in lines)]))
    assert [problem.kind for problem in read_timings(tmp_path / "out").problems] == ["cut"]


def test_a_logger_that_prefixes_only_the_first_line(tmp_path):
    (tmp_path / "log").write_text("[0] " + PYTHON.removeprefix("loading\n"))
    assert [error.text for error in digest(tmp_path / "log").errors] == ["KeyError: 'x'", "AssertionError"]


def test_a_rank_that_falls_silent_keeps_its_line(tmp_path):
    (tmp_path / "log").write_text("[0] go\n[0] terminate called after throwing an instance of 'X'\n" + "[1] a\n" * 5000)
    assert digest(tmp_path / "log").errors[0].line == 2


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("1: fold 20\n2: cse 10\n", r"(?P<name>[a-z]+) (?P<time>\d+)"),
        ("1: fold 20\n2: cse 10\n", r"^\d+: (?P<name>\w+) (?P<time>\d+)"),
        ("fold | 20 ms | 1 ms\ncse  | 10 ms | 2 ms\n", r"(?P<name>\S+) +\| (?P<time>\d+) ms"),
    ],
)
def test_a_compilers_own_columns_are_no_prefix(tmp_path, text, pattern):
    (tmp_path / "log").write_text(text)
    timings = read_timings(tmp_path / "log", "regex", last_pass="cse", patterns=patterns(pattern, "us"))
    assert [(e.name, e.function, e.us) for e in timings.executions] == [("fold", "module", 20), ("cse", "module", 10)]
    assert timings.complete


@pytest.mark.parametrize(
    "line", ["#1 0x55e0 in main", "   12 | int x;", "    | KeyError: 1", "[ 50%] Building", "12:3: error: x", "[gw0] a"]
)
def test_what_is_no_prefix(line):
    assert Prefixes().split(line) == ("", line)
