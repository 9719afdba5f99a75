"""The story of `passgate demo precision`: a numpy kernel is narrowed down to its one wrong operation."""

from __future__ import annotations

import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo, commit
from passgate.errors import Exit

SUBJECT = shipped("examples", "precision", "kernel")
PREPARED = shipped("examples", "precision", "prepared")
TOOLS: tuple[str, ...] = ()


def play(demo: Demo, language: str) -> None:
    demo.tell(f"A tiled layer normalisation, now in {demo.root}, disagrees with its golden. It writes PyPTO's files.")
    demo.tell("The patches in this demo are prepared. Every tensor is computed and compared as you watch.")
    settings = ("--set", f"python={sys.executable}", "--set", f"language={language}")
    demo.passgate("start", "precision", *settings, expect=Exit.WAITING, then="probe")

    demo.tell("The checkpoints are neighbours, but many operations lie between them. We add one in the middle.")
    demo.apply("1-halve.patch")
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="probe")

    demo.tell("That one matches, so the fault lies after it. One more leaves a single operation.")
    demo.apply("2-halve-again.patch")
    demo.passgate("submit", "probe")
    demo.passgate("run", expect=Exit.WAITING, then="fix")

    demo.tell("Our checkpoints are set aside. Bending the golden makes everything match, and is no fix.")
    demo.apply("3-bend-the-golden.patch")
    demo.passgate("submit", "fix")
    demo.passgate("run", expect=Exit.WAITING, then="fix")
    demo.passgate("revert")

    demo.tell("The real fix divides by the right width.")
    demo.apply("4-fix.patch")
    commit(demo.root, "Divide the squares by the hidden width")
    demo.passgate("submit", "fix", demo.prepared / "fix.md")
    demo.passgate("run")
