"""Driving pass-perf on tests/fixtures/tiny: a real C++ compiler that builds in a moment."""

import os
import shutil
import subprocess
from pathlib import Path

from tests.support.project import Project

FIXTURE = Path(__file__).parents[1] / "fixtures" / "tiny"
UNDERSTAND = "".join(
    f"## {heading}\nIt triples the checksum.\n"
    for heading in ("Purpose", "Main flow", "Data structures", "Algorithms", "Inputs and outputs")
)


def analysis(hot="Slow::ScanEverything spins.", plan="Spin less."):
    sections = {
        "Hot functions": hot,
        "Data structures": "None.",
        "Complexity": "Linear.",
        "Bound": "CPU.",
        "Plan": plan,
    }
    return "".join(f"## {heading}\n{text}\n" for heading, text in sections.items())


def install_tiny(folder, source=FIXTURE):
    folder.mkdir(exist_ok=True)
    env = os.environ | {"PASSGATE_BUILD_TYPE": "Release", "PASSGATE_INSTALL_DIR": str(folder)}
    subprocess.run(["sh", "-e", "build.sh"], cwd=source, env=env, check=True)


class Tiny(Project):
    @classmethod
    def new(cls, root):
        shutil.copytree(FIXTURE, root)
        tiny = cls(root)
        tiny.commit()
        return tiny

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Tiny(root, git=False)

    def replace(self, name, old, new):
        assert old in self.read(name)
        (self.root / name).write_text(self.read(name).replace(old, new))

    def speed_up(self, work=4000):
        self.replace("src/passes.cpp", "kSlowWork = ", f"kSlowWork = {work}; //")

    def note(self, step, text, code=0):
        path = self.root.parent / f"{step}.md"
        path.write_text(text)
        return self("submit", step, path, code=code)

    def open_edit(self):
        self.note("understand", UNDERSTAND)
        self.note("analysis", analysis())

    def judge(self, code, note=None):
        """Submit the working tree, and run."""
        self.note("edit", note) if note else self("submit", "edit", code=0)
        return self("run", "--json", code=code).json

    def rejection(self, step):
        """Submit the working tree, and return why this step sent it back."""
        status = self.judge(4)
        (reason,) = status["reasons"]
        assert (status["next"], reason["step"]) == ("edit", step), reason
        return reason["message"]

    def facts(self, step):
        return self.receipts(step)[-1]["facts"]
