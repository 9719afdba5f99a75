"""Watch a real Pass optimisation on a small C++ compiler, in a scratch git repository.

The notes and patches are prepared. Everything else is built, tested, profiled and timed as you watch.
"""

from __future__ import annotations

import argparse
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from passgate.cli import view
from passgate.cli.output import emit, say
from passgate.engine.git import git
from passgate.engine.run import Run
from passgate.engine.standing import Standing
from passgate.engine.workspace import Workspace
from passgate.errors import Exit, InputError, ToolError
from passgate.resources import shipped
from passgate.runner import endpoint, server

_SUBJECT = shipped("examples", "minigraph")
_PREPARED = _SUBJECT / "prepared"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("flow", nargs="?", default="pass-perf", choices=["pass-perf"])
    parser.add_argument("--dir", type=Path, help="a new folder for the repository (default: a temporary one, kept)")
    parser.add_argument("--language", choices=["en", "zh"], default="en", help="the report's language")


def main(args: argparse.Namespace) -> int:
    began = time.monotonic()
    if missing := [tool for tool in ("git", "cmake", "c++", "make") if not shutil.which(tool)]:
        raise InputError(f"the demo needs {', '.join(missing)}. On Debian: apt-get install git cmake g++ make")
    demo = _Demo(_make_repository(args.dir))
    if not endpoint.chosen():
        server.warm()
    _play(demo, args.language)
    standing = demo.standing()
    report = view.report_of(standing)
    took = time.monotonic() - began
    text = f"\nThe demo took {view.clock(took)}. Its repository is {demo.root}\nRead the report: {report}"
    emit(args, view.as_json(standing) | {"dir": str(demo.root), "seconds": round(took, 1)}, text)
    return Exit.OK


def _make_repository(folder: Path | None) -> Path:
    if folder and folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Name a new folder.")
    root = (folder or Path(tempfile.mkdtemp(prefix="passgate-demo-"))).resolve()
    # Not the files' own modes and times: an installed package may be read-only.
    for file in (path for path in (_SUBJECT / "compiler").rglob("*") if path.is_file()):
        copy = root / file.relative_to(_SUBJECT / "compiler")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    shutil.copyfile(_SUBJECT / "passgate.yaml", root / "passgate.yaml")
    (root / ".gitignore").write_text("build/\n")
    git(root, "init", "--quiet")
    _commit(root, "Add minigraph")
    return root


def _commit(root: Path, message: str) -> None:
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "-m", message)


class _Demo:
    """Types commands as a user would, and stops if one ends otherwise than the story needs."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def tell(self, text: str) -> None:
        print(f"\n\x1b[1m# {text}\x1b[0m" if sys.stderr.isatty() else f"\n# {text}", file=sys.stderr, flush=True)

    def passgate(self, *words: str | Path, expect: Exit = Exit.OK, then: str | None = None) -> None:
        say(f"$ passgate {shlex.join(f'prepared/{w.name}' if isinstance(w, Path) else w for w in words)}")
        command = [sys.executable, "-P", "-m", "passgate", *words]
        with subprocess.Popen(command, cwd=self.root, stdout=sys.stderr) as process:
            try:
                code = process.wait()
            except KeyboardInterrupt:
                process.terminate()
                raise
        waiting_at = self.standing().next if then and code == expect else None
        if code != expect or (then and (not waiting_at or waiting_at.step.id != then)):
            raise ToolError(f"the demo cannot go on from here (exit code {code}). The run is in {self.root}")

    def apply(self, patch: str) -> None:
        say(f"$ git apply prepared/{patch}")
        git(self.root, "apply", str(_PREPARED / patch))

    def standing(self) -> Standing:
        return Standing(Run.find(Workspace(self.root)))


def _play(demo: _Demo, language: str) -> None:
    demo.tell(f"minigraph is a small C++ graph compiler, now in {demo.root}. Its MemorySchedule Pass is slow.")
    demo.tell("The notes and patches in this demo are prepared. Every build, test, profile and timing is real.")
    settings = ("--set", f"language={language}") if language != "en" else ()
    demo.passgate("start", "pass-perf", *settings, expect=Exit.WAITING, then="understand")

    demo.tell("In a hurry, we patch the Pass before writing the analysis. The gate refuses.")
    demo.apply("1-wrong.patch")
    demo.passgate("run", expect=Exit.REFUSED)
    demo.passgate("shelve")

    demo.tell("First the notes. `next` hands over the form with the profile's findings filled in.")
    demo.passgate("submit", "understand", _PREPARED / "understand.md")
    demo.passgate("next")
    demo.passgate("submit", "analysis", _PREPARED / "analysis-1.md")

    demo.tell("The edit is open and our patch is back. It has a bug, so the tests stop it before anything is timed.")
    demo.passgate("submit", "edit", _PREPARED / "edit-1.md")
    demo.passgate("run", expect=Exit.WAITING, then="edit")
    demo.passgate("revert")

    demo.tell("The corrected patch gives a real gain, but misses the target. A new round begins with a new profile.")
    demo.apply("2-first.patch")
    demo.passgate("submit", "edit", _PREPARED / "edit-2.md")
    demo.passgate("run", expect=Exit.WAITING, then="analysis")
    _commit(demo.root, "Count each tensor's readers up front")

    demo.tell("Another function leads the profile now. The second patch deals with that, and meets the target.")
    demo.passgate("submit", "analysis", _PREPARED / "analysis-2.md")
    demo.apply("3-second.patch")
    _commit(demo.root, "Stop copying the ready list")
    demo.passgate("submit", "edit", _PREPARED / "edit-3.md")
    demo.passgate("run")

    demo.tell("A reviewer checks that the run is finished, intact, and of this commit.")
    demo.passgate("verify", "--commit", "HEAD")
