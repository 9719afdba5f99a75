"""What a refused submission leaves behind."""

import pytest

from tests.engine.flows import CAUSE, EDIT

FILES = "steps: [{id: cause, await: note}, {id: capture, await: files}, {id: fix, await: edit}]"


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
