"""The story of `passgate demo debug`: a kernel leaves an error behind on empty input, and a later call is blamed."""

from __future__ import annotations

import sys
from pathlib import Path

from passgate._util.resources import shipped
from passgate.cli.output import say
from passgate.demos.demo import Demo, commit
from passgate.engine.source.git import git
from passgate.errors import Exit

SUBJECT = shipped("examples", "debug", "tinyops")
PREPARED = shipped("examples", "debug", "prepared")
TOOLS = ("cc", "make")


def make_history(root: Path) -> None:
    """The subject is the last good release. Each patch is a later commit, with its message on the first line."""
    git(root, "update-ref", "refs/tags/v0.1", "HEAD")
    for patch in sorted((PREPARED / "history").glob("*.patch")):
        git(root, "apply", str(patch))
        commit(root, patch.read_text().splitlines()[0])


def show_probes(demo: Demo) -> None:
    observed = next(
        step_run for step_run in reversed(demo.status().step_runs) if step_run.step.id == "observe" and step_run.dir
    )
    assert observed.dir
    log = observed.dir / observed.facts["log"]
    say(f"$ grep probe: {log.relative_to(demo.root)}")
    say("\n".join(line for line in log.read_text().splitlines() if "probe:" in line))


def observe(demo: Demo, probe: str) -> None:
    demo.apply(probe)
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="findings")
    show_probes(demo)


def play(demo: Demo, language: str) -> None:
    def note(name: str) -> Path:
        return demo.prepared / f"{name}.{language}.md"

    make_history(demo.root)
    demo.tell(f"A small operator library is now in {demo.root}. Its test of scale passes alone and fails in the suite.")
    demo.tell("The notes and patches in this demo are prepared. Every build, run and search is real.")
    settings = (f"python={sys.executable}", f"polluter.python={sys.executable}", f"language={language}")
    words = (word for setting in settings for word in ("--set", setting))
    demo.passgate("start", "debug", *words, expect=Exit.WAITING, then="hypotheses")

    demo.tell("Clearing the error before each operator would make it go away. No fix is taken before the analysis.")
    demo.apply("1-hide-the-error.patch")
    demo.passgate("submit", "fix", expect=Exit.REFUSED)
    demo.passgate("revert")

    demo.tell("Either scale fails, or an earlier operator does. The first probe prints what scale computes.")
    demo.passgate("submit", "hypotheses", note("hypotheses"))
    observe(demo, "2-probe-scale.patch")

    demo.tell("Its result is right, which refutes the first hypothesis. Nothing is confirmed, so we go round again.")
    demo.passgate("submit", "findings", note("findings-1"))
    demo.passgate("run", expect=Exit.WAITING, then="probe")

    demo.tell("The second probe looks at the error after every operator.")
    observe(demo, "3-probe-every-call.patch")

    demo.tell("It is there straight after one_hot on an empty input, which confirms the second hypothesis.")
    demo.passgate("submit", "findings", note("findings-2"))
    demo.passgate("run", expect=Exit.WAITING, then="analysis")

    demo.tell("Our first analysis quotes a line that sounds right and was never printed. The second quotes the log.")
    demo.passgate("submit", "analysis", note("invented"), expect=Exit.REFUSED)
    demo.passgate("submit", "analysis", note("analysis"))

    demo.tell("Now the fix: one_hot returns early. It is right, but Python still loads its old copy of the library.")
    demo.apply("4-fix.patch")
    demo.passgate("submit", "fix", note("fix"))
    demo.passgate("run", expect=Exit.REFUSED, then="recheck")

    demo.tell("With the copy renewed after each build, the failure is gone. Then the same launch is found elsewhere.")
    demo.passgate("run", "--set", "debug.install=make -s install", expect=Exit.WAITING, then="twin-notes")
    demo.passgate("next")

    demo.tell("One of those, relu, has the same fault, though no test shows it. We fix it too.")
    demo.apply("5-fix-the-twin.patch")
    demo.passgate("submit", "fix", note("fix"))
    demo.passgate("run", expect=Exit.WAITING, then="twin-notes")

    demo.tell("The other places get a word each. Then come the full job, and the new test with the fix and without it.")
    demo.passgate("submit", "twin-notes", note("twins"))
    demo.passgate("run")
