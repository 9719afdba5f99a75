"""A rejected candidate gets no further chance, and a failure of the machine or a flaky test has a way on."""

import pytest

from tests.tasks import paper_compiler
from tests.tasks.paper_compiler import Paper

FLAKY = """
params:
  jobs: {type: int, default: 1}
steps:
  - {id: fix, await: edit, sections: [Excuse]}
  - id: build
    run: echo "$PASSGATE_JOBS"; cut -c1 main.c > "$PASSGATE_OUT/app"
    outputs: [app]
  - id: check
    optional: true
    run: echo "{\\"passed\\":$(cat ../passed)}" > "$PASSGATE_OUT/facts.json"
    on_failure: reopen
    expect: {that: facts.passed or 'Excuse' in steps.fix.sections, message: A test fails., otherwise: reopen}
"""


@pytest.fixture(params=["false", "no JSON"])
def rejected(project, request):
    project.write("main.c", "base\n")
    project.start(FLAKY, code=4)
    project.write("main.c", "candidate\n")
    project.write("../passed", request.param)
    project("submit", "fix", code=0)
    project("run", code=4)
    project.write("../passed", "true")
    return project


def resubmit(project, *options, code):
    project("submit", "fix", code=0)
    return project("run", "--json", *options, code=code)


@pytest.mark.parametrize(
    ("name", "text"), [("main.c", "candidate\n"), ("scratch.json", "x"), ("main.c", "c // same\n")]
)
def test_the_same_bytes_stay_rejected(rejected, name, text):
    rejected.write(name, text)
    assert "that result stands" in resubmit(rejected, code=4).reason["why"]
    rejected("skip", "check", "--reason", "It is in my way.", code=3)


@pytest.mark.parametrize("again", [("run", "--restart"), ("start", "../flow.yaml")])
def test_so_they_do_after_a_restart_and_in_a_new_run(rejected, again):
    rejected("revert", code=0)
    rejected(*again, code=4)
    rejected.write("main.c", "candidate\n")
    resubmit(rejected, code=4)


@pytest.mark.parametrize(("name", "text"), [("main.c", "other\n"), ("check.sh", "true"), ("tests/expected.txt", "1")])
def test_other_bytes_or_another_test_are_judged_afresh(rejected, name, text):
    rejected.write(name, text)
    resubmit(rejected, "--strict", code=0)


def test_so_is_another_setting(rejected):
    resubmit(rejected, "--strict", "--set", "jobs=2", code=0)


@pytest.mark.parametrize("rejected", ["false"], indirect=True)
def test_and_a_candidate_whose_note_was_at_fault(rejected):
    rejected.write("../passed", "false")
    rejected.note("fix", "## Excuse\nThat test is wrong.\n")
    rejected("run", "--strict", code=0)


def test_a_stated_reason_gets_one_attempt_and_a_warning_that_stays(project):
    flow = "steps: [{id: fix, await: edit}, {id: test, run: test -e ../up}, {id: sign, await: note}]"
    project.start(flow, code=4)
    project.write("main.c", "candidate\n")
    resubmit(project, code=1)
    project("run", "--retry", "The card was busy.", code=1)
    project.write("../up", "")
    assert "--retry WHY" in project("run", "--json", code=1).reason["why"]
    project("run", "--retry", "The card was reset.", code=4)
    project.write("NOTES.txt", "x")
    resubmit(project, code=4)
    project.note("sign", "Signed.")
    assert "The card was reset." in project("run", "--strict", "--json", code=1).json["warnings"][0]["message"]


@pytest.mark.parametrize("fault", ["kill -9 $$", "sleep 9", "no-such-tool", "echo No space left on device; exit 1"])
def test_a_failure_of_the_machine_may_be_taken_again(project, fault):
    command = f"test -e ../up || {{ {fault}; }}"
    limit = "300ms" if "sleep" in fault else "1m"
    project.start(f"steps: [{{id: fix, await: edit}}, {{id: test, timeout: {limit}, run: '{command}'}}]", code=4)
    project.write("main.c", "candidate\n")
    resubmit(project, code=1)
    project.write("../up", "")
    project("run", "--set", "source=", code=0)
    assert project.status()["warnings"] == []


def test_a_setting_cannot_leave_out_the_step_that_rejected(project):
    check = "{id: test, run: 'false', on_failure: reopen, when: params.test}"
    project.start(
        f"params: {{test: {{type: bool, default: true}}}}\nsteps: [{{id: fix, await: edit}}, {check}]", code=4
    )
    project.write("main.c", "candidate\n")
    resubmit(project, code=4)
    assert "cannot be left out" in project("run", "--set", "test=false", "--json", code=4).reason["message"]
    project.write("main.c", "another\n")
    resubmit(project, code=0)


def test_a_flow_with_no_edit_warns_of_a_second_try(project):
    project.start("steps: [{id: test, run: test -e ../up}]", code=1)
    project.write("../up", "")
    assert "then passed it unchanged" in project("run", "--strict", code=1).text


def with_tests_that_fail_if(tmp_path, condition):
    paper = Paper.new(tmp_path / "repo")
    paper.write("tests/run.sh", paper.read("tests/run.sh").replace("grep -q WRONG src/slow.cpp", condition))
    return paper.begin()


def test_a_test_that_fails_sometimes_on_the_candidate_alone(tmp_path):
    paper = with_tests_that_fail_if(tmp_path, f"grep -q RACE src/slow.cpp && [ -e {tmp_path}/unlucky ]")
    unlucky = paper.write("../unlucky", "")
    paper.edit(add="RACE", FindUsers=1000)
    unlucky.unlink()
    paper.write("NOTES.txt", "x")
    assert "have failed on this same candidate" in paper.edit().out
    paper("run", "--retry", "Bad luck.", code=2)
    assert "measure" not in paper.taken()


def test_a_test_that_is_seen_to_be_flaky_on_the_baseline(tmp_path):
    paper = with_tests_that_fail_if(tmp_path, f"echo >> {tmp_path}/runs; [ $(( $(wc -l < {tmp_path}/runs) % 3 )) = 2 ]")
    assert "Tests fail" in paper.edit(FindUsers=1000).out
    assert "round 2" in paper.edit().out
    assert paper.receipts("tests")[-1]["facts"]["flaky"] == ["SlowTest.Works"]


def test_a_missed_goal_is_not_measured_again(tmp_path, monkeypatch):
    paper = Paper.new(tmp_path / "repo").begin("goal.gain=60%")
    paper.write("src/slow.cpp", paper.read("src/slow.cpp").replace("600000", "100000"))
    paper("submit", "edit", code=0)
    for step in ("tests", "build-candidate", "same-output", "build-candidate-debug", "corpus", "lines", "measure"):
        paper("run", "--step", step, code=0)
    (paper.evidence("measure") / "pairs.csv").unlink()
    monkeypatch.setattr(paper_compiler, "_jitter", lambda _, source, __: 1 if "600000" in source else 0.5)
    paper("run", code=4)
    paper("skip", "iterate", "--reason", "Enough.", code=0)
    paper("run", code=0)
    first, second = (each["facts"] for each in paper.receipts("measure"))
    assert first["times_us"] == second["times_us"] and "overall" not in paper.taken()
    assert paper.facts["target_met"] is False


def test_nor_does_the_final_measurement_overturn_a_miss(tmp_path, monkeypatch):
    paper = Paper.new(tmp_path / "repo").begin("goal.gain=70%")
    paper.edit(FindUsers=400000)
    paper.analyse("CopyState")
    paper.edit(CopyState=100000)
    monkeypatch.setattr(paper_compiler, "_jitter", lambda _, source, __: 1 if "600000" in source else 0.2)
    paper("skip", "iterate", "--reason", "Enough.", code=0)
    paper("run", code=0)
    assert paper.facts["low"] > 0.7 and paper.facts["target_met"] is False
    assert "missed it before. That stands." in paper.report
