"""What became of attempts and edits, in a flow that passgate knows nothing about."""

import pytest

from passgate.engine.gates import outcomes
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run

FLOW = """
name: counting
params:
  least: {type: int, default: 5}
steps:
  - id: change
    await: edit
  - id: count
    run: printf '{"n":%s}' "$(expr "$(cat n)" + 0)" > "$PASSGATE_OUT/facts.json"; grep -q '[0-9]' n
    on_failure: reopen
    expect:
      - {that: facts.n < 100, message: A large one., otherwise: warn}
      - {that: facts.n >= params.least, message: "Only {{ facts.n }}.", otherwise: reopen}
  - id: approve
    await: note
"""


@pytest.fixture
def submit(project):
    project.write("n", "0")
    project.commit()
    project.start(FLOW, code=4)

    def submit(text, run=True):
        project.write("n", text)
        project("submit", "change", code=0)
        if run:
            project("run")

    return submit


def looked_at(project, function):
    status = RunStatus(Run.find(Workspace.around(project.root)))
    return function(status.run, status.step_runs)


def test_each_edit_has_its_fate_and_the_flows_own_words_for_it(project, submit):
    submit("1")
    project("revert", code=0)
    submit("x")
    submit("7", run=False)
    submit("200")

    found = looked_at(project, outcomes.candidates)
    assert [each.fate for each in found] == ["rejected", "rejected", "withdrawn", "kept"]
    assert (found[0].objection.step.id, found[0].objection.why, len(found[0].refs)) == ("count", "Only 1.", 1)
    assert found[1].objection.why.startswith("The command") and "\n" not in found[1].objection.why

    counts = [each for each in looked_at(project, outcomes.attempts) if each.step.id == "count"]
    assert [(each.fate, each.rejects) for each in counts] == [("rejected", True), ("failed", True), ("done", False)]
    assert [check.result for check in counts[-1].checks] == ["warning", "met"]


def test_an_attempt_is_judged_by_the_settings_of_its_own_time(project, submit):
    submit("3")
    submit("8")
    project("run", "--restart", "--set", "least=2")

    assert [each.fate for each in looked_at(project, outcomes.candidates)] == ["rejected", "restarted"]
