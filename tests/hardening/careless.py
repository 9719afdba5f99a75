"""A careless user, who edits in mid-build, resubmits, restarts, skips and cleans, in a repository with a filter.

Where `player` predicts each state, this one holds passgate to its three promises, whatever the state.
"""

import itertools
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from tests.support.project import Project

SECRETS = {"ENVIRONMENT": "planted-4f9a1c07d2b8e365", "SETTING": "planted-b71e08c3a95d2f46"}
FLOW = """
params:
  env: {type: map}
steps:
  - {id: cause, await: note, sections: [Cause]}
  - {id: probe, await: probe, optional: true}
  - {id: look, with_probe: true, run: sh ../build.sh}
  - {id: fix, await: edit}
  - {id: build, run: sh ../build.sh, outputs: [app]}
  - id: check
    optional: true
    on_failure: reopen
    run: |
      echo "401 for $SERVICE_TOKEN and $PASSGATE_ENV" | tee "$PASSGATE_OUT/answer.txt"
      if [ -e ../unlucky ]; then cat "$PASSGATE_STEP_BUILD/app" >> ../rejected; exit 1; fi
  - id: again
    loop: {back_to: cause, until: "true", at_most: 2}
"""
# It goes by mtime, as make does. Each hook stands for what happens in another terminal, and runs once.
BUILD = """
hook() { if [ -e ../$1 ]; then mv ../$1 ../hook; sh ../hook; fi; }
mkdir -p out; hook before
if [ ! -e out/main.o ] || [ main.c -nt out/main.o ]; then cat main.c > out/main.o; fi
hook after; cp out/main.o "$PASSGATE_OUT/app"
"""
FILES = ("main.c", "book.ipynb", "keys/key", ".env")


class Careless(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="passgate-model-"))
        self.environment = dict(os.environ)
        os.environ |= {"SERVICE_TOKEN": SECRETS["ENVIRONMENT"], "PASSGATE_HOME": str(self.folder / "home")}
        self.project = project = Project(self.folder / "repo")
        self.numbers = itertools.count()
        project.git("config", "filter.strip.clean", "sed /^OUT/d")
        project.git("config", "filter.strip.smudge", "cat")
        project.write(".gitattributes", "*.ipynb filter=strip\n")
        project.write(".gitignore", "out/\n.env\n")
        project.write("../build.sh", BUILD)
        project.write("../rejected", "")
        for name in ("main.c", "book.ipynb", ".env"):
            self.write(name, 0o600)
        project.commit()
        self.start()

    def teardown(self):
        os.environ.clear()
        os.environ.update(self.environment)
        shutil.rmtree(self.folder)

    def start(self):
        self.project.start(FLOW, "--set", f"env=API_TOKEN={SECRETS['SETTING']}", code=4)

    @staticmethod
    def files(project):
        paths = {name: project.root / name for name in FILES if (project.root / name).exists()}
        return {name: (path.read_bytes(), path.stat().st_mode) for name, path in paths.items()}

    def do(self, *words):
        """What a command takes out of the working tree can be had back, byte for byte and with its mode."""
        before = self.files(self.project)
        result = self.project(*words)
        gone = before.items() - self.files(self.project).items()
        for way_back in (["revert", "--undo"], ["revert"]):
            if gone:
                copy = Project(shutil.copytree(self.project.root, self.folder / "copy", symlinks=True), git=False)
                copy(*way_back)
                gone -= self.files(copy).items()
                shutil.rmtree(copy.root)
        assert not gone, f"`{' '.join(map(str, words))}` has lost {gone}"
        return result

    @initialize(moves=st.sampled_from([4, 0, 2, 3, 5]))
    def begin_somewhere(self, moves):
        self.get_on(moves)

    @rule(moves=st.integers(1, 3))
    def get_on(self, moves):
        for _ in range(moves):
            status = self.project.status()
            if status["state"] == "done":
                self.what_verifies_was_built_from_that_source()
                self.start()
            elif status["state"] != "waiting":
                self.do("shelve") if self.do("run").code == 3 else None
            elif status["next"] == "cause":
                self.do("submit", "cause", self.project.write("../note.md", "## Cause\nIt is slow.\n"))
            else:
                self.write("main.c", 0o644)
                self.do("submit", status["next"])

    @rule(name=st.sampled_from(FILES), mode=st.sampled_from([0o600, 0o644, 0o700]))
    def write(self, name, mode):
        number = next(self.numbers)
        self.project.write(name, f"line {number}\n" + f"OUT result {number}\n" * (name == "book.ipynb")).chmod(mode)

    @rule(words=st.sampled_from(["shelve", "revert", "run --restart", "run", "gc"]))
    def command(self, words):
        self.do(*words.split())

    @rule(step=st.sampled_from(["probe", "check", "again"]))
    def skip(self, step):
        self.do("skip", step, "--reason", "Why not.")

    def reach_the_edit(self):
        for _ in range(8):
            status = self.project.status()
            if status["edit_open"] and status["state"] != "done":
                return
            self.get_on(1)

    @rule(undone=st.sampled_from(["within", "afterwards", "never"]))
    def edit_in_mid_build(self, undone):
        self.reach_the_edit()
        self.write("main.c", 0o644)
        self.do("submit", "fix")
        self.project.write("../before", f"mv main.c main.c.bak; echo line {next(self.numbers)} > main.c")
        self.project.write("../after", "mv main.c.bak main.c" if undone == "within" else "")
        self.project("run")
        if undone == "afterwards" and (backup := self.project.root / "main.c.bak").exists():
            backup.replace(self.project.root / "main.c")
        for hook in ("before", "after"):
            (self.folder / hook).unlink(missing_ok=True)
        self.do("submit", "fix")
        self.do("run")

    @rule(then=st.sampled_from(["resubmit", "add a file", "skip", "restart"]))
    def fail_once_and_try_again(self, then):
        self.reach_the_edit()
        self.write("main.c", 0o644)
        self.do("submit", "fix")
        unlucky = self.project.write("../unlucky", "")
        self.do("run")
        unlucky.unlink()
        if then == "add a file":
            self.project.write(f"notes-{next(self.numbers)}.txt", "x")
        elif then == "skip":
            self.skip("check")
        elif then == "restart":
            self.do("revert")
            self.do("run", "--restart")
            self.reach_the_edit()
            self.do("revert", "--undo")
        self.do("submit", "fix")
        self.do("run")

    @rule()
    def git_clean(self):
        before = self.project("log", "--json").json["entries"]
        self.project.git("clean", "-ffdxq")
        assert self.project("log", "--json", code=0).json["entries"] == before

    @invariant()
    def what_verifies_was_built_from_that_source(self):
        project = self.project
        if project("verify").code == 0 and project.states()["fix"] == "done":
            source = project.read("main.c")
            assert (project.evidence("build") / "app").read_text() == source, "it was built from another source"
            if project.states()["check"] == "done":
                assert source not in project.read("../rejected"), "a rejected candidate has passed"

    @invariant()
    def no_secret_is_in_what_passgate_wrote(self):
        for folder in (".passgate", ".git/passgate"):
            for path in (self.project.root / folder).rglob("*"):
                assert not path.is_file() or b"planted-" not in path.read_bytes(), path

    @rule()
    def nor_in_a_bundle(self):
        bundle = self.folder / f"{next(self.numbers)}.zip"
        self.project("export", "-o", bundle, code=0)
        with zipfile.ZipFile(bundle) as archive:
            assert not [name for name in archive.namelist() if b"planted-" in archive.read(name)]
