"""The story of the triage demo."""

from __future__ import annotations

import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo
from passgate.errors import Exit

SUBJECT = shipped("examples", "triage", "model")
PREPARED = shipped("examples", "triage", "prepared")
TOOLS = ("cc",)


def play(demo: Demo, language: str) -> None:
    demo.tell(f"A small fp16 attention layer with a C kernel is now in {demo.root}. It has three faults.")
    demo.tell("The patches in this demo are prepared. Every run, dump and timing is real, on this machine's CPU.")
    settings = ("--set", f"python={sys.executable}", "--set", f"language={language}")
    demo.passgate("start", "triage", *settings, expect=Exit.FAILED, then="sanitize")

    demo.tell("We would rather look at accuracy. The gate refuses: a memory error spoils every later number.")
    demo.passgate("run", "--step", "compare", expect=Exit.REFUSED)

    demo.tell("The kernel's loop runs one token too far. With that fixed, the run gets to the next fault.")
    demo.apply("1-bounds.patch")
    demo.passgate("run", expect=Exit.FAILED, then="overflow")

    demo.tell("Softmax must subtract the maximum before exp. Then comes an error that the cosine does not show.")
    demo.apply("2-softmax.patch")
    demo.passgate("run", expect=Exit.FAILED, then="compare")

    demo.tell("The last, partial tile never got its bias. Once the results are right, the run goes on to the profile.")
    demo.apply("3-tail.patch")
    demo.passgate("run")
    demo.passgate("verify")
