import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.analysis.profile import gperftools, perf
from passgate.analysis.profile.read import read_profile
from tests.support.project import is_alive

SCRIPTS = Path(__file__).parents[2] / "scripts"
LIMITED, GENERATE, COMPARE = "run_with_timeout.sh", "generate_flamegraph.sh", "compare_flamegraphs.sh"


@pytest.fixture
def installed(tmp_path):
    """A bin folder as pip leaves it."""
    folder = tmp_path / "a bin"
    folder.mkdir()
    for name in (LIMITED, GENERATE, COMPARE):
        shutil.copy(SCRIPTS / name, folder)
    (folder / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "python3").chmod(0o755)
    return folder


@pytest.fixture
def helper(installed, tmp_path):
    def helper(name, *words, code, **env):
        command = [installed / name, *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True, timeout=100)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return helper


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("exit 3", 3, "exited with code 3"),
        ("kill -KILL $$", 137, "killed by SIGKILL, which passgate did not send"),
        ("exit 143", 143, "killed by SIGTERM"),
        ("ulimit -c 0; kill -SEGV $$", 139, "crashed"),
    ],
)
def test_no_failure_or_kill_passes_for_success(helper, script, code, said):
    assert said in helper(LIMITED, 600, "sh", "-c", script, code=code)


@pytest.mark.parametrize("reply", [0, 1])
def test_a_timeout_is_told_whatever_the_command_makes_of_it(helper, reply):
    script = f"trap 'exit {reply}' INT; sleep 600"
    said = helper(LIMITED, 0.3, "sh", "-c", script, code=0)
    assert "reached its time limit of 0.3 s" in said
    assert "It timed out" in said


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        ([LIMITED, 5], 2, "usage:"),
        ([LIMITED, "soon", "true"], 2, "number of seconds"),
        ([LIMITED, "nan", "true"], 2, "number of seconds"),
        ([LIMITED, 5, "no-such-program"], 127, "cannot run"),
        ([GENERATE, 5, "out"], 2, "usage:"),
        ([COMPARE, "absent", "absent"], 2, "absent: No such file"),
    ],
)
def test_bad_arguments(helper, words, code, said):
    assert said in helper(*words, code=code)


def test_output_streams_and_nothing_is_left_holding_the_pipe(installed, tmp_path):
    script = 'sleep 600 & echo $! "$1"; until [ -e go ]; do sleep 0.02; done; echo last'
    command = [installed / LIMITED, "60", "sh", "-c", script, "sh", "--json a  b"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        sleeper, word = process.stdout.readline().split(" ", 1)
        (tmp_path / "go").touch()
        assert (word, process.stdout.read(), process.wait()) == ("--json a  b\n", "last\n", 0)
    assert not is_alive(sleeper)


@pytest.mark.parametrize("tool", [pytest.param("perf", marks=pytest.mark.real), "gperftools"])
def test_a_flame_graph_of_a_command_that_outlasts_the_limit(helper, installed, tmp_path, tool):
    if why := gperftools.failure() if tool == "gperftools" else "" if perf.probe().usable else "perf cannot record":
        pytest.skip(why)
    for name in ("git", "perl"):  # neither is needed, so nothing is fetched
        (installed / name).symlink_to("/bin/false")
    spin = "import sys\nprint(sys.argv[1:])\nwhile True: pass"
    env = {"PASSGATE_PROFILE_TOOL": tool, "PATH": f"{installed}:{os.environ['PATH']}"}
    limit = 3 if tool == "perf" else 1
    said = helper(GENERATE, limit, "my graphs", sys.executable, "-uISc", spin, "a  b", code=0, **env)
    assert "['a  b']" in said and f"The profiler is {tool}" in said and "hardware counters" in said
    files = {re.sub(r"\d{8}_\d{6}", "T", path.name): path for path in (tmp_path / "my graphs").iterdir()}
    assert set(files) == {"perf_T.data", "folded_T.txt", "folded_T.txt.json", "flamegraph_T.svg"}
    assert any("_PyEval_EvalFrameDefault" in stack[1:] for stack in read_profile(files["folded_T.txt"]).stacks)


@pytest.mark.parametrize(("program", "code"), [("true", 3), ("false", 1)])
def test_no_samples_make_no_picture(helper, tmp_path, program, code):
    if why := gperftools.failure():
        pytest.skip(why)
    # With no environment the profiler is not loaded, so not even one sample can fall by chance.
    assert "no samples" in helper(
        GENERATE, 60, "out", "env", "-i", program, code=code, PASSGATE_PROFILE_TOOL="gperftools"
    )
    assert [path.suffix for path in (tmp_path / "out").iterdir()] == [".data"]


def test_a_comparison_gives_numbers_and_ignores_the_length_of_the_runs(helper, tmp_path):
    (tmp_path / "before").write_text("main;Same 500\nmain;Less 400\nmain;More 100\n")
    (tmp_path / "after").write_text("main;Same 5000\nmain;Less 1000\nmain;More 4000\n")
    assert re.search(r"40\.0% +10\.0% +-30\.0 +Less", helper(COMPARE, "before", "after", code=0))
    (picture,) = (tmp_path / "flamegraphs").glob("diff_flamegraph_*_*.svg")
    assert "50.0% → 50.0% (+0.0%)" in picture.read_text()
    helper(COMPARE, "after", "before", "flamegraphs", code=0)
    assert len(list(picture.parent.iterdir())) == 2


@pytest.mark.parametrize("order", [("empty", "full"), ("full", "empty")])
def test_an_empty_profile_is_inconclusive(helper, tmp_path, order):
    (tmp_path / "empty").touch()
    (tmp_path / "full").write_text("main;f 50\n")
    assert "empty: The profile has no samples" in helper(COMPARE, *order, code=3)
    assert not (tmp_path / "flamegraphs").exists()
