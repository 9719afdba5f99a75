"""The story of the pass-perf demo."""

from __future__ import annotations

from passgate._util.resources import shipped
from passgate.demos.demo import Demo, commit
from passgate.errors import Exit

SUBJECT = shipped("examples", "minigraph", "compiler")
PREPARED = shipped("examples", "minigraph", "prepared")
TOOLS = ("cmake", "c++", "make")


def play(demo: Demo, language: str) -> None:
    demo.tell(f"minigraph is a small C++ graph compiler, now in {demo.root}. Its MemorySchedule Pass is slow.")
    demo.tell("The notes and patches in this demo are prepared. Every build, test, profile and timing is real.")
    settings = ("--set", f"language={language}") if language != "en" else ()
    demo.passgate("start", "pass-perf", *settings, expect=Exit.WAITING, then="understand")

    demo.tell("In a hurry, we patch the Pass before writing the analysis. The gate refuses.")
    demo.apply("1-wrong.patch")
    demo.passgate("run", expect=Exit.REFUSED)
    demo.passgate("shelve")

    demo.tell("First the notes. `next` hands over the form with the profile's findings filled in.")
    demo.passgate("submit", "understand", PREPARED / "understand.md")
    demo.passgate("next")
    demo.passgate("submit", "analysis", PREPARED / "analysis-1.md")

    demo.tell("The edit is open and our patch is back. It has a bug, so the tests stop it before anything is timed.")
    demo.passgate("submit", "edit", PREPARED / "edit-1.md")
    demo.passgate("run", expect=Exit.WAITING, then="edit")
    demo.passgate("revert")

    demo.tell("The corrected patch gives a real gain, but misses the target. A new round begins with a new profile.")
    demo.apply("2-first.patch")
    demo.passgate("submit", "edit", PREPARED / "edit-2.md")
    demo.passgate("run", expect=Exit.WAITING, then="analysis")
    commit(demo.root, "Count each tensor's readers up front")

    demo.tell("Another function leads the profile now. The next patch for it is fast, and passes the unit tests.")
    demo.passgate("submit", "analysis", PREPARED / "analysis-2.md")
    demo.apply("3-plausible.patch")
    demo.passgate("submit", "edit", PREPARED / "edit-3.md")
    demo.tell("It even gives the same program for the workload. But a mutation of the workload shows that it is wrong.")
    demo.passgate("run", expect=Exit.WAITING, then="edit")
    demo.passgate("revert")

    demo.tell("The last patch is right on that input and on the others, and meets the target.")
    demo.apply("4-second.patch")
    commit(demo.root, "Stop copying the ready list")
    demo.passgate("submit", "edit", PREPARED / "edit-4.md")
    demo.passgate("run")

    demo.tell("A reviewer checks that the run is finished, intact, and of this commit.")
    demo.passgate("verify", "--commit", "HEAD")
