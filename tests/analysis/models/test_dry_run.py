import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from passgate.analysis.models._retype import retype
from passgate.analysis.models.dry_run import dry_run
from passgate.analysis.models.fp16 import scan_constants
from passgate.analysis.models.read import read_model
from passgate.errors import InputError


def model_of(tmp_path, nodes, **constants):
    graph = helper.make_graph(
        [helper.make_node(op, inputs, [output]) for op, inputs, output in nodes],
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [4])],
        [helper.make_tensor_value_info(nodes[-1][2], TensorProto.FLOAT, [4])],
        [numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "model.onnx")
    return read_model(tmp_path / "model.onnx")


def given(tmp_path, *values):
    np.save(tmp_path / "input.npy", np.array(values, np.float32))
    return tmp_path / "input.npy"


def test_an_overflow_that_fp32_hides_is_found_with_real_inputs_and_not_promised_without(tmp_path):
    model = model_of(tmp_path, [("Mul", ["x", "x"], "square"), ("Sqrt", ["square"], "y")])
    seeded = dry_run(model)
    assert (seeded.verdict, seeded.seeded, scan_constants(model)) == ("pass", ["x"], [])
    result = dry_run(model, given(tmp_path, 1, 2, 3, 300))
    assert (result.verdict, result.first, result.outputs["y"].inf) == ("fail", "Mul_0", 1)
    assert result.advice


def test_a_masks_minus_infinity_does_no_harm_until_it_meets_a_zero(tmp_path):
    masked = model_of(tmp_path, [("Add", ["x", "mask"], "a"), ("Softmax", ["a"], "y")], mask=[0, 0, 0, -1e30])
    assert dry_run(masked).verdict == "pass"
    nodes = [("Mul", ["keep", "lowest"], "mask"), ("Add", ["x", "mask"], "a"), ("Softmax", ["a"], "y")]
    trapped = model_of(tmp_path, nodes, keep=[0, 0, 0, 1], lowest=-3e38)
    assert (dry_run(trapped).verdict, dry_run(trapped).first_nan) == ("fail", "Mul_0")
    assert [(trap.name, trap.kind) for trap in scan_constants(trapped)] == [("lowest", "overflow")]


def test_an_overflow_that_a_later_node_makes_good_is_a_warning(tmp_path):
    model = model_of(tmp_path, [("Exp", ["x"], "e"), ("Tanh", ["e"], "y")])
    assert dry_run(model, given(tmp_path, 1, 2, 3, 20)).verdict == "warning"


def test_a_lone_tiny_constant_is_a_trap_and_a_tiny_weight_is_not(tmp_path):
    nodes = [("Add", ["x", "epsilon"], "a"), ("MatMul", ["a", "w"], "y")]
    model = model_of(tmp_path, nodes, epsilon=1e-12, w=np.eye(4) + 1e-12)
    assert [(trap.name, trap.kind) for trap in scan_constants(model)] == [("epsilon", "underflow")]


def test_nan_in_fp32_proves_nothing(tmp_path):
    model = model_of(tmp_path, [("Log", ["x"], "y")])
    assert dry_run(model, given(tmp_path, -1, 1, 1, 1)).verdict == "inconclusive"
    with pytest.raises(InputError, match="the model takes"):
        dry_run(model, given(tmp_path, 1))


def test_the_sample_with_a_hidden_overflow(tmp_path, samples):
    result = dry_run(read_model(samples / "onnx/models/fp16_hidden_overflow.onnx"), given(tmp_path, 300))
    assert (result.verdict, result.first) == ("fail", "Mul_0")


@pytest.mark.real
def test_minilms_trap_is_found_both_ways_and_clamping_mends_it(tmp_path):
    if not (folder := os.environ.get("PASSGATE_TEST_MINILM")):
        pytest.skip("set PASSGATE_TEST_MINILM to the folder of Xenova/all-MiniLM-L6-v2's model.onnx")
    path = next(Path(folder).rglob("model.onnx"))
    ids = np.array([[101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102, 0, 0, 0, 0]])
    np.savez(tmp_path / "in.npz", input_ids=ids, attention_mask=ids > 0, token_type_ids=ids * 0)
    dims = {"batch_size": 1, "sequence_length": 16}
    model = read_model(path, {}, dims)
    assert [trap.node for trap in scan_constants(model) if trap.kind == "overflow"] == ["/Constant_1"]
    result = dry_run(model, tmp_path / "in.npz")
    assert (result.verdict, result.first, result.first_nan) == ("fail", "/Constant_1", "/Mul")
    assert result.outputs["last_hidden_state"].nan == 6144

    proto = onnx.load(path)
    (constant,) = (node for node in proto.graph.node if node.name == "/Constant_1")
    constant.attribute[0].t.CopyFrom(numpy_helper.from_array(np.array(-65504, np.float32)))
    onnx.save(proto, tmp_path / "clamped.onnx")
    fixed = dry_run(read_model(tmp_path / "clamped.onnx", {}, dims), tmp_path / "in.npz")
    assert fixed.verdict == "pass"
    assert fixed.outputs["last_hidden_state"].max_abs == pytest.approx(0.00884, rel=0.3)


def test_a_model_that_is_stored_in_fp16_is_widened_for_the_reference(tmp_path):
    model_of(tmp_path, [("Mul", ["x", "k"], "big"), ("Div", ["big", "k"], "y")], k=1000)
    retype(proto := onnx.load(tmp_path / "model.onnx"), "float16")
    onnx.save(proto, tmp_path / "half.onnx")
    result = dry_run(read_model(tmp_path / "half.onnx"), given(tmp_path, 1, 2, 3, 300))
    assert (result.first, result.cure) == ("Mul_0", None)  # ATC would keep fp16
    assert "export it in fp32" in result.advice[-1]


def test_zeros_prove_nothing(tmp_path):
    shifted = model_of(tmp_path, [("Add", ["x", "k"], "y")], k=1)
    assert dry_run(shifted, given(tmp_path, 0, 0, 0, 0)).summary == "the inputs are all zeros"
    dead = model_of(tmp_path, [("Relu", ["x"], "y")])
    assert dry_run(dead, given(tmp_path, -1, -2, -3, -4)).verdict == "inconclusive"
    assert dry_run(dead, given(tmp_path, -1, -2, -3, 4)).verdict == "pass"


def test_an_input_beyond_fp16_is_not_blamed_on_its_reader(tmp_path):
    result = dry_run(model_of(tmp_path, [("Sqrt", ["x"], "y")]), given(tmp_path, 1, 2, 3, 1e6))
    assert (result.verdict, result.first) == ("fail", "the input 'x'")
    assert "Scale the input" in result.advice[0]


def test_fractions_are_not_cut_to_fit_an_integer_input(tmp_path):
    model_of(tmp_path, [("Abs", ["x"], "y")])
    proto = onnx.load(tmp_path / "model.onnx")
    for value in (*proto.graph.input, *proto.graph.output):
        value.type.tensor_type.elem_type = TensorProto.INT64
    onnx.save(proto, tmp_path / "model.onnx")
    model = read_model(tmp_path / "model.onnx")
    assert dry_run(model, given(tmp_path, 1, 2, 3, 4)).verdict == "pass"
    with pytest.raises(InputError, match="int64 cannot hold"):
        dry_run(model, given(tmp_path, 1, 2, 3, 0.5))
