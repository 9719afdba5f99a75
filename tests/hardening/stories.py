"""What a user does to take each built-in flow to its end, on subjects that are quick to run.

A story is a list of moves: a function that changes the user's files, or a command with the exit code that it must give.
"""

import contextlib
import runpy
import shutil
import sys
from dataclasses import dataclass

from passgate._util.resources import shipped
from passgate.demos import precision, triage
from tests.flows import test_debug as bug
from tests.support.project import Project
from tests.tasks import paper_compiler as paper

# Left running by a step, so that there is always something that could outlive a kill.
STRAYS = "sleep 900 & setsid sleep 900 & "
PYTHON = f"--set=python={sys.executable}"
_CLEAN_LOG = (
    "[mssanitizer] Start memcheck sanitizer on kernel k\n"
    "[mssanitizer] Sanitizer finished on kernel k. No error detected.\n"
)


@dataclass
class Command:
    words: list[str]
    code: int

    @property
    def name(self):
        return "restart" if "--restart" in self.words else self.words[0]


def command(*words, code=0):
    return Command(list(words), code)


def write(files):
    return lambda project: [project.write(name, text) for name, text in files.items()]


def replace(name, old, new):
    def change(project):
        assert old in project.read(name), f"{name} has lost '{old}'"
        project.write(name, project.read(name).replace(old, new))

    return change


def apply(patch):
    return lambda project: project.git("apply", patch)


def copy(folder):
    return lambda project: shutil.copytree(
        folder, project.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )


def hand_in(step, text=None, *, code):
    note = [] if text is None else [write({"../note.md": text})]
    return [*note, command("submit", step, *["../note.md"] * len(note)), command("run", code=code)]


def _sections(headings, text):
    return "".join(f"## {heading}\n{text}\n" for heading in headings)


def _paper(project):
    paper.Paper.new(project.root)
    replace("passgate.yaml", "command: grep", f"command: {STRAYS}grep")(project)


def _models(project):
    project.write(".gitignore", "*.onnx\n*.bin\n")
    with contextlib.chdir(project.root), contextlib.redirect_stdout(None):
        runpy.run_path(str(shipped("examples", "model_audit", "make_models.py")))


_PATCHES = sorted(triage.PREPARED.glob("*.patch"))
_PREPARED = precision.PREPARED

STORIES = {
    "pass-perf": [
        _paper,
        command("start", "pass-perf", code=4),
        replace("src/slow.cpp", "600000", "200000"),
        write({"src/index.h": "// An early idea.\n", "scripts/README": "Also early.\n"}),
        command("shelve"),
        *hand_in("understand", _sections(paper.UNDERSTANDING, "It is slow."), code=4),
        *hand_in("analysis", _sections(paper.ANALYSIS, "`Slow::FindUsers` scans."), code=4),
        replace("src/slow.cpp", "200000", "190000"),
        *hand_in("edit", code=4),
        *hand_in("analysis", _sections(paper.ANALYSIS, "`Slow::CopyState` copies."), code=4),
        replace("src/slow.cpp", "300000;", "30000; int WRONG;"),
        write({"src/copy.h": "// A bad idea.\n"}),
        *hand_in("edit", code=4),
        command("revert"),
        command("gc"),
        command("skip", "iterate", "--reason", "Enough."),
        command("run"),
        command("gc", "--work"),
    ],
    "pass-survey": [
        _paper,
        write({"passgate.yaml": 'workload: {command: ["true", "{{ size }}"], size: 1000}'}),
        command("start", "pass-survey"),
        command("gc"),
    ],
    "triage": [
        copy(triage.SUBJECT),
        *map(apply, _PATCHES[:2]),
        Project.commit,
        command("start", "triage", PYTHON, "--set=until=compare", "--set=imported=sanitize", code=4),
        write({"captured/first.log": _CLEAN_LOG}),
        command("submit", "import-sanitize", "captured"),
        command("run", code=1),
        apply(_PATCHES[2]),
        command("run", code=4),
        write({"../second.log": _CLEAN_LOG * 2}),
        command("submit", "import-sanitize", "../second.log"),
        command("run"),
        command("gc"),
    ],
    "precision": [
        copy(precision.SUBJECT),
        Project.commit,
        command("start", "precision", PYTHON, code=4),
        apply(_PREPARED / "1-halve.patch"),
        *hand_in("probe", code=4),
        apply(_PREPARED / "2-halve-again.patch"),
        command("skip", "probe", "--reason", "I can see it."),
        command("run", code=4),
        apply(_PREPARED / "4-fix.patch"),
        *hand_in("fix", (_PREPARED / "fix.md").read_text(), code=0),
        command("gc"),
    ],
    "model-audit": [
        _models,
        Project.commit,
        command("start", "model-audit", "--set=model=overflow_test.onnx", code=1),
        command("run", "--restart", "--set=model=mixed_ops_demo.onnx", f"--set=convert={STRAYS}ls > $PASSGATE_OUT/a"),
        command("gc"),
    ],
    "debug": [
        write({"mean.sh": bug.MEAN, "repro.sh": f"{STRAYS}. ./mean.sh\nmean\n", "NOTES": "None yet.\n"}),
        write({"passgate.yaml": "python: ''\ndebug: {command: sh repro.sh, runs: 2, test: sh tests/empty.sh}\n"}),
        Project.commit,
        command("start", "debug", code=4),
        write({"NOTES": "Rebased.\n"}),
        command("run", "--restart", code=4),
        write({"tests/empty.sh": '. ./mean.sh\n[ "$(mean)" = 0 ]\n', "NOTES": "Rebased, and with a test.\n"}),
        command("shelve"),
        write({"hypotheses.md": bug.HYPOTHESES}),
        command("submit", "hypotheses", "hypotheses.md"),
        command("run", code=4),
        write({"mean.sh": bug.PROBED, "probe.sh": "set -x\n"}),
        *hand_in("probe", code=4),
        *hand_in("findings", bug.FINDINGS, code=4),
        *hand_in("analysis", bug.ANALYSIS.format("probe: mean was given 0 values"), code=4),
        write({"mean.sh": bug.FIXED}),
        *hand_in("fix", code=3),
        command("skip", "job", "--reason", "There is none."),
        command("run"),
        command("gc", "--work"),
    ],
}
