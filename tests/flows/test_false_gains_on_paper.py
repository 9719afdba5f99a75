"""Cases that need exact times, so the workload's runs are made up."""

from dataclasses import replace

import pytest

from passgate.analysis.timings.model import Execution
from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import Paper


@pytest.fixture
def paper(tmp_path, monkeypatch):
    plain = paper_compiler._run_workload

    def run_workload(context, build, folder, **options):
        trial, source = plain(context, build, folder, **options), paper_compiler._source(context, build)
        if "IDLE" in source:
            trial.timings.executions.extend([Execution("Slow", "big", 1)] * 8)
        if "HANG" in source:
            return replace(trial, outcome=replace(trial.outcome, ending="timeout", seconds=300))
        return trial

    monkeypatch.setattr(paper_compiler, "_run_workload", run_workload)
    return Paper.new(tmp_path / "repo")


def test_idle_executions_do_not_meet_the_goal(paper):
    paper.begin("goal.time=0.3s").edit(add="IDLE", FindUsers=200000)
    facts = paper.receipts("measure")[0]["facts"]
    assert (facts["verdict"], facts["goal"]["met"]) == ("faster", False)


def test_a_candidate_that_hangs_after_its_compile(paper):
    assert "The workload no longer ends" in paper.begin().edit(add="HANG", FindUsers=1000).out


def test_a_verdict_on_one_input_does_not_stand_for_another(paper):
    paper.begin().edit(FindUsers=900000)
    paper("revert", code=0)
    paper.write("scripts/model.txt", "a larger model")
    paper("run", "--restart", code=4)
    paper.hand_in("understand", dict.fromkeys(paper_compiler.UNDERSTANDING, "It is still slow."))
    paper.analyse("CopyState")
    paper.edit(FindUsers=900000)
    assert [receipt["facts"]["repeats"] for receipt in paper.receipts("measure")] == [0, 0]


def test_try_does_not_ask_for_the_note(paper):
    paper.begin()
    paper.write("src/slow.cpp", paper.read("src/slow.cpp").replace("600000", "1000"))
    paper.write("tests/run.sh", paper.read("tests/run.sh").replace("name=Other", "name=Else"))
    assert "in one pair" in paper("try", code=0).out
    assert "no reason is given" in paper.hand_in("edit", {}).out


def test_a_pass_too_quick_for_another_round_has_a_way_on(paper):
    refusal = paper.begin("goal.time=0.001s").edit(FindUsers=3000, CopyState=3000, EmitOps=3000)
    assert "Too few samples" in refusal.out and "passgate skip iterate" in refusal.out
    paper("skip", "iterate", "--reason", "quick enough", code=0)


@pytest.mark.parametrize(("goal", "code"), [("0.1s", 1), ("100s", 0)])
def test_a_survey_warns_of_a_missed_goal_time(tmp_path, goal, code):
    paper = Paper.new(tmp_path / "repo")
    out = paper("start", "pass-survey", "--set", f"goal.time={goal}", "--strict", code=code).out
    assert ("Slow takes longer than goal.time" in out) == bool(code)
