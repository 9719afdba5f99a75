import runpy
import shutil
from contextlib import chdir
from pathlib import Path

import onnx
import pytest

from passgate.resources import shipped


@pytest.fixture
def models(project):
    project.write(".gitignore", "*.onnx\n*.bin\n")
    with chdir(project.root):
        runpy.run_path(str(shipped("examples", "model_audit", "make_models.py")))
    return project


def start(models, *settings, code):
    settings = ('convert=cp "$PASSGATE_MODEL" "$PASSGATE_OUT/converted"', *settings)
    words = [word for setting in settings for word in ("--set", setting)]
    return models("start", "model-audit", *words, "--json", code=code).json


def test_a_failed_audit_has_a_report_and_shuts_the_gate_until_the_model_changes(models):
    shutil.copy(models.root / "overflow_test.onnx", models.root / "model.onnx")
    status = start(models, "model=model.onnx", code=1)
    assert "dilated_conv3d" in status["reasons"][0]["message"]
    assert "dilated_conv3d" in Path(status["report"]).read_text()
    assert models.receipts("generic")[0]["facts"]["verdict"] == "pass"
    models("run", "--step", "convert", code=3)

    shutil.copy(models.root / "mixed_ops_demo.onnx", models.root / "model.onnx")
    assert models.states()["ascend"] == "stale"
    status = models("run", "--set", "dry_run.enabled=true", "--json", code=0).json
    assert (models.evidence("convert") / "converted").read_bytes() == (models.root / "model.onnx").read_bytes()
    assert "fp16 agrees with fp32" in Path(status["report"]).read_text()
    assert (Path(status["report"]).parent / "memory.svg").is_file()


def test_unbound_shapes_are_refused_until_they_are_bound(models):
    proto = onnx.load(models.root / "gather_simt_demo.onnx")
    for value in (proto.graph.input[0], proto.graph.output[0]):
        value.type.tensor_type.shape.dim[0].dim_param = "tokens"
    onnx.save(proto, models.root / "model.onnx", save_as_external_data=True, location="weights.bin")
    assert "tokens" in start(models, "model=model.onnx", "language=zh", code=3)["reasons"][0]["message"]
    models("run", "--set", "input_shapes=tokens=8", code=0)

    weights = models.root / "weights.bin"
    weights.write_bytes(weights.read_bytes()[::-1])
    assert "weights.bin" in models("verify", code=3).out
