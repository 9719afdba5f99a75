"""The readers that need no log, in flows."""

import shutil
import subprocess
import sys

import pytest

from tests.flows.tiny import UNDERSTAND, analysis
from tests.support.project import Project

FOLD = """
#include <stdio.h>
#include <stdlib.h>
#define KEPT __attribute__((noinline))
static volatile long sink;
static inline void spin(long times) { for (long n = 0; n < times; n++) sink++; }
KEPT void fold(long work) { spin(work); }
int main(int count, char **words) {
    for (int n = 0; n < 8; n++) fold(atol(words[1]));
    puts("folded");
}
"""
PERF = """
pass: fold
build: {command: 'cc -g $([ $PASSGATE_BUILD_TYPE = Debug ] || echo -O2) mycc.c -o "$PASSGATE_INSTALL_DIR/mycc"'}
tests: {command: 'printf "1..1\\nok 1 - folds\\n"', filter: "*"}
workload: {command: ["{{ install_dir }}/mycc", "20000000"]}
timings: {reader: function}
"""


@pytest.fixture
def folder(tmp_path):
    folder = Project(tmp_path / "my survey", git=False)
    folder.write("mycc.py", "import time\ndef fold():\n    time.sleep(0.02)\nfold(), fold(), time.sleep(0.05)\n")
    folder.write("passgate.yaml", f"workload: {{command: [{sys.executable}, mycc.py]}}\ntimings: {{runs: 1}}")
    folder.write("flow.yaml", "uses: [workload]\nsteps: [{id: timings, task: time_passes}]")
    return folder


def facts_of(folder, *settings):
    folder("start", "flow.yaml", *(word for each in settings for word in ("--set", each)), code=0)
    return folder.receipts("timings")[0]["facts"]


def test_a_function_is_one_execution_under_the_passes_name(folder):
    facts = facts_of(folder, "timings.reader=function", "pass=const-fold", "timings.function=fold")
    (sample,) = facts["samples"]
    assert (facts["pass"], sample["count"], sample["calls"]) == ("const-fold", 1, 2)
    assert 40_000 <= sample["pass_us"] <= sample["wall_us"] - 50_000
    assert sample["pass_cpu_us"] <= sample["pass_us"] - 35_000


def test_the_whole_process_needs_no_name(folder):
    facts = facts_of(folder, "timings.reader=process")
    (sample,) = facts["samples"]
    assert (facts["pass"], sample["pass_us"], sample["pass_cpu_us"]) == ("process", sample["wall_us"], sample["cpu_us"])


@pytest.mark.parametrize("reader", ["function", "process"])
def test_a_run_that_is_cut_has_no_time(folder, reader):
    folder.write("mycc.py", "import time\ndef fold():\n    pass\nfold(), time.sleep(60)\n")
    facts = facts_of(folder, f"timings.reader={reader}", "pass=fold", "workload.timeout=0.3s")
    assert "Raise the limit" in facts["problems"][0]


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_an_installed_compiler_is_searched_by_what_it_loads(folder, tmp_path):
    subprocess.run(["cc", folder.write("mycc.c", FOLD), "-o", tmp_path / "mycc"], check=True)
    folder.write("passgate.yaml", f"workload: {{command: '{tmp_path}/mycc 1000; true'}}\ntimings: {{reader: function}}")
    assert [sample["calls"] for sample in facts_of(folder, "pass=fold")["samples"]] == [8, 8, 8]
    assert "Near names: fold." in facts_of(folder, "pass=FoldPass")["problems"][0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["timings.reader=function"], "--set timings.function=NAME"),
        (["timings.reader=function", "pass=const-fold"], "'const-fold' is no name of a function"),
        (["timings.function=fold"], "timings.function is set, but not used"),
        (["timings.reader=proces"], "Did you mean 'process'?"),
    ],
)
def test_a_mistake_is_found_before_the_run(folder, settings, message):
    assert message in folder("start", "flow.yaml", *(w for each in settings for w in ("--set", each)), code=2).err


@pytest.mark.real
def test_pass_perf_rejects_edits_that_only_leave_the_function_and_accepts_fewer_calls(tmp_path, toolchain):
    project = Project(tmp_path / "my repo")
    project.write("mycc.c", FOLD)
    project.write("passgate.yaml", PERF)
    project.commit()
    project("start", "pass-perf", code=4)
    assert project.receipts("profile-release")[-1]["facts"]["logged_seconds"] > 0
    project.note("understand", UNDERSTAND)
    project.note("analysis", analysis("`fold` spins."))

    def judged(source, code):
        project.write("mycc.c", source)
        project("submit", "edit", code=0)
        return project("run", code=code).text

    assert "it was renamed, removed or inlined" in judged(FOLD.replace("fold(", "fold2("), 4)
    inlined = FOLD.replace("n++) fold(", "n++) n ? spin(atol(words[1])) : fold(")
    assert "outside the timed" in judged(inlined, 4)
    judged(FOLD.replace("n < 8", "n < 1"), 0)
    measured = project.receipts("measure")[-1]["facts"]
    assert measured["verdict"] == "faster" and not measured["hollow"]
