import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.analysis.profile import lines, pyspy
from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.folded import write_folded
from passgate.analysis.profile.hotspots import charged
from passgate.analysis.profile.lines import hot_lines, located
from passgate.analysis.profile.names import class_and_method, short_name
from passgate.analysis.profile.origin import origin
from passgate.analysis.profile.profilers import choose
from passgate.analysis.profile.read import read_profile
from passgate.analysis.profile.sources import Snapshot, Sources
from passgate.errors import ToolError
from tests.support.project import Project

FIXTURES = Path(__file__).parents[2] / "fixtures" / "lines"
STACKS = """\
<module> (cc/main.py:3);Driver.run (cc/driver.py:9);FoldPass.apply (cc/fold.py:2);uses (cc/ir.py:2) 40
<module> (cc/main.py:3);Driver.run (cc/driver.py:9);FoldPass.apply (cc/fold.py:2);uses (cc/ir.py:3) 10
 5
<module> (cc/main.py:3);FoldPass.apply (cc/fold.py:3);deepcopy (/usr/lib/python3.11/copy.py:1) 20
<module> (cc/main.py:3);FoldPass.apply (cc/fold.py:3);uses (/env/lib/python3.11/site-packages/dep/ir.py:2) 10
<module> (cc/main.py:3);FoldPass.tidy (cc/fold.py:5);uses (cc/other.py:1) 20
<module> (cc/main.py:3);FoldPass.__init__ (cc/fold.py:9) 7
<module> (cc/main.py:2);parse (cc/parser.py:12);uses (cc/ir.py:2) 60
"""


@pytest.fixture
def folder(tmp_path):
    folder = Project(tmp_path / "work", git=False)
    folder.write("cc/ir.py", "def uses(op):\r\n\treturn [u for u in ALL if u is op]  # \x1b[2J\r\n")
    folder.write("stacks", STACKS)
    return folder


def places(found):
    return [(line["file"], line["line"], line["samples"]) for line in found["lines"]]


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_python_frames_give_functions_and_lines(folder, form):
    folder.write("stacks", form(STACKS))
    found = folder("hotspots", "stacks", "--pass", "Fold", "--json", code=0).json
    assert (found["samples"], found["total_samples"]) == (100, 172)
    assert [(spot["short"], spot["module"], spot["charged"], spot["advice"][0]) for spot in found["charged"]] == [
        ("uses", "cc/ir.py", 50, "python-loop"),
        ("FoldPass.apply", "cc/fold.py", 30, "python-copying"),
        ("uses", "cc/other.py", 20, "python-loop"),
    ]
    assert places(found) == [("cc/ir.py", 2, 40), ("cc/fold.py", 3, 30), ("cc/other.py", 1, 20), ("cc/ir.py", 3, 10)]
    assert found["lines"][0]["source"] == "return [u for u in ALL if u is op] # ?[2J"
    assert [(call["file"], call["line"], call["total_pct"]) for call in found["calls"]] == [("cc/fold.py", 2, 50)]
    assert "40.0%  cc/ir.py:2" in folder("hotspots", "stacks", "--pass", "Fold").out


def test_a_library_of_the_users_choice_is_charged_to_its_callers_line(folder):
    found = folder("hotspots", "stacks", "--pass", "Fold", "--library", "ir.py", "--json").json
    assert places(found)[0] == ("cc/fold.py", 2, 50)


def test_a_source_that_changed_after_the_profile_is_not_shown(folder):
    os.utime(folder.root / "stacks", (1, 1))
    found = folder("hotspots", "stacks", "--json").json
    assert found["lines"][0]["source"] == "" and "cc/ir.py" in found["notes"][0]


def test_saved_stacks_keep_their_lines_and_source(folder):
    sources = Sources(folder.root, float("inf"))
    profile = located(read_profile(folder.root / "stacks", sources=sources), sources)
    write_folded(profile, folder.root / "saved")
    folder.write("cc/ir.py", "edited\nedited\n")
    hottest = folder("hotspots", "saved", "--pass", "Fold", "--json").json["lines"][0]
    assert (hottest["line"], hottest["samples"], hottest["source"][:9]) == (2, 40, "return [u")


def test_a_compiler_in_site_packages_is_the_project(folder):
    folder.write("stacks", STACKS.replace("(cc/", "(/env/lib/python3.11/site-packages/cc/"))
    assert places(folder("hotspots", "stacks", "--pass", "Fold", "--json").json)[:2] == [
        ("cc/ir.py", 2, 40),
        ("cc/fold.py", 3, 30),
    ]


def test_processes_and_threads_are_no_frames_and_an_old_python_gets_its_classes(folder):
    folder.write("fold.py", "class Fold:\n    def apply(self):\n        pass\n")
    start = 'process 1:"sh -c a; b";process 2:"python x.py"'
    folder.write("stacks", f"{start};thread (7): Main;<module> (x.py:1);apply (fold.py:3) 40\n{start} 2\n")
    found = folder("hotspots", "stacks", "--pass", "Fold", "--json", code=0).json
    assert (found["total_samples"], [each["name"] for each in found["functions"]]) == (42, ["Fold.apply"])


def test_native_frames_with_lines(folder):
    folder.write("stacks", "main (m.cpp:1);Fold::run(int) (f.cpp:7);grow (/usr/include/c++/12/vector:9) 50\n")
    found = folder("hotspots", "stacks", "--pass", "Fold", "--json", code=0).json
    assert (places(found), found["charged"][0]["short"]) == ([("f.cpp", 7, 50)], "Fold::run")


def test_only_the_snapshots_own_files_are_the_projects(tmp_path):
    snapshot = Snapshot(tmp_path, ["src/lib.rs", "src/cc/ir.py"], lambda _: b"", tmp_path / "install")
    assert snapshot.name("/gone/build/src/lib.rs") == "src/lib.rs"
    assert snapshot.name("/rustc/1234/library/core/src/lib.rs") is None
    assert snapshot.name("/home/a/.cargo/registry/src/x/dep-1.0/src/lib.rs") is None
    assert snapshot.name("/env/lib/python3.11/site-packages/src/cc/ir.py") is None


@pytest.mark.parametrize(
    ("name", "short", "scope", "whose"),
    [
        ("<cc::Fold as cc::Pass>::run", "Fold::run", "Fold", "project"),
        ("<cc::Fold<T>>::run::<u8>::{closure#0}", "Fold::run::{closure#0}", "Fold", "project"),
        ("cc::Fold::run::{{closure}}", "Fold::run::{{closure}}", "Fold", "project"),
        ("<&[T] as cc::Visit>::walk", "Visit::walk", "Visit", "project"),
        ("<alloc::vec::Vec<cc::Op> as core::ops::drop::Drop>::drop", "Vec::drop", "Vec", "library"),
        ("core::slice::<impl [T]>::contains", "slice::contains", "slice", "library"),
        ("<fn() -> T as core::ops::function::FnOnce<()>>::call_once", "FnOnce::call_once", "FnOnce", "library"),
        ("core::Graph::walk", "Graph::walk", "Graph", "project"),
        ("Fold.part.<locals>.<listcomp> (cc/fold.py)", "Fold.part.<listcomp>", "Fold", "project"),
        ("fold.part.0", "fold", "", "project"),
    ],
)
def test_rust_and_python_names(name, short, scope, whose):
    assert (short_name(name), class_and_method(name)[0], origin(name, "cc")) == (short, scope, whose)


def recorded(tool, command, data):
    try:
        profiler = choose(tool)
    except ToolError as error:
        pytest.skip(str(error))
    with profiler.recording(data, "dwarf", 499) as under:
        subprocess.run([*under, *command], capture_output=True, check=True)
    return read_profile(data, sources=Sources(FIXTURES, float("inf")))


@pytest.mark.parametrize("tool", ["perf", "gperftools"])
@pytest.mark.parametrize(
    ("compiler", "source", "hot"),
    [
        ("cc -g -O2 -no-pie", "names.c", ("names.c:9", "known")),
        pytest.param("rustc -g -O", "dedup.rs", ("dedup.rs:15", "Dedup::run"), marks=pytest.mark.real),
        pytest.param(
            "rustc -g -Csymbol-mangling-version=v0", "dedup.rs", ("dedup.rs:15", "Dedup::run"), marks=pytest.mark.real
        ),
    ],
)
def test_library_and_inlined_time_falls_on_the_line_that_asked(tmp_path, monkeypatch, tool, compiler, source, hot):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    subprocess.run([*compiler.split(), FIXTURES / source, "-o", tmp_path / "cc"], check=True)
    inside = focus(recorded(tool, [tmp_path / "cc"], tmp_path / "data"), "dedup").profile
    for reader in filter(shutil.which, lines._READERS):
        monkeypatch.setattr(lines, "_READERS", [reader])
        line = hot_lines(located(inside, Sources(FIXTURES, float("inf"))))[0]
        assert (line.place, line.function) == hot and line.share_pct > 70
        assert line.source == (FIXTURES / source).read_text().splitlines()[line.line - 1].strip()
    assert not hot_lines(located(inside, Sources(FIXTURES, 0)))  # the program has been built again since


def test_py_spy_finds_a_python_that_starts_late_and_leaves_the_commands_ending_alone(tmp_path):
    if why := pyspy.failure():
        pytest.skip(why)
    script, data = tmp_path / "cc.py", tmp_path / "data"
    script.write_text("import time\ndef fold():\n    while time.process_time() < 0.4: pass\nfold()\nprint(1)\nexit(3)")
    command = ["sh", "-c", 'sleep 0.5\nexec "$@"', "sh", sys.executable, script]
    done = subprocess.run([*pyspy.record_command(data, 99), *command], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, b"1\n", b"")
    assert charged(pyspy.read_recording(data))[0].short == "fold"
    assert subprocess.run([*pyspy.record_command(data, 99), "sh", "-c", "kill $$"]).returncode == -15
