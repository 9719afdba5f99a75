"""MLIR, GCC, clang and rustc: made reports with known values, and the real programs where they are installed."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from passgate.analysis.timings import clang
from passgate.analysis.timings.model import Ending
from passgate.analysis.timings.ranking import rank
from passgate.analysis.timings.read import read_any, recognise
from passgate.analysis.timings.sample import executions_by_pass, sample_of

MLIR = """\
===-------------------------------------------------------------------------===
                         ... Execution time report ...
===-------------------------------------------------------------------------===
  Total Execution Time: 1.0000 seconds

  ----User Time----  ----Wall Time----  ----Name----
    0.9000 ( 45.0%)    0.5000 ( 50.0%)  Inliner
    0.0100 (  0.5%)    0.0100 (  1.0%)    (A) CallGraph
    0.6000 ( 30.0%)    0.3000 ( 30.0%)    'func.func' Pipeline
    0.4000 ( 20.0%)    0.2000 ( 20.0%)      Fold
    0.1000 (  5.0%)    0.1000 ( 10.0%)      Inliner
    0.6000 ( 30.0%)    0.6000 ( 60.0%)  Fold
   -0.1000 ( -5.0%)   -0.1000 (-10.0%)  Rest
    2.0000 (100.0%)    1.0000 (100.0%)  Total
"""
GCC = """\
Time variable                                   usr           sys          wall           GGC
 phase parsing                      :   0.50 (100%)   0.10 (100%)   1.00 (100%)    40M (100%)
 |name lookup                       :   0.10 ( 20%)   0.00 (  0%)   0.20 ( 20%)  2461k (  4%)
 callgraph ipa passes               :   0.10 ( 20%)   0.00 (  0%)   0.30 ( 30%)     0  (  0%)
 parser (global)                    :   0.40 ( 80%)   0.10 (100%)   0.70 ( 70%)    14M ( 25%)
 `- tree PRE                        :   0.10 ( 20%)   0.00 (  0%)   0.30 ( 30%)  3200  (  0%)
 tree PRE                           :   0.10 ( 20%)   0.00 (  0%)   0.30 ( 30%)  3200  (  0%)
 TOTAL                              :   0.50          0.10          1.00           40M
"""
GCC_15 = """\
Time variable                                  wall           GGC
 tree PRE                           :   0.30 ( 30%)   164M ( 55%)
 TOTAL                              :   1.00          297M
"""
GCC_7 = """\
Execution times (seconds)
 phase setup             :   0.00 ( 0%) usr   0.00 ( 0%) sys   0.01 ( 1%) wall    1077 kB ( 2%) ggc
 tree PRE                :   0.20 (20%) usr   0.00 ( 0%) sys   0.30 (30%) wall     105 kB ( 0%) ggc
 TOTAL                 :   0.90             0.10             1.00              57000 kB
"""
RUSTC = """\
time:   0.400; rss:   42MB ->   53MB (  +11MB)\tlate_resolve_crate
time:   0.700; rss:   42MB ->   30MB (  -12MB)\tresolve_crate
time:   0.200; rss:   84MB ->   85MB (   +1MB)\tlink
time:   1.000; rss:   28MB ->   76MB (  +48MB)\ttotal
"""


def total(name, us, count=1):
    return {"pid": 1, "tid": 2, "ph": "X", "dur": us, "name": f"Total {name}", "args": {"count": count, "avg ms": 0}}


EVENTS = [
    {"pid": 1, "tid": 1, "ph": "X", "dur": 900, "name": "GVNPass"},
    {"pid": 1, "tid": 1, "ph": "X", "dur": 600, "name": "RunPass", "args": {"detail": "Machine CSE"}},
    *(total(name, 1_000_000) for name in ("ExecuteCompiler", "PassManager<Function>")),
    total("GVNPass", 5000, 40),
    total("RunPass", 600),
]
CLANG = json.dumps({"traceEvents": EVENTS}, separators=(",", ":")) + "\n"
MADE = {
    "mlir": ("mlir", MLIR, {"Fold": 800_000, "Inliner": 500_000}),
    "gcc": ("gcc", GCC, {"parser (global)": 700_000, "tree PRE": 300_000}),
    "gcc 15": ("gcc", GCC_15, {"tree PRE": 300_000}),
    "gcc 7": ("gcc", GCC_7, {"tree PRE": 300_000}),
    "rustc": ("rustc", RUSTC, {"resolve_crate": 700_000, "late_resolve_crate": 400_000}),
    "clang": ("clang", CLANG, {"GVNPass": 5000, "Machine CSE": 600}),
}
each_format = pytest.mark.parametrize(("reader", "text", "expected"), MADE.values(), ids=MADE)


@pytest.fixture
def read(tmp_path):
    def of(text, reader=None):
        (tmp_path / "log").write_text(text)
        return read_any([tmp_path / "log"], reader, (), Ending())

    return of


def totals(timings):
    assert timings.complete, timings.problems
    return {row.name: row.total_us for row in rank(timings)}


@each_format
def test_rows_are_read_and_each_moment_counts_once(read, reader, text, expected):
    timings, (name, us) = read(text), next(iter(expected.items()))
    assert (totals(timings), timings.logged_us) == (expected, 1_000_000)
    assert sample_of(timings, name, wall=1, cpu=1, peak_bytes=1).others_us == 1_000_000 - us
    assert totals(read("\ufeff" + text.replace("\n", "\r\n").replace("\t", "    ").rstrip())) == expected


@each_format
def test_two_interleaved_streams(read, reader, text, expected):
    mixed = "".join(f"2026-03-03T10:05:11.123Z {rank}: {line}\n" for line in text.splitlines() for rank in (1, 2))
    assert totals(read(mixed)) == {name: 2 * us for name, us in expected.items()}


@each_format
def test_a_cut_is_noticed(read, reader, text, expected):
    last = len(text.rstrip("}B\n")) - 1
    for end in (*range(0, last, 17), *range(last - 40, last)):
        assert not read(text[:end], reader).complete, text[:end]
    assert not read(text + text[:-20], reader).complete


def test_a_table_of_llvm_beside_mlirs_is_left_alone(read):
    llvm = "  Total Execution Time: 0.1 seconds (0.1 wall clock)\n   0.1000 (100.0%)  GVN\n   0.1000 (100.0%)  Total\n"
    assert totals(read(llvm + MLIR + llvm)) == MADE["mlir"][2]


def test_a_compiler_that_failed_still_reports(read):
    assert [problem.kind for problem in read("a.c:1:1: error: no\n" + GCC).problems] == ["failed"]


def test_short_runs_that_clang_left_out_are_told_of(read, monkeypatch):
    monkeypatch.setattr(clang, "_BLOCK_CHARS", 200)
    assert not read(CLANG).caveats
    pretty = json.dumps({"traceEvents": [*EVENTS[:-1], total("RunPass", 2000, 9)]}, indent=1)
    assert "600 us of 2 ms" in read(pretty).caveats[0]


def test_a_pass_that_became_too_quick_for_the_log_counts_as_one_step(read):
    timings = read(GCC + GCC_15)
    timings.fill_in("parser (global)")
    sample = sample_of(timings, "parser (global)", wall=1, cpu=1, peak_bytes=1)
    assert (sample.count, sample.pass_us, executions_by_pass(timings)) == (2, 710_000, {})


@pytest.mark.parametrize(
    ("text", "reader", "advised"),
    [("hello\n", None, False), ("hello\n", "pypto", True), ("[ERROR] PYPTO(1):2026-01-01 hello\n", None, True)],
)
def test_only_pyptos_users_are_told_of_its_variables(read, text, reader, advised):
    assert ("ASCEND_" in read(text, reader).problems[0].message) is advised


BODY = "".join(f"%v{i + 1} = arith.addi %v{i}, %v0 : i32\n" for i in range(500))
SOURCES = {
    "a.mlir": "".join(f"func.func @{f}(%v0: i32) -> i32 {{\n{BODY}return %v500 : i32\n}}\n" for f in "fg"),
    "a.cpp": "#include <map>\nint f(int n) { std::map<int, int> m; while (n--) m[n] = n; return m.size(); }\n",
    "a.rs": 'fn main() { println!("{:?}", vec![1]); }\n',
}
MLIR_OPT = "mlir-opt a.mlir -o out -inline -cse -mlir-timing"
REAL = [
    ("mlir", MLIR_OPT, "CSE"),
    ("mlir", f"{MLIR_OPT} -mlir-timing-display=list -mlir-disable-threading", "Canonicalizer"),
    ("gcc", "g++ -O2 -c a.cpp -ftime-report -ftime-report-details", "template instantiation"),
    ("clang", "clang++ -O2 -c a.cpp -ftime-trace -ftime-trace-granularity=0", "InstCombinePass"),
    ("rustc", "rustc a.rs -Z time-passes", "type_check_crate"),
    ("rustc", "rustc a.rs -Z time-passes -Z time-passes-format=json", "type_check_crate"),
]


@pytest.mark.real
@pytest.mark.parametrize(("reader", "command", "name"), REAL)
def test_the_real_program(tmp_path, reader, command, name):
    if not shutil.which(program := command.split()[0]):
        pytest.skip(f"{program} is not on PATH")
    for file, text in SOURCES.items():
        (tmp_path / file).write_text(text)
    subprocess.run(f"{command} 2> log", shell=True, cwd=tmp_path, env=os.environ | {"RUSTC_BOOTSTRAP": "1"}, check=True)
    log = Path(tmp_path, "a.json" if reader == "clang" else "log")
    timings = read_any([log], None, (), Ending())
    found = totals(timings)
    assert (recognise(log), timings.caveats) == (reader, [])
    assert 0 < found[name] <= max(found.values()) < timings.logged_us
    if reader == "gcc":
        assert sum(found.values()) == pytest.approx(timings.logged_us, rel=0.1)
    log.write_bytes(log.read_bytes()[: log.stat().st_size * 2 // 3])
    assert "cut" in [problem.kind for problem in read_any([log], None, (), Ending()).problems]
