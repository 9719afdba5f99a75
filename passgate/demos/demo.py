"""What the demos share: a scratch repository, and commands typed into it."""

from __future__ import annotations

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from passgate import language
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.source.git import git
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError, ToolError
from passgate.language import t


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def make_repository(folder: Path | None, subject: Path) -> Path:
    if folder and folder.exists() and any(folder.iterdir()):
        raise InputError(t("{} is not empty. Name a new folder.", folder))
    root = (folder or Path(tempfile.mkdtemp(prefix="passgate-demo-"))).resolve()
    # Not the files' own modes and times: an installed package may be read-only.
    for file in (path for path in subject.rglob("*") if path.is_file() and "__pycache__" not in path.parts):
        copy = root / file.relative_to(subject)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    (root / ".gitignore").write_text("build/\n__pycache__/\n")
    git(root, "init", "--quiet")
    commit(root, t("Add the demo's subject"))
    return root


def commit(root: Path, message: str) -> None:
    git(root, "add", "--all")
    git(root, "commit", "--quiet", "--no-verify", "--no-gpg-sign", "-m", message)


class Demo:
    """Types commands as a user would, and stops if one ends otherwise than the story needs."""

    def __init__(self, root: Path, prepared: Path) -> None:
        self.root, self.prepared = root, prepared

    def tell(self, text: str) -> None:
        _say(f"\n\x1b[1m# {text}\x1b[0m" if sys.stderr.isatty() else f"\n# {text}")

    def note(self, name: str) -> Path:
        """A prepared text in today's language: `fix.md` or `fix.zh.md`."""
        return self.prepared / (name if language.current() == "en" else name.replace(".", f".{language.current()}."))

    def start(self, flow: str, *settings: str, expect: Exit = Exit.OK, then: str | None = None) -> None:
        """The run keeps the language, for the commands that the user tries afterwards."""
        words = (word for each in (*settings, f"language={language.current()}") for word in ("--set", each))
        self.passgate("start", flow, *words, expect=expect, then=then)

    def passgate(self, *words: str | Path, expect: Exit = Exit.OK, then: str | None = None) -> None:
        _say(f"$ passgate {shlex.join(f'prepared/{w.name}' if isinstance(w, Path) else w for w in words)}")
        code = self.call(*words)
        waiting_at = self.status().next if then and code == expect else None
        if code != expect or (then and (not waiting_at or waiting_at.step.id != then)):
            raise ToolError(t("the demo cannot go on from here (exit code {}). The run is in {}", code, self.root))

    def call(self, *words: str | Path) -> int:
        command = [sys.executable, "-P", "-m", "passgate", *words]
        with subprocess.Popen(command, cwd=self.root, stdout=sys.stderr) as process:
            try:
                return process.wait()
            except KeyboardInterrupt:
                process.terminate()
                raise

    def shell(self, *command: str) -> None:
        _say(f"$ {shlex.join(command)}")
        _say(subprocess.check_output(command, cwd=self.root, text=True).rstrip())

    def apply(self, patch: str) -> None:
        _say(f"$ git apply prepared/{patch}")  # not a message
        git(self.root, "apply", str(self.prepared / patch))

    def status(self) -> RunStatus:
        return RunStatus(Run.find(Workspace(self.root)))
