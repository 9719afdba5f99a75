"""What a build links is made from the source that it speaks for, whatever became of the builds before it."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.support.project import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")

MAKEFILE = """\
$(B)/app: $(patsubst %.c,$(B)/%.o,$(wildcard *.c))
\tcat $^ > $@
$(B)/%.o: %.c
\techo $< >> ../compiled; echo "$(CFLAGS)" | cat $< - > $@; ! grep -q SYNTAX $<
"""
# Each hook stands for what happens in another terminal, and runs once.
BUILD = """
hook() { if [ -e ../$1 ]; then mv ../$1 ../hook; sh ../hook; fi; }
mkdir -p "$1"; hook before; make -s B="$1"; hook after; cp "$1/app" "$2"
"""
BY_TASK = """
uses: [workload, optimising]
steps: [{id: fix, await: edit}, {id: build, task: build, with: {type: Release}}, {id: end, await: note}]
"""
BY_COMMAND = """
uses: [workload, optimising]
steps:
  - {id: fix, await: edit}
  - {id: build, run: mkdir "$PASSGATE_OUT/install"; sh -e build.sh out "$PASSGATE_OUT/install"}
  - {id: end, await: note}
"""
SETTINGS = """
pass: X
workload: {command: "true"}
tests: {command: "true"}
build: {command: sh -e build.sh "$PASSGATE_BUILD_DIR" "$PASSGATE_INSTALL_DIR"}
"""


@pytest.fixture(params=[BY_TASK, BY_COMMAND], ids=["task", "command"])
def repo(project, request):
    files = {"build.sh": BUILD, "passgate.yaml": SETTINGS, ".gitignore": "out/", "a.c": "a", "b.c": "b"}
    for name, text in files.items():
        project.write(name, text)
    (project.root / "Makefile").write_text(MAKEFILE)
    project.start(request.param, code=4)
    submit(project, "mine")
    return project


def submit(repo, text):
    repo.write("a.c", text)
    repo("submit", "fix", code=0)


def built(repo):
    repo("run", code=4)
    return (repo.evidence("build") / "install/app").read_text().split()


def test_a_file_that_comes_back_after_a_void_build(repo):
    repo.write("../before", "mv a.c a.c.bak; echo other > a.c")
    assert "void" in repo("run").text
    (repo.root / "a.c.bak").replace(repo.root / "a.c")
    assert built(repo) == ["mine", "b"]


def test_a_file_that_is_changed_once_it_has_been_compiled(repo):
    repo.write("../after", "echo other > a.c; touch -r b.c a.c")
    repo("run")
    repo("submit", "fix", code=0)
    assert built(repo) == ["other", "b"]


@pytest.mark.parametrize("back", ["mv a.c.bak a.c", "cp -p a.c.bak a.c"])
def test_a_change_that_is_made_and_undone_within_the_build(repo, back):
    repo.write("../before", "cp -p a.c a.c.bak; echo other > a.c")
    repo.write("../after", back)
    assert built(repo) == ["mine", "b"]


def test_a_build_that_is_killed_after_an_edit(repo):
    repo.write("../before", "mv a.c a.c.bak; echo other > a.c")
    repo.write("../after", "touch ../built; sleep 60")
    process = repo.spawn("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for((repo.root.parent / "built").exists)
    os.kill(process.pid, signal.SIGKILL)
    process.wait()
    (repo.root / "a.c.bak").replace(repo.root / "a.c")
    assert built(repo) == ["mine", "b"]


def test_a_step_that_touches_the_source_itself_is_not_refused(repo):
    repo.write("build.sh", BUILD + "touch b.c")
    repo("submit", "fix", code=0)
    assert built(repo) == ["mine", "b"]


def test_only_what_has_changed_is_compiled_again(repo):
    built(repo)
    submit(repo, "next")
    assert built(repo) == ["next", "b"]
    assert repo.read("../compiled").split() == ["a.c", "b.c", "a.c"]


@pytest.mark.parametrize("repo", [BY_TASK], indirect=True, ids=["task"])
class TestTheBuildFolder:
    def test_what_a_failed_rule_has_left_is_not_linked(self, repo):
        built(repo)
        submit(repo, "SYNTAX")
        repo("run", code=1)
        repo("run", code=1)

    def test_nor_the_object_of_a_deleted_file(self, repo):
        built(repo)
        (repo.root / "b.c").unlink()
        repo("submit", "fix", code=0)
        assert built(repo) == ["mine"]

    def test_nor_one_with_other_flags(self, repo, monkeypatch):
        built(repo)
        monkeypatch.setenv("CFLAGS", "-O3")
        submit(repo, "next")
        assert built(repo) == ["next-O3", "b-O3"]
