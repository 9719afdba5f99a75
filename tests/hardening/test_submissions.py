"""What a refused submission leaves behind, and what a repeated one."""

import pytest

from tests.engine.flows import CAUSE, EDIT
from tests.tasks.paper_compiler import Paper

FILES = "steps: [{id: cause, await: note}, {id: capture, await: files}, {id: fix, await: edit}]"
FLAKY = """
params:
  jobs: {type: int, default: 1}
steps:
  - {id: fix, await: edit, sections: [Excuse]}
  - id: build
    run: echo "$PASSGATE_JOBS"
  - id: check
    run: echo "{\\"passed\\":$(cat ../passed)}" > "$PASSGATE_OUT/facts.json"
    on_failure: reopen
    expect: {that: facts.passed or 'Excuse' in steps.fix.sections, message: A test fails., otherwise: reopen}
"""


def adopted(project):
    return [entry["path"] for entry in project("log", "--json").json["entries"] if entry["kind"] == "own"]


@pytest.mark.parametrize(("flow", "step"), [(EDIT, "cause"), (EDIT, "sign"), (FILES, "capture")])
def test_a_path_that_is_refused_stays_in_the_source(project, flow, step):
    project.write("main.txt", "base\n")
    project.start(flow, code=4)
    project("submit", step, project.write("design.md", "# Part of the change\n"), code=3)
    assert adopted(project) == []
    assert project("run", "--json", code=3).reason["files"] == ["design.md"]


def test_it_leaves_the_source_once_it_is_accepted(project):
    project.start(FILES, code=4)
    project("submit", "cause", project.write("cause.md", CAUSE), code=0)
    project("submit", "capture", project.write("dump/1.bin", "x").parent, code=0)
    assert adopted(project) == ["cause.md", "dump"]
    assert "Nothing has changed" in project("submit", "fix", code=3).out


def test_a_file_of_the_candidate_cannot_be_imported_out_of_it(project):
    project.start("steps: [{id: fix, await: edit}, {id: capture, await: files}]", code=4)
    project.write("new.c", "int x;")
    project("submit", "fix", code=0)
    project("submit", "capture", "new.c", code=0)
    assert adopted(project) == []


@pytest.fixture(params=["false", "no JSON"])
def rejected(project, request):
    project.start(FLAKY, code=4)
    project.write("main.txt", "a candidate\n")
    project.write("../passed", request.param)
    for _ in range(2):
        project("submit", "fix", code=0)
        project("run", code=4)
    project.write("../passed", "true")
    return project


def test_a_candidate_that_passes_unchanged_gets_a_warning(rejected):
    rejected("submit", "fix", code=0)
    (warning,) = rejected("run", "--strict", "--json", code=1).json["warnings"]
    assert warning["message"].startswith("It rejected round 1's candidate 2 times, then passed it unchanged: ")
    rejected("verify", code=0)


def test_a_retry_with_another_setting_gets_none(rejected):
    rejected("submit", "fix", code=0)
    rejected("run", "--strict", "--set", "jobs=2", code=0)


def test_nor_does_another_candidate(rejected):
    rejected.write("main.txt", "another\n")
    rejected("submit", "fix", code=0)
    rejected("run", "--strict", code=0)


@pytest.mark.parametrize("rejected", ["false"], indirect=True)
def test_nor_one_whose_note_was_at_fault(rejected):
    rejected.write("../passed", "false")
    rejected.note("fix", "## Excuse\nThat test is wrong.\n")
    rejected("run", "--strict", code=0)


def test_the_warning_on_flaky_unit_tests_outlasts_its_round(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    paper.write("tests/run.sh", paper.read("tests/run.sh").replace("grep -q WRONG src/slow.cpp", "[ -e ../unlucky ]"))
    paper.begin()
    unlucky = paper.write("../unlucky", "")
    paper.edit(FindUsers=200000)
    unlucky.unlink()
    paper.edit()
    assert [each["facts"]["again"] for each in paper.receipts("iterate")] == [True]
    (warning,) = paper.status()["warnings"]
    assert warning["step"] == "tests" and "SlowTest.Works" in warning["message"]
