"""A workload that would run the same code on both sides is refused at the baseline."""

import sys

import yaml

FLOW = """
uses: [workload, optimising]
steps:
  - {id: build, task: build, with: {type: Release}}
  - id: baseline
    task: time_passes
    with: {build: build}
    expect: {that: not facts.problems, message: "{{ facts.problems | join(' ') }}"}
"""


def start(project, command, code, **env):
    project.write("pkg/__init__.py", "")
    project.write("pkg/__main__.py", "import pkg.fold")
    project.write("pkg/fold.py", "print('Fold took 5 ms')")
    project.write("bench/run.py", "import pkg.fold")
    settings = {
        "pass": "Fold",
        "build": {"command": 'cp -r pkg bench "$PASSGATE_INSTALL_DIR"'},
        "tests": {"command": "true"},
        "workload": {"command": command, "script": "bench/run.py", "env": {"PYTHONPATH": "{{ install_dir }}", **env}},
        "timings": {"reader": "regex", "pattern": r"(?P<name>\S+) took (?P<time>\S+) ms", "unit": "ms", "runs": 1},
    }
    project.write("passgate.yaml", yaml.safe_dump(settings))
    return project.start(FLOW, code=code).text


def test_python_takes_the_package_from_the_current_folder(project):
    assert "read pkg/__init__.py from the working tree" in start(project, [sys.executable, "-m", "pkg"], 3)


def test_the_way_on_works(project):
    start(project, [sys.executable, "-m", "pkg"], 0, PYTHONSAFEPATH="1")


def test_a_script_of_the_repository_may_import_the_build(project):
    start(project, [sys.executable, "{{ script }}"], 0)


def test_an_installed_script_that_imports_the_working_tree(project):
    assert "from the working tree" in start(
        project, [sys.executable, "{{ install_dir }}/bench/run.py"], 3, PYTHONPATH="."
    )


def test_a_workload_that_uses_nothing_of_the_build(project):
    assert "opened no file of this build" in start(project, "echo Fold took 5 ms", 3)
