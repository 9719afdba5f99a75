"""A wrong setting gets a message before the edit locks it, and an odd machine is no obstacle."""

import os
import platform

import pytest

from tests.support.project import Project

SETTINGS = """
pass: Slow
build: {command: 'cp /bin/echo "$PASSGATE_INSTALL_DIR/mycc"'}
tests: {command: "true"}
workload:
  command: ["{{ install_dir }}/mycc", "Slow 5 ms"]
timings: {reader: regex, pattern: '(?P<name>\\w+) (?P<time>\\d+) (?P<unit>ms)', runs: 1}
goal: {gain: 99.5%}
"""
FLOW = """
name: first-steps
uses: [workload, optimising]
steps:
  - {id: environment, task: environment}
  - {id: build, task: build, with: {type: Release}}
  - id: baseline
    task: time_passes
    with: {build: build}
    expect: [{that: not facts.problems, message: "{{ facts.problems | join(' ') }}"}]
"""


@pytest.fixture
def start(project):
    project.write("passgate.yaml", SETTINGS)
    project.commit()
    return lambda *settings, code: project.start(FLOW, *(f"--set={each}" for each in settings), code=code).text


@pytest.mark.parametrize(
    ("setting", "code", "cause"),
    [
        ("build.product=.", 1, "wrote no ."),
        ("build.product=out**.whl", 1, "wrote no out**.whl"),
        ("build.binaries=mycc.so", 1, "build.binaries matches none of what was installed: mycc"),
        ("workload.args=--ops {{ size * 2 }}", 2, "Write {{size}} with no spaces"),
        ("workload.args=--fast", 2, "workload.args is set, but not used"),
        ("output.command=mycc {{ output }}", 2, "output.command is a shell line"),
        ('output.command="$PASSGATE_INSTALL_DIR/mycc" -n', 3, "output.command wrote nothing"),
        ('output.command=echo x > "$PASSGATE_OUTPUT/x"', 1, "output.command loaded no program or library"),
    ],
)
def test_a_wrong_setting(start, setting, code, cause):
    assert cause in start(setting, code=code)


def test_a_product_outside_the_repository(start, tmp_path):
    install = 'build.install=cp "$PASSGATE_PRODUCT" "$PASSGATE_INSTALL_DIR/mycc"'
    start(f"build.command=cp /bin/echo {tmp_path}/a.bin", f"build.product={tmp_path}/*.bin", install, code=0)


def test_no_os_release(start, project, monkeypatch):
    def absent():
        raise FileNotFoundError

    monkeypatch.setattr(platform, "freedesktop_os_release", absent)
    start(code=0)
    assert project.receipts("environment")[0]["facts"]["system"] == "Linux"
    assert "a gain of 99.5%" in project.receipts("baseline")[0]["message"]


def test_a_lock_that_cannot_be_made(start, monkeypatch, tmp_path):
    monkeypatch.setenv("PASSGATE_MEASUREMENT_LOCK", str(tmp_path / "absent" / "lock"))
    assert "Name another file in PASSGATE_MEASUREMENT_LOCK" in start(code=1)


@pytest.mark.parametrize("mode", [0o644, 0o444])
def test_a_file_that_serves_as_the_lock_keeps_its_text(start, monkeypatch, tmp_path, mode):
    lock = tmp_path / "notes"
    lock.write_text("mine")
    lock.chmod(mode)
    monkeypatch.setenv("PASSGATE_MEASUREMENT_LOCK", os.fspath(lock))
    start(code=0)
    assert lock.read_text() == "mine"


def test_tests_that_are_elsewhere(start, project):
    assert "tests.files matches no file" in project("doctor", "pass-perf").text
    project.write("tests/a.cpp", "")
    assert "tests.files" not in project("doctor", "pass-perf").text


@pytest.mark.parametrize("log", ["", "Pass [Slow] is skipped."])
def test_a_survey_of_a_log_with_no_timing(tmp_path, log):
    folder = Project(tmp_path / "survey", git=False)
    assert "timing" in folder("start", "pass-survey", f"--set=workload.command=echo '{log}'", code=3).out
