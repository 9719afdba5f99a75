"""`unit_tests` around an edit, in projects that have no gtest."""

import sys

import pytest

from tests.support.project import Project

FLOW = """
uses: [workload, optimising]
steps:
  - {id: before, task: unit_tests}
  - {id: edit, await: edit}
  - {id: after, task: unit_tests, with: {baseline: before}}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project = Project(tmp_path / "project")
    project.write(".gitignore", "__pycache__\n.pytest_cache\n")
    return project


def start(project, tests, code=4):
    project.write("passgate.yaml", f"pass: fold\nbuild.command: 'true'\nworkload.command: 'true'\ntests: {tests}\n")
    project.commit()
    project.start(FLOW, code=code)
    return project.receipts("before")[0]["facts"]


def after_edit(project):
    project("submit", "edit", code=0)
    project("run")
    return project.receipts("after")[0]["facts"]


def test_pytest_runs_the_files_of_the_pass_and_names_what_changed(project):
    project.write("tests/test_fold.py", "def test_a(): pass\ndef test_b(): pass\ndef test_c(): pass\n")
    project.write("tests/test_other.py", "def test_d(): assert 0\n")
    before = start(project, f"{{runner: pytest, command: '{sys.executable} -m pytest -q $PASSGATE_FILTER'}}")
    assert (before["filter"], before["ran"], before["problems"]) == ("tests/test_fold.py", 3, [])
    project.write("tests/test_fold.py", "import pytest\ndef test_a(): assert 0\ndef test_b(): pytest.skip()\n")
    after = after_edit(project)
    assert after["new_failures"] == ["tests/test_fold.py::test_a"]
    assert after["missing"] == ["tests/test_fold.py::test_b", "tests/test_fold.py::test_c"]


def test_tests_that_give_only_an_exit_code(project):
    project.write("Makefile", "check:\n\tgrep 4 answer\n")
    project.write("answer", "4")
    before = start(project, "{exit_code: true, command: make check}")
    assert (before["passed"], before["by_exit_code"], before["problems"]) == (1, True, [])
    project.write("answer", "5")
    assert after_edit(project)["new_failures"] == ["tests.command"]


def test_an_exit_code_from_doing_nothing_is_no_pass(project):
    project.write("Makefile", "check:\n")
    assert "ran no program" in start(project, "{exit_code: true, command: make check}")["problems"][0]


def test_an_exit_code_does_not_hide_that_a_runner_ran_no_test(project):
    assert start(project, "{exit_code: true, command: echo 1..0}")["ran"] == 0
