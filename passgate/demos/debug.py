"""The story of `passgate demo debug`: a kernel leaves an error behind on empty input, and a later call is blamed."""

from __future__ import annotations

import os
import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo, commit
from passgate.engine.source.git import git
from passgate.errors import Exit
from passgate.language import t

SUBJECT = shipped("examples", "debug", "tinyops")
PREPARED = shipped("examples", "debug", "prepared")
TOOLS = ("cc", "make")


def make_history(demo: Demo) -> None:
    """The subject is the last good release. Each patch is a later commit."""
    git(demo.root, "update-ref", "refs/tags/v0.1", "HEAD")
    for number, subject in enumerate(demo.note("history/subjects.txt").read_text("utf-8").splitlines(), 1):
        git(demo.root, "apply", str(PREPARED / "history" / f"{number}.patch"))
        commit(demo.root, subject)


def observe(demo: Demo, probe: str) -> None:
    demo.apply(probe)
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="findings")
    observed = demo.status().current["observe"]
    assert observed.dir
    demo.shell("grep", "probe:", os.path.relpath(observed.dir / observed.facts["log"], demo.root))


def play(demo: Demo) -> None:
    make_history(demo)
    demo.tell(t("A small operator library is in {}. Its test of scale passes only when it runs alone.", demo.root))
    demo.tell(t("The notes and patches in this demo are prepared. Every build, run and search is real."))
    pythons = f"python={sys.executable}", f"polluter.python={sys.executable}"
    demo.start("debug", *pythons, expect=Exit.WAITING, then="hypotheses")

    demo.tell(t("Clearing the error before each operator would make it go away. No fix is taken before the analysis."))
    demo.apply("1-hide-the-error.patch")
    demo.passgate("submit", "fix", expect=Exit.REFUSED)
    demo.passgate("revert")

    demo.tell(t("Either scale fails, or an earlier operator does. The first probe prints what scale computes."))
    demo.passgate("submit", "hypotheses", demo.note("hypotheses.md"))
    observe(demo, "2-probe-scale.patch")

    demo.tell(t("Its result is right, which refutes the first hypothesis. None is confirmed, so a new round begins."))
    demo.passgate("submit", "findings", demo.note("findings-1.md"))
    demo.passgate("run", expect=Exit.WAITING, then="probe")

    demo.tell(t("The second probe looks at the error after every operator."))
    observe(demo, "3-probe-every-call.patch")

    demo.tell(t("It is there right after one_hot on an empty input, which confirms the second hypothesis."))
    demo.passgate("submit", "findings", demo.note("findings-2.md"))
    demo.passgate("run", expect=Exit.WAITING, then="analysis")

    demo.tell(t("Our first analysis quotes a line that sounds right and was never printed. The next quotes the log."))
    demo.passgate("submit", "analysis", demo.note("invented.md"), expect=Exit.REFUSED)
    demo.passgate("submit", "analysis", demo.note("analysis.md"))

    demo.tell(t("Now the fix: one_hot returns early. It is right, but Python still loads an old copy of the library."))
    demo.apply("4-fix.patch")
    demo.passgate("submit", "fix", demo.note("fix.md"))
    demo.passgate("run", expect=Exit.REFUSED, then="recheck")

    demo.tell(t("With a new copy after each build, the failure is gone. Then the same launch is found elsewhere."))
    demo.passgate("run", "--set", "debug.install=make -s install", expect=Exit.WAITING, then="twin-notes")
    demo.passgate("next")

    demo.tell(t("One of those, relu, has the same fault, though no test shows it. We fix it too."))
    demo.apply("5-fix-the-twin.patch")
    demo.passgate("submit", "fix", demo.note("fix.md"))
    demo.passgate("run", expect=Exit.WAITING, then="twin-notes")

    demo.tell(t("A note covers the other places. Then the full job runs, and the new test with and without the fix."))
    demo.passgate("submit", "twin-notes", demo.note("twins.md"))
    demo.passgate("run")
