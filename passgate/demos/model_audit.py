"""The story of the model-audit demo."""

from __future__ import annotations

import sys

from passgate._util.resources import shipped
from passgate.demos.demo import Demo
from passgate.errors import Exit
from passgate.language import t

SUBJECT = PREPARED = shipped("examples", "model_audit")
TOOLS = ()

_CONVERT = 'convert=cp "$PASSGATE_MODEL" "$PASSGATE_OUT"'


def play(demo: Demo) -> None:
    demo.tell(t("Three small models are made in {}. The verdicts are predictions: no NPU is used.", demo.root))
    demo.shell(sys.executable, "make_models.py")

    demo.tell(t("A classifier, with work for the Cube and for the Vector unit."))
    demo.passgate("audit", "mixed_ops_demo.onnx", "--target", "ascend")

    demo.tell(t("A Gather reads irregularly. Only the 950 has a SIMT mode for that."))
    demo.passgate("audit", "gather_simt_demo.onnx", "--target", "ascend", "--soc", "950PR_9579")
    demo.passgate("audit", "gather_simt_demo.onnx", "--target", "ascend")

    demo.tell(t("This one fits any device's memory, but its smallest tile does not fit an Ascend core's L1."))
    demo.passgate("audit", "overflow_test.onnx")
    demo.passgate("audit", "overflow_test.onnx", "--target", "ascend", "--verbose", expect=Exit.FAILED)

    demo.tell(t("In the flow, that shuts the gate before the conversion. Here, `cp` takes the place of ATC."))
    demo.start("model-audit", "model=overflow_test.onnx", _CONVERT, expect=Exit.FAILED, then="cleared")

    demo.tell(t("The classifier passes, in a dry run in true fp16 too, and is converted."))
    demo.start("model-audit", "model=mixed_ops_demo.onnx", "dry_run.enabled=true", _CONVERT)
