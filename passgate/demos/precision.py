"""The story of `passgate demo precision`: a numpy kernel is narrowed down to its one wrong operation."""

from __future__ import annotations

import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo, commit
from passgate.errors import Exit
from passgate.language import t

SUBJECT = shipped("examples", "precision", "kernel")
PREPARED = shipped("examples", "precision", "prepared")
TOOLS: tuple[str, ...] = ()


def play(demo: Demo) -> None:
    demo.tell(t("A tiled LayerNorm, in {}, disagrees with its golden. It writes PyPTO's files.", demo.root))
    demo.tell(t("The patches in this demo are prepared. Every tensor is computed and compared as you watch."))
    demo.start("precision", f"python={sys.executable}", expect=Exit.WAITING, then="probe")

    demo.tell(t("The checkpoints are neighbours, but many operations lie between them. We add one in the middle."))
    demo.apply("1-halve.patch")
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="probe")

    demo.tell(t("That one matches, so the fault lies after it. One more leaves a single operation."))
    demo.apply("2-halve-again.patch")
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="fix")

    demo.tell(t("Our checkpoints are set aside. Changing the golden makes everything match, and is no fix."))
    demo.apply("3-bend-the-golden.patch")
    demo.passgate("submit", "fix")
    demo.passgate("run", expect=Exit.WAITING, then="fix")
    demo.passgate("revert")

    demo.tell(t("The real fix divides by the right width."))
    demo.apply("4-fix.patch")
    commit(demo.root, t("Divide the squares by the hidden width"))
    demo.passgate("submit", "fix", demo.note("fix.md"))
    demo.passgate("run")
