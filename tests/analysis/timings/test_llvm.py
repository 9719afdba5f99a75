import re
import shutil
import subprocess

import pytest

from passgate.analysis.timings.read import read_timings, recognise

RULE = f"==={'-' * 73}===\n"
TIMES = ("   ---User Time---", "   --System Time--", "   --User+System--")
MODULE = """
define i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}
define i32 @twice(i32 %x) {
  %y = call i32 @triple(i32 %x)
  %z = call i32 @triple(i32 %y)
  ret i32 %z
}
"""


def table(rows, title="... Pass execution timing report ...", times=TIMES, counts=(), other="   7.7777 ( 11.1%)"):
    def line(name, wall):
        return f"{other * len(times)}  {wall:7.4f} ( 50.0%)  {'   123456  ' * len(counts)}{name}\n"

    heading = "".join([*times, "   ---Wall Time---", *(f"  ---{count}---" for count in counts), "  --- Name ---\n"])
    body = "".join(line(*row) for row in [*rows, ("Total", sum(wall for _, wall in rows))])
    return f"{RULE}{title:^79}\n{RULE}  Total Execution Time: 1.0000 seconds (1.0000 wall clock)\n\n{heading}{body}\n"


ROWS = [("GVNPass", 101.5), ("SROAPass", 0.0029)]
REPORT = table(ROWS)


@pytest.fixture
def read(tmp_path):
    def run(text, **ending):
        (tmp_path / "log").write_bytes(text.encode())
        return read_timings(tmp_path / "log", "llvm", **ending)

    return run


def times(timings):
    return [(execution.name, execution.us) for execution in timings.executions]


@pytest.mark.parametrize(
    "text",
    [
        REPORT,
        table(ROWS, times=TIMES[::2]),
        table(ROWS, times=()),
        table(ROWS, counts=["Instr"]),
        table(ROWS, counts=["Mem", "Instr"]),
        table(ROWS, other="        -----     "),
        table(ROWS, "Pass execution timing report") + table([("AAManager", 1)], "Analysis execution timing report"),
        table([("DAG Combining 1", 2)], "Instruction Selection") + REPORT + table([("Parse IR", 3)], "LLVM IR Parsing"),
        f"{RULE}... Statistics Collected ...\n{RULE}\n3 gvn - Number of loads deleted\n{REPORT}",
        "\ufeff$ opt\r\n" + REPORT.replace("\n", "\r\n\r\n"),
    ],
)
def test_only_the_passes_wall_times_count_whatever_else_is_printed(read, text):
    timings = read(text)
    assert times(timings) == [("GVNPass", 101_500_000), ("SROAPass", 2900)]
    assert (timings.problems, timings.resolution_us) == ([], 100)


def test_the_new_managers_analyses_and_wrappers_are_not_added_to_its_passes(read):
    nested = ["ModuleInlinerWrapperPass", "DevirtSCCRepeatedPass", "LoopAnalysis #2", "BasicAA", "AAManager"]
    kept = ["InlinerPass", "RequireAnalysisPass<llvm::GlobalsAA, llvm::Module>", "InjectTLIMappings"]
    assert read(table([(name, 1) for name in nested + kept])).names == kept


def test_the_legacy_managers_instances_are_executions_of_one_pass(read):
    timings = read(table([("Simplify the CFG #2", 2), ("ReachingDefAnalysis", 1), ("Simplify the CFG", 1)]))
    assert times(timings) == [("Simplify the CFG", 2e6), ("ReachingDefAnalysis", 1e6), ("Simplify the CFG", 1e6)]


def test_a_table_cut_anywhere_is_never_complete(read):
    for end in range(0, REPORT.rindex("Total") + len("Total"), 3):
        assert not read(REPORT[:end], clean_exit=True).complete, end


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (REPORT[: REPORT.index("GVNPass")] + "\n" + REPORT, "cut"),
        (re.sub(".*SROAPass\n", "", REPORT), "lost"),
        (REPORT[REPORT.index("--- Name") :] + REPORT, "lost"),
        ("llc: error: out of registers\n" + REPORT, "failed"),
        (table([("Parse IR", 3)], "LLVM IR Parsing"), "empty"),
    ],
)
def test_damage_is_named(read, text, kind):
    assert [problem.kind for problem in read(text).problems] == [kind]


@pytest.fixture
def llvm(tmp_path):
    def run(program, *flags):
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
        report = tmp_path / "time.txt"
        argv = [program, *flags, "-time-passes", f"-info-output-file={report}", "-o", str(tmp_path / "out")]
        done = subprocess.run(argv, input=MODULE, capture_output=True, text=True)
        if "Unknown command line argument" in done.stderr:
            pytest.skip(f"this {program} does not take {flags}")
        assert recognise(report) == "llvm"
        timings = read_timings(report, "llvm")
        assert timings.problems == []
        return timings

    return run


@pytest.mark.parametrize(
    ("argv", "present", "absent"),
    [
        (["opt", "-O2"], "InstCombinePass", {"ModuleInlinerWrapperPass", "DominatorTreeAnalysis", "AAManager"}),
        (["opt", "-O2", "-track-memory"], "InstCombinePass", {"DevirtSCCRepeatedPass"}),
        (["opt", "-O2", "-enable-new-pm=0"], "Combine redundant instructions", {"Combine redundant instructions #2"}),
        (["llc"], "Greedy Register Allocator", {"DAG Combining 1", "Instruction Selection"}),
    ],
)
def test_the_real_programs(llvm, argv, present, absent):
    names = set(llvm(*argv).names)
    assert present in names
    assert not names & {*absent, "Total", "Parse IR"}


def test_real_runs_are_counted_one_by_one_and_appended_reports_are_modules(llvm):
    flags = ("opt", "-passes=instcombine,instcombine", "-time-passes-per-run")
    llvm(*flags)
    runs = [execution.function for execution in llvm(*flags).executions if execution.name == "InstCombinePass"]
    assert runs == ["module"] * 4 + ["module #2"] * 4
