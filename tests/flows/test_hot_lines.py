"""pass-perf's own steps, from the build to the analysis, on a C compiler and a Python one."""

import sys
from pathlib import Path

import pytest
import yaml

from passgate._util.resources import shipped
from passgate.analysis.profile import pyspy
from tests.flows.tiny import analysis

STEPS = ("build-release", "baseline", "build-base", "profile-release", "build-debug", "profile", "analysis")
C = (Path(__file__).parents[1] / "fixtures" / "lines" / "names.c").read_text()
PYTHON = """import copy, sys, time
class Dedup:
    def apply(self):
        while time.process_time() < 0.5:
            copy.deepcopy([[0]] * 500)  # `a` | <b>
start = time.time()
Dedup().apply()
print("=dedup took", round(1e6 * (time.time() - start)), file=sys.stderr)
print("done")
"""


def start(project, build, workload, *, code=4, **profile):
    flow = yaml.safe_load(shipped("flows", "pass-perf.yaml").read_text(encoding="utf-8"))
    flow["steps"] = [step for step in flow["steps"] if step["id"] in STEPS]
    for step in (step for step in flow["steps"] if "needs" in step):
        step["needs"] = [need for need in step["needs"] if need in STEPS]
    settings = {
        "pass": "dedup",
        "build": {"command": build},
        "tests": {"command": "true"},
        "workload": {"command": workload},
        "output": {"unchecked": "Only the profile matters."},
        "timings": {"reader": "regex", "pattern": r"=(?P<name>\w+) took (?P<time>\d+)", "unit": "us", "runs": 1},
        "profile": {"frequency": 499, "min_samples": 10, **profile},
    }
    project.write("passgate.yaml", yaml.safe_dump(settings))
    project.commit()
    return project.start(yaml.safe_dump(flow), code=code)


def form(project):
    return Path(project.root, project("next", "--json").json["form"]).read_text()


def test_a_stripped_release_gets_its_lines_from_debug(project, toolchain):
    project.write("src/names.c", C)
    flags = '$([ "$PASSGATE_BUILD_TYPE" = Release ] && echo -O2 -s || echo -g)'
    start(project, f'cc {flags} src/names.c -o "$PASSGATE_INSTALL_DIR/cc"', ["{{ install_dir }}/cc"])
    assert project.receipts("profile-release")[0]["facts"]["stripped"]
    assert project.receipts("profile")[0]["facts"]["lines"][0]["line"] == 9
    assert "| `src/names.c:9` |" in form(project) and r"name) == 0 \|\| !*name) return 1;` |" in form(project)
    assert "| `src/names.c:18` |" in form(project).partition("under these calls")[2]
    project.note("analysis", analysis("The time is at names.c:90."), code=3)
    project.note("analysis", analysis("The time is at src/names.c:9."))


def test_a_python_pass_is_profiled_once_with_py_spy(project):
    if why := pyspy.failure():
        pytest.skip(why)
    project.write("src/cc/main.py", PYTHON)
    start(project, 'cp -R src/cc "$PASSGATE_INSTALL_DIR"', [sys.executable, "{{ install_dir }}/cc/main.py"])
    (release,), (debug,) = project.receipts("profile-release"), project.receipts("profile")
    assert (release["facts"]["profiler"], debug["facts"]["reused"]) == ("py-spy", True)
    text = form(project)
    assert "| `src/cc/main.py:5` |" in text and r"``copy.deepcopy([[0]] * 500) # `a` \| <b>``" in text
    assert "without deepcopy" in text and "Debug" not in text
    project.note("analysis", analysis("Dedup.apply copies."))


@pytest.mark.parametrize("as_list", [False, True])
def test_any_profiler_that_writes_folded_stacks(project, as_list):
    project.write("cc.sh", "echo =dedup took 900000 >&2\necho done\n")
    project.write("spy", 'to=$1; shift; "$@"; echo "main (cc.sh:1);dedup (cc.sh:2) 200" > "$to"\n')
    command = ["sh", "spy", "{{ profile }}", "{{ workload }}"] if as_list else 'sh spy "$PASSGATE_PROFILE" "$@"'
    start(project, 'cp cc.sh "$PASSGATE_INSTALL_DIR"', ["sh", "{{ install_dir }}/cc.sh"], command=command)
    facts = project.receipts("profile-release")[0]["facts"]
    assert (facts["profiler"], facts["lines"][0]["source"]) == ("command", "echo done")


def test_a_profiler_that_writes_nothing_is_named(project):
    project.write("cc.sh", "echo =dedup took 900000 >&2\necho done\n")
    build, workload = 'cp cc.sh "$PASSGATE_INSTALL_DIR"', ["sh", "{{ install_dir }}/cc.sh"]
    assert "wrote no $PASSGATE_PROFILE" in start(project, build, workload, command='"$@"', code=1).text


@pytest.mark.real
def test_a_run_with_a_stripped_release_reaches_its_report(fresh):
    flags = '$([ "$PASSGATE_BUILD_TYPE" = Release ] && echo -O2 -s || echo -g)'
    fresh.write("build.sh", f'c++ {flags} src/*.cpp -o "$PASSGATE_INSTALL_DIR/tiny"\n')
    fresh.replace("passgate.yaml", "gain: 90%", "gain: 30%")
    fresh.commit()
    fresh("start", "pass-perf", "--set", "scale.enabled=false", code=4)
    fresh.open_edit()
    fresh.speed_up()
    fresh.judge(0)
    report = fresh("report", code=0).out
    assert fresh.facts("profile-release")["stripped"]
    assert "Hot lines before this edit, in the Debug build" in report and "`src/passes.cpp:" in report
