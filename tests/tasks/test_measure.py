"""Stopping early, and instructions, on the paper compiler."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from passgate.tasks._perf import instructions

from passgate.analysis.profile.callgrind import Count
from passgate.analysis.profile.model import Profile
from passgate.task import Context
from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import Paper


@pytest.fixture
def paper(tmp_path):
    paper = Paper.new(tmp_path / "repo", commit=False)
    paper.write("passgate.yaml", paper.read("passgate.yaml").replace("pairs: 4, count: false", "count: true"))
    paper.commit()
    return paper


def have(monkeypatch, *, valgrind=False, counters=False):
    which = instructions.shutil.which
    monkeypatch.setattr("shutil.which", lambda name, **more: valgrind if name == "valgrind" else which(name, **more))
    monkeypatch.setattr(instructions, "_has_counters", lambda: counters)


@pytest.fixture
def counted(monkeypatch):
    def count(self, side, size):
        source = paper_compiler._source(self._context, self._context.args[side])
        inside = 1000 * sum(paper_compiler._costs(source).values())
        return Count(2 * 10**9 if "MOVED" in source else 10**9 + inside, inside)

    have(monkeypatch, valgrind=True)
    monkeypatch.setattr(instructions.Counting, "_count", count)


def test_a_clear_gain_ends_early_and_needs_no_valgrind(paper, monkeypatch):
    have(monkeypatch)
    plain = paper_compiler._run_workload

    def waiting(*args, **options):
        trial = plain(*args, **options)
        return replace(trial, outcome=replace(trial.outcome, cpu_seconds=trial.outcome.seconds / 5))

    monkeypatch.setattr(paper_compiler, "_run_workload", waiting)
    assert paper.begin("goal.gain=30%").edit(FindUsers=0, CopyState=100000).code == 0
    facts = paper.receipts("measure")[0]["facts"]
    assert (facts["pairs"], facts["confidence"], facts["risk"]) == (3, 0.998, 0.01)
    assert "valgrind is not installed" in facts["result"] and "valgrind is not installed" in paper.report
    assert "Wall time far exceeds CPU time, which is only 20% of it" in paper.report


def test_instructions_are_shown_beside_the_time(paper, monkeypatch):
    have(monkeypatch, counters=True)
    costs = iter((900, 300))

    def recording(_):
        counts = {("main", "Slow::RunOnFunction"): next(costs), ("main", "Parse"): 50}
        return Profile(dict.fromkeys(counts, 1), counter_stacks={"instructions": counts})

    monkeypatch.setattr(instructions, "read_profile", recording)
    monkeypatch.setattr(instructions.perf, "record_command", lambda *_, **__: [])
    paper.begin("goal.gain=30%", "measure.count_budget=1m").edit(FindUsers=0, CopyState=100000)
    sentence = "Instructions inside the Pass: 900 to 300, 66.7% fewer (hardware counters)."
    assert sentence in paper.receipts("measure")[0]["facts"]["result"] and sentence in paper.report
    assert "less time" in paper.facts["lead"]["title"]


@pytest.mark.parametrize(("power", "size"), [(1, 10), (2, 100), (3, 177)])
def test_instructions_are_counted_near_the_largest_size_that_fits(monkeypatch, power, size):
    counting = object.__new__(instructions.Counting)
    counting._context = SimpleNamespace(params={"budget": 202})  # 1.01 s a plain run
    counting._setting, counting._tool, counting._reference = "budget", "callgrind", {"average": {"cpu_us": 100e6}}
    monkeypatch.setattr(instructions, "working_size", lambda _: 1000)
    monkeypatch.setattr(counting, "_seconds_at", lambda size: 100 * (size / 1000) ** power)
    assert counting._size(1) == size


def test_by_instructions_the_report_claims_less_work(paper, counted):
    assert paper.begin("measure.metric=instructions", "goal.gain=1.5%").edit(FindUsers=580000).code == 0
    assert paper.facts["target_met"] and paper.facts["instructions"]["gain"] == pytest.approx(0.02)
    assert paper.facts["lead"]["title"] == "`Slow` does less work: 2.0% fewer instructions"
    assert "The instructions fell by **2.0%**. That is less work" in paper.report
    assert "times as fast" not in paper.report + paper("report", "--comment", code=0).out


def test_by_instructions_moved_work_and_more_time_are_rejected(paper, counted, monkeypatch):
    paper.begin("measure.metric=instructions")
    assert "other code 20,000,000 more" in paper.edit(add="MOVED", FindUsers=580000).out
    paper("revert", code=0)
    monkeypatch.setattr(
        instructions.Counting, "_count", lambda _, side, size: Count(*[9 if side == "baseline" else 5] * 2)
    )
    assert "The candidate is slower" in paper.edit(FindUsers=2000000).out


def test_a_stored_plan_with_no_looks_resumes_to_its_fixed_number(paper, monkeypatch):
    have(monkeypatch)
    recorded = Context.checkpoints

    def with_old_plan(context, key, **more):
        is_pairs = context.step_run.step.id == "measure" and "/" not in key
        return [{"pairs": 5, "seed": "a"}] * is_pairs + recorded(context, key, **more)

    monkeypatch.setattr(Context, "checkpoints", with_old_plan)
    paper.begin("goal.gain=30%").edit(FindUsers=0, CopyState=100000)
    assert (paper.facts["pairs"], paper.receipts("measure")[0]["facts"]["confidence"]) == (5, 0.99)


def test_the_metric_needs_a_way_to_count(paper, monkeypatch):
    have(monkeypatch)
    assert (
        "Or set measure.metric to time" in paper("start", "pass-perf", "--set=measure.metric=instructions", code=2).err
    )
