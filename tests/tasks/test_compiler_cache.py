"""Builds go through the real ccache."""

import os
import shutil

import pytest

from tests.support.project import Project

pytestmark = pytest.mark.skipif(not shutil.which("ccache"), reason="ccache is not installed")

FLOW = "uses: [workload, optimising]\nsteps: [{id: build, task: build, with: {type: Debug}}]"
PLAIN = 'cd "$PASSGATE_BUILD_DIR"; cc -g -c "$OLDPWD/a.c" -o a.o'
CMAKE = 'cmake -S . -B "$PASSGATE_BUILD_DIR" -DCMAKE_BUILD_TYPE=Debug; cmake --build "$PASSGATE_BUILD_DIR"'
INSTALL = 'touch "$PASSGATE_INSTALL_DIR/a"'


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("CCACHE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))


def checkout(folder, command, source="int a(void) { return 1; }\n", more=""):
    project = Project(folder)
    project.write("a.c", source)
    settings = f"pass: P\nworkload: {{command: 'true'}}\ntests: {{command: 'true'}}\nbuild:\n  install: '{INSTALL}'\n"
    project.write("passgate.yaml", f"{settings}  command: '{command}'\n{more}")
    project.commit()
    return project


@pytest.mark.parametrize(
    ("command", "own"),
    [(PLAIN, ""), (CMAKE, ""), (CMAKE, "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ccache)")],
    ids=["plain", "cmake", "cmake that calls ccache"],
)
def test_a_debug_build_hits_in_another_copy_of_the_source(tmp_path, command, own):
    for name in ("one", "deeper/two"):
        project = checkout(tmp_path / name, command)
        if command == CMAKE:
            head = "cmake_minimum_required(VERSION 3.17)\nset(CMAKE_C_COMPILER_FORCED ON)\nproject(a C)"
            project.write("CMakeLists.txt", f"{head}\n{own}\nadd_library(a OBJECT a.c)\n")
        assert f"ccache had {int(name != 'one')} of 1 objects" in project.start(FLOW, code=0).err


@pytest.mark.parametrize(("value", "hits"), [("__FILE__", 1), (r"\"$d/bin/python\"", 0)])
def test_headers_in_a_new_build_environment_still_hit(tmp_path, value, hits):
    command = f'd=$(mktemp -d {tmp_path}/build-env-XXXXXX); echo "char *h = {value};" >$d/h.h; {PLAIN} -I$d'
    project = checkout(tmp_path / "repo", command, "#include <h.h>\n")
    assert "Last time" not in project.start(FLOW, code=0).err
    project.write("README", "Another source.")
    said = project.start(FLOW, code=0).err
    assert f"ccache had {hits} of 1" in said and "Last time, this took" in said


def test_the_users_choices_stay(tmp_path, monkeypatch):
    project = checkout(tmp_path / "repo", ": cmake; env >../seen; ccache -k hash_dir >>../seen")
    project.write("../ccache/ccache.conf", "hash_dir = true\n")
    monkeypatch.setenv("CCACHE_BASEDIR", "/mine")
    monkeypatch.setenv("CMAKE_CXX_COMPILER_LAUNCHER", "distcc")
    project.start(FLOW, code=0)
    assert {"CCACHE_BASEDIR=/mine", "CMAKE_CXX_COMPILER_LAUNCHER=distcc", "true"} <= {*project.read("../seen").split()}


def test_switching_it_on_keeps_the_build_and_its_folder(tmp_path, monkeypatch):
    project = checkout(tmp_path / "repo", PLAIN)
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    assert "ccache had" not in project.start(FLOW, code=0).err
    kept = project.write(".passgate/work/debug/kept", "")
    monkeypatch.delenv("CCACHE_DISABLE")
    assert "that build is taken" in project.start(FLOW, code=0).err
    project.write("a.c", "int b;\n")
    assert "ccache had 0 of 1" in project.start(FLOW, code=0).err
    assert kept.exists()


def test_doctor_says_what_its_absence_costs(tmp_path, monkeypatch):
    project = checkout(tmp_path / "repo", "touch ../a.whl", more="  product: ../*.whl\n")
    project.start(FLOW, code=0)
    assert project("doctor", "../flow.yaml", "--json").json["verdict"] == "pass"
    monkeypatch.setenv("CCACHE_DISABLE", "1")
    report = project("doctor", "../flow.yaml", "--json", code=0).json
    (warning,) = (each["message"] for each in report["findings"] if each["level"] == "warning")
    assert "every build compiles every file" in warning and " s for Debug" in warning
