import re
from dataclasses import replace
from datetime import datetime
from unittest import mock

import pytest

from passgate.analysis.stats.extrapolation import expected_at, size_for
from passgate.analysis.timings.model import Problem
from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import Paper

# Linear, and within its target at every size of the growth steps. At 200,000 ops it takes 6 s of 20; with CLIFF, 60.
SOURCE = "const int COST_FindUsers = 60000;\n"


def sized(tmp_path, add=""):
    paper = Paper.new(tmp_path / "repo")
    paper.write("src/slow.cpp", SOURCE + add)
    paper.write("passgate.yaml", paper_compiler.SIZED + "scale: {runs: 2}")
    return paper


def facts(paper, step):
    return paper.receipts(step)[-1]["facts"]


def warnings(paper):
    return " ".join(warning["message"] for warning in paper.status()["warnings"])


@pytest.mark.parametrize(
    "ops", [lambda n: n, lambda n: 9 * (n // 9) + 3, lambda n: 3 * n + 500, lambda n: n * n // 20_000 + 1]
)
def test_the_size_gives_the_ops_and_few_more(ops):
    size = size_for({n: ops(n) for n in (1000, 3000, 10_000, 30_000)}, 200_000)
    assert 200_000 <= ops(size) < 201_000


def test_sizes_and_costs_beyond_the_points():
    assert size_for({300: 300, 700: 696, 1500: 1497}, 9000) >= 9000
    assert size_for({10: 50, 30: 100, 100: 100}, 200) is None
    sizes = (1000, 3000, 10_000, 30_000)
    assert expected_at({n: [1e8 + 2e4 * n] * 2 for n in sizes}, 200_000) == pytest.approx(4.1e9, rel=0.01)
    assert expected_at({n: [1e8 + n * n] * 2 for n in sizes}, 200_000) == pytest.approx(4.01e10, rel=0.01)


def test_the_real_run_decides_over_the_small_size_and_the_projection(tmp_path):
    paper = sized(tmp_path, "int CLIFF;\n").begin()
    first = facts(paper, "target-baseline")
    assert facts(paper, "baseline")["goal"]["met"]
    assert facts(paper, "growth-baseline")["passes"][0]["projected_us"][0] < 20e6
    assert first["met"] is False and 200_000 <= first["reached"] < 204_000
    assert "already" not in warnings(paper)

    assert paper.edit(FindUsers=30000).code == 4
    assert facts(paper, "iterate")["again"]
    stopped = paper.clone(tmp_path / "stopped")
    stopped("skip", "iterate", "--reason", "enough", code=0)
    stopped("run", code=0)
    assert "**Target missed at the target size**" in stopped.report
    assert (stopped.facts["target_met"], stopped.facts["target_basis"]) == (False, "real run")
    assert "misses the target of 20" in stopped.facts["scale_objection"]

    paper.analyse("FindUsers` and `malloc")
    assert paper.edit(FindUsers=10000).code == 0
    assert "goal is met in round 2. In a real run at 20" in paper.receipts("iterate")[-1]["message"]
    assert re.search(r"(?s)\*\*Target met at the target size.*The baseline took (5|6)\d", paper.report)
    assert paper.facts["target_met"] and facts(paper, "target")["compared"]


def test_a_candidate_is_held_to_the_baseline_there(tmp_path):
    paper = sized(tmp_path).begin("language=zh")
    assert "实测（202,905 个算子）：Slow 耗时 5.97 s，达到目标（20.3 s）。" in warnings(paper)
    for word, refusal in (("CRASH", "crashed with SIGSEGV"), ("GARBLE", "候选版本与基线不一致，输入：负载")):
        assert refusal in paper.edit(add=f"int {word};\n", FindUsers=30000).text
        assert facts(paper, "target")["wrong"]
        paper("revert", code=0)
    assert paper.edit(FindUsers=30000).code == 0
    assert "**已达标（目标规模实测）**" in paper.report
    assert "crashed with SIGSEGV" in paper.report

    (paper.root / "src/slow.cpp").write_text(SOURCE)
    paper("start", "pass-perf", "--set", "scale.budget=1s", code=4)
    assert facts(paper, "target-baseline")["reused"]


def test_without_a_real_run_the_verdict_is_for_the_size_measured(tmp_path):
    paper = sized(tmp_path)
    with mock.patch("passgate.tasks._perf.free_memory.available_bytes", lambda: 1e6):
        paper.begin()
    assert facts(paper, "target-baseline")["obstacle"] == "memory"
    paper("run", "--set", "scale.budget=2s", code=4)
    assert "already at the size measured. The verdict holds only" in warnings(paper)
    assert paper.edit(FindUsers=30000).code == 0
    assert "holds only for the size measured" in paper.receipts("iterate")[-1]["message"]
    assert "**Target met, only for the size measured**" in paper.report
    assert "no real run at 200,000 ops: it would take longer" in paper.report
    assert (paper.facts["target_met"], paper.facts["target_basis"]) == (True, "measured size only")


@pytest.mark.parametrize(("inside", "met"), [("Slow", False), ("Other", None)])
def test_a_baseline_that_runs_out_of_time(tmp_path, inside, met):
    real = paper_compiler._run_workload

    def cut(*args, limit=None, **options):
        trial = real(*args, **options)
        if not limit:
            return trial
        timings = replace(
            trial.timings, executions=[], problems=[Problem("cut", "Cut.")], unfinished={inside: datetime.now()}
        )
        return replace(trial, timings=timings, outcome=replace(trial.outcome, ending="timeout", limit=limit))

    paper = sized(tmp_path)
    with mock.patch.object(paper_compiler, "_run_workload", cut):
        paper("start", "pass-perf", code=4)
    found = facts(paper, "target-baseline")
    assert (found["met"], found["run"]["limit"]) == (met, 900)
    assert ("took at least" if inside == "Slow" else "did not end within") in found["result"]
