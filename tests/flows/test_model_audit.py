import runpy
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from passgate._util.resources import shipped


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


def save(project, op, inputs=("x", "w"), shape=(4,), weight=1.0):
    """One node, with its weights in a file of their own. Neither is in the current folder."""
    graph = helper.make_graph(
        [helper.make_node(op, inputs, ["y"])],
        "g",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [None, None] if op == "NonZero" else shape)],
        [numpy_helper.from_array(np.full(4, weight, np.float32), "w")],
    )
    project.write(".gitignore", "nets/\n")
    shutil.rmtree(project.root / "nets", ignore_errors=True)
    (project.root / "nets").mkdir()
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, project.root / "nets/m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    return "model=nets/m.onnx"


def test_a_failed_dry_run_that_is_turned_off_stays_on_the_record(project):
    start(project, save(project, "Mul", weight=1e6), "dry_run.enabled=true", code=1)
    project("run", "--set", "dry_run.enabled=false", code=0)
    assert "dry-run: failed, and was then left out" in project("verify", code=0).out
    assert "**the check was left out**" in project("report").out


def test_a_looser_limit_is_shown_and_mended_weights_are_run_again(project):
    start(project, save(project, "Mul", weight=1e6), "dry_run.enabled=true", "dry_run.tolerance=0", code=1)
    save(project, "Mul", weight=1.1)
    assert "relative L2" in project("run", code=1).text
    project("run", "--set", "dry_run.tolerance=0.5", code=0)
    assert "dry_run.tolerance: 0.0 → 0.5" in project("report").out


def test_the_way_on_from_an_unknown_shape_fits_its_cause(project):
    start(project, save(project, "Relu", ["x"], ["a", "b"]), "input_shapes=a=2", code=3)
    command = project("next").out.partition("next: ")[2].strip()
    project.follow(command.replace("SIZE", "3"), code=0)
    assert "[2, 3]" in project("report").out.replace("\\", "")
    (reason,) = start(project, save(project, "NonZero", ["x"]), code=3)["reasons"]
    assert "cut the model" in reason["message"]
    assert "input_shapes" not in str(reason)


def test_an_invalid_model_reaches_its_report_though_it_cannot_be_run(project):
    status = start(project, save(project, "Mul", shape=[3]), "dry_run.enabled=true", code=1)
    assert status["reasons"][0]["message"].count("Invalid Model") == 1
    assert "Invalid Model" in Path(status["report"]).read_text()


def test_the_checker_lets_atcs_own_operators_by_and_no_others(project):
    start(project, save(project, "AscendDequant"), code=0)
    assert "checker" in start(project, save(project, "AscendDequant", ["x", "none"]), code=1)["reasons"][0]["message"]
    assert "checker" in start(project, save(project, "Unheard"), code=1)["reasons"][0]["message"]


def test_settings_that_do_not_agree(project):
    words = ["start", "model-audit", "--set", save(project, "Mul"), "--set"]
    assert "not a known chip" in project(*words, "soc=910X", code=2).err
    shown = project(*words, "dry_run.inputs=.gitignore", "--set", "convert=: --soc_version=Ascend310P3", code=3).text
    assert "without dry_run.enabled" in shown
    assert "converts for Ascend310P3" in shown
    assert "left nothing" in project.follow(shown.partition("next: ")[2].splitlines()[0], code=0).text
    project(*words, 'convert=echo --soc_version=Ascend910B4 > "$PASSGATE_OUT/m.om"', "--strict", code=0)


def test_a_conversion_that_names_its_folder_must_write_there(project):
    status = start(project, save(project, "Mul"), 'convert=: > "$PASSGATE_OUT/m.om"', code=1)
    assert "wrote nothing" in status["reasons"][0]["message"]


def test_the_way_on_from_an_overflow_is_its_list_which_the_conversion_must_use(project):
    np.save(project.root / "x.npy", np.float32([1, 2, 3, 4]))
    settings = save(project, "Mul", shape=["n"], weight=1e6), "dry_run.enabled=true", "dry_run.inputs=x.npy"
    status = start(project, *settings, 'convert=echo --framework=5 > "$PASSGATE_OUT/m.om"', code=1)
    (reason,) = status["reasons"]
    assert "Keeping 1 of 1 nodes" in reason["message"]
    assert (Path(status["report"]).parent / "dry-run/keep_dtype.cfg").read_text() == "Mul_0\n"
    assert "does not give that list to ATC" in project.follow(reason["command"], code=3).text
    project("run", "--set", 'convert=cp "$PASSGATE_KEEP_DTYPE" "$PASSGATE_OUT/m.om"', code=0)
    assert (project.evidence("convert") / "m.om").read_text() == "Mul_0\n"
    assert project.receipts("dry-run")[-1]["facts"]["verdict"] == "pass"
