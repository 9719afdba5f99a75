import shutil
import subprocess

import pytest

from passgate.analysis.profile import callgrind

# The Pass calls a method of its own through a library function, which the driver uses too, and it recurses.
GRAPH = """\
events: Ir
fn=(1) main
0 5
cfn=(2) Fold::Run(Graph&)
calls=2 0
0 700
cfn=(3) qsort
calls=1 0
0 295
fn=(2)
0 100
cfn=(3)
calls=1 0
0 400
cfn=(5) Fold::Run(Graph&)'2
calls=1 0
0 200
fn=(3)
0 395
cfn=(4) Fold::Compare(int, int)
calls=9 0
0 300
totals: 1000
"""
SOURCE = """
volatile long sink;
struct Fold {
    __attribute__((noinline)) void Walk(int more) { for (int n = 0; n < 50000; n++) sink = n; if (more) Run(more - 1); }
    __attribute__((noinline)) void Run(int depth) { [&]() __attribute__((noinline)) { Walk(depth); }(); sink = 0; }
};
int main() { for (int n = 0; n < 900000; n++) sink = n; Fold().Run(DEPTH); }
"""


@pytest.mark.parametrize(
    ("name", "frame", "inside"), [("Fold", None, 700), ("Other", "Fold::Compare", 300), ("Other", None, 0)]
)
def test_each_instruction_of_the_pass_counts_once(tmp_path, name, frame, inside):
    for pid in (1, 2):
        (tmp_path / f"callgrind.{pid}").write_text(GRAPH)
    assert callgrind.count(tmp_path, name, frame) == callgrind.Count(2000, 2 * inside)


@pytest.mark.real
@pytest.mark.skipif(not (shutil.which("valgrind") and shutil.which("c++")), reason="needs valgrind and a C++ compiler")
def test_a_real_pass_that_recurses_through_a_lambda(tmp_path):
    counts = []
    for depth in (0, 3):
        (folder := tmp_path / f"100% {depth}").mkdir()
        build = ["c++", "-O1", f"-DDEPTH={depth}", "-xc++", "-", "-o", folder / "app"]
        subprocess.run(build, input=SOURCE, text=True, check=True)
        subprocess.run([*callgrind.command(folder), "sh", "-c", '"$0"; true', folder / "app"], check=True)
        counts.append(callgrind.count(folder, "Fold"))
    assert counts[1].inside == pytest.approx(4 * counts[0].inside, rel=0.001)
    assert counts[1].process - counts[0].process == pytest.approx(3 * counts[0].inside, rel=0.01)
