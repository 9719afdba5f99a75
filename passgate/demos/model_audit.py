"""The story of the model-audit demo."""

from __future__ import annotations

import subprocess
import sys

from passgate._util.resources import shipped
from passgate.cli.output import say
from passgate.demos.demo import Demo
from passgate.errors import Exit

SUBJECT = PREPARED = shipped("examples", "model_audit")
TOOLS = ()

_CONVERT = 'convert=cp "$PASSGATE_MODEL" "$PASSGATE_OUT"'


def play(demo: Demo, language: str) -> None:
    demo.tell(f"Three small models are made in {demo.root}. The verdicts are predictions: there is no NPU here.")
    say("$ python make_models.py")
    subprocess.run([sys.executable, "make_models.py"], cwd=demo.root, check=True)

    demo.tell("A classifier, with work for the Cube and for the Vector unit.")
    demo.passgate("audit", "mixed_ops_demo.onnx", "--target", "ascend")

    demo.tell("A Gather reads irregularly. Only the 950 has a SIMT mode for that.")
    demo.passgate("audit", "gather_simt_demo.onnx", "--target", "ascend", "--soc", "950PR_9579")
    demo.passgate("audit", "gather_simt_demo.onnx", "--target", "ascend")

    demo.tell("This one fits any device's memory, but its smallest tile does not fit an Ascend core's L1.")
    demo.passgate("audit", "overflow_test.onnx")
    demo.passgate("audit", "overflow_test.onnx", "--target", "ascend", "--verbose", expect=Exit.FAILED)

    demo.tell("In the flow, that shuts the gate before the conversion. A copy stands in for ATC here.")
    settings = ("--set", _CONVERT, "--set", f"language={language}")
    demo.passgate(
        "start", "model-audit", "--set", "model=overflow_test.onnx", *settings, expect=Exit.FAILED, then="cleared"
    )

    demo.tell("The classifier passes, in a dry run in true fp16 too, and is converted.")
    demo.passgate(
        "start", "model-audit", "--set", "model=mixed_ops_demo.onnx", "--set", "dry_run.enabled=true", *settings
    )
