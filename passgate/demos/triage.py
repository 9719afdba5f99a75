"""The story of the triage demo."""

from __future__ import annotations

import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo
from passgate.errors import Exit
from passgate.language import t

SUBJECT = shipped("examples", "triage", "model")
PREPARED = shipped("examples", "triage", "prepared")
TOOLS = ("cc",)


def play(demo: Demo) -> None:
    demo.tell(t("A small fp16 attention layer with a C kernel is now in {}. It has three faults.", demo.root))
    demo.tell(t("The patches in this demo are prepared. Every run, dump and timing is real, on this machine's CPU."))
    demo.start("triage", f"python={sys.executable}", expect=Exit.FAILED, then="sanitize")

    demo.tell(t("We want to look at accuracy first. The gate refuses: after a memory error, no number is reliable."))
    demo.passgate("run", "--step", "compare", expect=Exit.REFUSED)

    demo.tell(t("The kernel's loop runs one token too far. With that fixed, the run gets to the next fault."))
    demo.apply("1-bounds.patch")
    demo.passgate("run", expect=Exit.FAILED, then="overflow")

    demo.tell(t("Softmax must subtract the maximum before exp. Then comes an error that the cosine does not show."))
    demo.apply("2-softmax.patch")
    demo.passgate("run", expect=Exit.FAILED, then="compare")

    demo.tell(t("The last, partial tile never got its bias. With right results, the run goes on to the profile."))
    demo.apply("3-tail.patch")
    demo.passgate("run")
    demo.passgate("verify")
