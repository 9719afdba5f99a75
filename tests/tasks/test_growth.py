import re
from dataclasses import replace
from unittest import mock
from xml.etree import ElementTree

import pytest

from passgate.analysis.timings.model import Execution, Problem
from passgate.errors import ToolError
from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import Paper

# At 1,500 ops the large function takes 45 ms of its 150. At 200,000 the square makes that 137 s, of 20.
SOURCE = "const int COST_FindUsers = 50000;\nconst int COST_Square = 10000;\n"


@pytest.fixture
def paper(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    paper.write("src/slow.cpp", SOURCE)
    paper.write("passgate.yaml", paper_compiler.SIZED + "scale: {sizes: [1000, 3000, 10000, 30000]}")
    return paper


def survey(paper, *settings, code=0):
    return paper("start", "pass-survey", *(f"--set={setting}" for setting in settings), "--json", code=code)


def growth(paper, step="growth"):
    return paper.receipts(step)[-1]["facts"]


def warnings(paper):
    return [warning["message"] for warning in paper.status()["warnings"]]


def test_a_survey_warns_of_a_miss_and_the_gate_refuses_it(paper):
    assert survey(paper, "scale.gate=true", code=3).reason["step"] == "scale-gate"
    slow, quick = growth(paper)["passes"]
    assert (slow["verdict"], slow["near_sizes"], quick["verdict"]) == ("miss", [15_000, 45_000], "meets")
    assert 100e6 < slow["projected_us"][1] < 138e6 and slow["projected_us"][2] is None
    assert "In `Slow`, `Slow::Square` grows with exponent 2.0. It is 86% of the Pass at 45,000 ops" in paper.report
    assert re.search(r"\| `Slow` \| `Slow::Square` \| [\d.]+ \(.*\) \| n\^2 \| 86% \| 96% \|", paper.report)
    assert "Slow::FindUsers" not in (paper.report_file.parent / "growth-code.csv").read_text()
    assert "**Warning: `Slow` is projected to miss** the target of 20 s at 200,000 ops" in paper.report
    text = list(ElementTree.parse(paper.report_file.parent / "growth.svg").getroot().itertext())
    assert {"Target 20 s", "Quick$x$<b>", "200,000"} <= {each.strip() for each in text}

    paper("run", code=3)
    paper("verify", code=3)
    paper("run", "--set", "scale.gate=false", code=0)
    assert len(paper.receipts("growth")) == 1
    assert warnings(paper)[0].startswith("Projected to miss the target of 20 s at 200,000 ops: Slow, at least 1")


def test_without_a_profiler_the_times_alone_are_used(paper):
    real = paper_compiler._record

    def refused(context, request, *args):
        if request.size:
            raise ToolError("No profiler works here.")
        return real(context, request, *args)

    with mock.patch.object(paper_compiler, "_record", refused):
        survey(paper)
    assert (growth(paper)["verdict"], growth(paper)["passes"][0]["growing"]) == ("miss", [])
    assert "Growth by function is missing. At size 30000: No profiler works here." in paper.report


@pytest.mark.parametrize(("more", "verdict", "further"), [(4, "meets", 3), (0, "may miss", 0)])
def test_further_runs_settle_a_doubt_that_noise_has_raised(paper, more, verdict, further):
    paper.write("src/slow.cpp", "const int COST_FindUsers = 40000;\n")
    slowdowns = iter([2, 3.5, 2.5])

    def busy_at_first(context, source, size):
        return next(slowdowns, 1) if size == 30000 else 1

    with mock.patch.object(paper_compiler, "_jitter", busy_at_first):
        survey(paper, f"scale.more_runs={more}", "scale.profile=false")
    assert (growth(paper)["verdict"], growth(paper)["further_runs"]) == (verdict, further)
    assert "No upper bound is known where the runs disagree widely: `Slow`." in paper.report


def test_a_cut_log_is_no_point_and_the_runs_before_it_are_kept(paper):
    real, sizes = paper_compiler._run_workload, []

    def cut_once(*args, size=None, **options):
        trial = real(*args, size=size, **options)
        sizes.extend([size] if size else [])
        if size and len(sizes) == 6:
            return replace(trial, timings=replace(trial.timings, problems=[Problem("cut", "It is cut.")]))
        if size and len(sizes) <= 4:
            trial.timings.executions.append(Execution("Stalled", "big", 10**6))
        return trial

    with mock.patch.object(paper_compiler, "_run_workload", cut_once):
        assert survey(paper, "scale.sizes=[]", code=3).reason["message"] == f"At size {sizes[5]}: It is cut."
        assert "5 of 12 runs are on the record" in paper("run", code=0).text
    assert "The machine was noisy: runs of one size" in paper.report
    del sizes[5]
    assert [sorted(sizes[start : start + 4]) for start in (0, 4, 8)] == [[33, 100, 333, 1000]] * 3
    assert len(sizes) == 12
    assert sizes != [33, 100, 333, 1000] * 3


@pytest.mark.parametrize(
    ("source", "settings", "expected"),
    [
        ("int LOPSIDED;", ["goal.time=20s", "scale.target=100000"], ("size", "miss")),
        ("", ["goal.gain=50%", "language=zh"], ("ops", None)),
    ],
)
def test_other_goals_and_op_counts_that_do_not_grow(paper, source, settings, expected):
    paper.write("src/slow.cpp", SOURCE + source)
    survey(paper, *settings)
    facts = growth(paper)
    assert (facts["unit"], facts["verdict"]) == expected
    assert 1.4 < facts["passes"][0]["exponent"][0] < 1.6
    assert bool(facts["no_verdict"]) == ("`goal.time`" in paper.report.split("growth.svg")[1]) == (not expected[1])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (["scale.sizes=1000,1000,3000"], "3 to 20 different sizes"),
        (["scale.gate=true", "scale.enabled=false"], "growth is not measured"),
        (["scale.gate=true", "goal.gain=50%"], "goal.gain gives none"),
    ],
)
def test_settings_that_cannot_work_are_refused_at_once(paper, settings, words):
    assert words in survey(paper, *settings, code=2).text


def test_the_gate_keeps_the_loop_going_until_the_square_is_gone(paper):
    paper.begin("scale.gate=true")
    assert "At size 3,000 the candidate logged 3,750 ops" in paper.edit(add="int SKIMP;\n", FindUsers=20000).text
    paper("revert", code=0)
    assert paper.edit(FindUsers=20000).code == 4
    assert (growth(paper, "measure")["goal"]["met"], growth(paper, "iterate")["again"]) == (True, True)

    stopped = paper.clone(paper.root.parent / "stopped")
    stopped("skip", "iterate", "--reason", "enough", code=0)
    assert "misses the target of 20 s" in stopped("run", code=3).text
    stopped("verify", code=3)
    stopped("run", "--set", "scale.gate=false", code=0)
    assert any("In a real run" in warning for warning in warnings(stopped))

    paper.analyse("Square")
    assert paper.edit(Square=0).code == 0
    paper("verify", code=0)
    assert warnings(paper) == []
    verdicts = re.findall(r"(?m)^\| (Baseline|Round \d) \|.*\| \**(miss|meets)\** \|$", paper.report)
    assert verdicts == [("Baseline", "miss"), ("Round 1", "miss"), ("Round 2", "meets")]
    assert "`growth` stopped it: At size 3,000" in paper.report
    assert re.search(r"(?s)Baseline<.*Round 2<", (paper.report_file.parent / "growth.svg").read_text())
    assert "Real run<" in (paper.report_file.parent / "growth.svg").read_text()
    assert "| Baseline | `Slow::Square` |" in paper.report
