"""The story of the pass-perf demo."""

from __future__ import annotations

from passgate._util.resources import shipped
from passgate.demos.demo import Demo, commit
from passgate.errors import Exit
from passgate.language import t

SUBJECT = shipped("examples", "minigraph", "compiler")
PREPARED = shipped("examples", "minigraph", "prepared")
TOOLS = ("cmake", "c++", "make")


def play(demo: Demo) -> None:
    demo.tell(t("minigraph is a small C++ graph compiler, now in {}. Its MemorySchedule Pass is slow.", demo.root))
    demo.tell(t("The notes and patches in this demo are prepared. Every build, test, profile and timing is real."))
    demo.start("pass-perf", expect=Exit.WAITING, then="understand")

    demo.tell(t("In a hurry, we patch the Pass before writing the analysis. The gate refuses."))
    demo.apply("1-wrong.patch")
    demo.passgate("run", expect=Exit.REFUSED)
    demo.passgate("shelve")

    demo.tell(t("First the notes. `next` gives the form, with the profile's findings filled in."))
    demo.passgate("submit", "understand", demo.note("understand.md"))
    demo.passgate("next")
    demo.passgate("submit", "analysis", demo.note("analysis-1.md"))

    demo.tell(t("The edit is open and our patch is back. It has a bug, so the tests stop it before any timing."))
    demo.passgate("submit", "edit", demo.note("edit-1.md"))
    demo.passgate("run", expect=Exit.WAITING, then="edit")
    demo.passgate("revert")

    demo.tell(t("The corrected patch gives a real gain, but misses the target. A new round begins, with a profile."))
    demo.apply("2-first.patch")
    demo.passgate("submit", "edit", demo.note("edit-2.md"))
    demo.passgate("run", expect=Exit.WAITING, then="analysis")
    commit(demo.root, t("Count each tensor's readers in advance"))

    demo.tell(t("Another function leads the profile now. The next patch for it is fast, and passes the unit tests."))
    demo.passgate("submit", "analysis", demo.note("analysis-2.md"))
    demo.apply("3-plausible.patch")
    demo.passgate("submit", "edit", demo.note("edit-3.md"))
    demo.tell(t("It even gives the same program for the workload. But a mutation of that shows that it is wrong."))
    demo.passgate("run", expect=Exit.WAITING, then="edit")
    demo.passgate("revert")

    demo.tell(t("The last patch is right on that input and on the others, and meets the target."))
    demo.apply("4-second.patch")
    commit(demo.root, t("Stop copying the ready list"))
    demo.passgate("submit", "edit", demo.note("edit-4.md"))
    demo.passgate("run")

    demo.tell(t("A reviewer checks that the run is finished, intact, and of this commit."))
    demo.passgate("verify", "--commit", "HEAD")
