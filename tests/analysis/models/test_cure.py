"""What the dry run blames, the nodes that it keeps in fp32, and the shapes that it takes from a sample."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from passgate.analysis.models._kernels import KERNELS
from passgate.analysis.models.audit import audit_model
from passgate.analysis.models.chips import find_chip
from passgate.analysis.models.dry_run import dry_run
from passgate.analysis.models.keep_dtype import read_list, write_list
from passgate.analysis.models.read import read_model
from passgate.analysis.models.samples import read_sampled
from passgate.errors import InputError

LOWEST = np.finfo(np.float32).min


def node(op, inputs, output, **attributes):
    return helper.make_node(op, inputs.split(), [output], **({"name": output} | attributes))


NORM = [
    node("Mul", "x x", "square"),
    node("ReduceMean", "square", "mean"),
    node("Sqrt", "mean", "root"),
    node("Div", "x root", "normal"),
]
MASKED = [node("Softmax", "mask", "weights"), *NORM, node("Add", "normal weights", "y")]


@pytest.fixture
def save(tmp_path):
    def write(nodes, shape=(4,), opset=17, **constants):
        arrays = {name: x if isinstance(x, np.ndarray) else np.float32(x) for name, x in constants.items()}
        graph = helper.make_graph(
            nodes,
            "test",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [onnx.ValueInfoProto(name=nodes[-1].output[0])],
            [numpy_helper.from_array(np.asarray(x), name) for name, x in arrays.items()],
        )
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]), tmp_path / "model.onnx")
        return read_model(tmp_path / "model.onnx")

    return write


@pytest.fixture
def sample(tmp_path):
    def write(*values):
        np.save(tmp_path / "x.npy", np.float32(values))
        return tmp_path / "x.npy"

    return write


def test_a_harmless_mask_is_neither_blamed_nor_kept(save, sample):
    model = save(MASKED, mask=[0, 0, 0, LOWEST])
    assert dry_run(model, sample(1, 2, 3, 4)).verdict == "pass"
    result = dry_run(model, sample(1, 2, 3, 256))
    assert (result.verdict, result.first) == ("fail", "square")
    assert (result.cure.nodes, result.cure.smallest) == (["square", "mean", "root"], True)
    assert 0 < result.cure.rel_l2 < 1e-3


def test_a_mask_that_makes_nan_is_blamed_and_clamping_it_is_tried(save, sample):
    model = save([node("Mul", "hidden lowest", "mask"), *MASKED], hidden=[0, 0, 0, 1], lowest=LOWEST)
    result = dry_run(model, sample(1, 2, 3, 4))
    assert (result.first, result.cure.nodes) == ("mask", ["mask"])
    assert "this is enough" in result.advice[0]
    assert "not enough: square then" in dry_run(model, sample(1, 2, 3, 300)).advice[0]


def test_a_value_that_where_discards_is_not_blamed_for_a_later_overflow(save, sample):
    nodes = [node("Exp", "x", "e"), node("Where", "small e x", "chosen"), *NORM, node("Add", "normal chosen", "y")]
    model = save(nodes, small=np.array([True, True, True, False]))
    assert dry_run(model, sample(1, 2, 3, 300)).first == "square"


def test_a_large_weight_is_harmless_as_a_bound_and_harmful_as_a_divisor(save, sample):
    assert dry_run(save([node("Min", "x top", "y")], top=1e30), sample(1, 2, 3, 4)).verdict == "pass"
    result = dry_run(save([node("Div", "x k", "y")], k=1e5), sample(1e3, 2e3, 3e3, 4e3))
    assert (result.verdict, result.first, result.cure.nodes) == ("fail", "y", ["y"])


def test_headroom_carries_the_list_to_a_larger_input_and_a_short_list_is_extended(save, sample):
    model = save(NORM)
    tight, roomy = (dry_run(model, sample(1, 2, 3, 300), headroom=room).cure.nodes for room in (1, 4))
    assert (tight, roomy) == (["square", "mean"], ["square", "mean", "root"])
    assert dry_run(model, sample(1, 2, 3, 590), keep=roomy).verdict == "pass"
    result = dry_run(model, sample(1, 2, 3, 590), keep=tight)
    assert (result.verdict, result.first, result.kept, result.cure.nodes) == ("fail", "root", tight, roomy)


def test_accuracy_that_rounding_loses_is_cured_with_the_nodes_that_feed_it(save, sample):
    nodes = [node("Relu", "x", "a"), node("Add", "a far", "angle"), node("Identity", "angle", "same")]
    model = save([*nodes, node("Sin", "same", "wave"), node("Neg", "wave", "y")], far=2040)
    result = dry_run(model, sample(0.3, 0.4, 0.6, 0.7))
    assert (result.verdict, result.first, result.cure.nodes) == ("fail", None, ["angle", "same", "wave"])
    assert "rounding" in result.reasons[-1]


def test_a_run_that_stops_only_in_fp16_fails_and_is_cured(save, sample):
    nodes = [node("Mul", "x k", "big"), node("Div", "big k", "back"), node("Cast", "back", "at", to=TensorProto.INT64)]
    result = dry_run(save([*nodes, node("Gather", "table at", "y")], k=5e4, table=range(1, 9)), sample(1, 2, 3, 4))
    assert (result.verdict, result.first, result.cure.nodes) == ("fail", "big", ["big", "back"])


def test_no_time_gives_no_list(save, sample):
    result = dry_run(save(NORM), sample(1, 2, 3, 300), search_seconds=1e-9)
    assert (result.verdict, result.cure) == ("fail", None)
    assert "dry_run.search_time" in result.advice[-1]


def test_a_subgraph_runs_in_fp16_and_is_kept_as_a_whole(save, sample):
    inner = [node("Mul", "x x", "square"), node("Sqrt", "square", "root")]
    branch = helper.make_graph(inner, "branch", [], [helper.make_tensor_value_info("root", TensorProto.FLOAT, [4])])
    model = save([node("If", "yes", "y", then_branch=branch, else_branch=branch)], yes=np.array(True))
    result = dry_run(model, sample(1, 2, 3, 300))
    assert (result.verdict, result.first, result.cure.nodes) == ("fail", "y", ["y"])


def test_both_runs_draw_the_same_noise(save):
    assert dry_run(save([node("RandomNormalLike", "x", "noise"), node("Add", "x noise", "y")])).verdict == "pass"


def test_a_matrix_product_on_a_cube_without_fp32_is_not_promised(save, sample):
    model = save([node("MatMul", "x w", "big"), node("Sqrt", "big", "y")], w=np.full((4, 4), 1e4, np.float32))
    results = [dry_run(model, sample(1, 2, 3, 4), keep=["big", "y"], chip=find_chip(x)) for x in ("910B4", "310P3")]
    assert [each.verdict for each in results] == ["pass", "warning"]


def test_the_file_has_atcs_names_and_nothing_else(save, sample, tmp_path):
    model = save([node("Abs", "x", "a"), node("Mul", "a a", "b", name=""), node("Sqrt", "b", "y", name="")])
    write_list(dry_run(model, sample(1, 2, 3, 300)).cure.nodes, file := tmp_path / "keep.cfg")
    assert file.read_bytes() == b"Mul_0\nSqrt_1\n"
    file.write_bytes(b"\xef\xbb\xbf# ours\r\n\r\nOpType::Sqrt \r\n mul_0\r\n")
    assert read_list(model, file) == ["Mul_0", "Sqrt_1"]
    for content, message in ((b"a\nMul_1", "line 2.*Did you mean 'Mul_0'"), (b"\n", "no node"), (b"\xff", "UTF-8")):
        file.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_list(model, file)


@pytest.mark.parametrize(
    "attributes",
    [{}, {"strides": [2, 3], "pads": [1, 0, 2, 1], "dilations": [1, 2], "output_padding": [1, 2]}, {"group": 2}],
)
def test_the_quick_transposed_convolution_agrees_with_onnxs(attributes):
    chance, groups = np.random.default_rng(0), attributes.get("group", 1)
    x, w, bias = (chance.standard_normal(shape, "float32") for shape in ((2, 4, 3, 4), (4, 2, 3, 2), (2 * groups,)))

    def run(x, w, bias, kernels=None, **attributes):
        evaluator = ReferenceEvaluator(node("ConvTranspose", "x w b", "y", **attributes), new_ops=kernels)
        return evaluator.run(None, {"x": x, "w": w, "b": bias})[0]

    parts = zip(np.split(x, groups, 1), np.split(w, groups), np.split(bias, groups), strict=True)
    expected = np.concatenate([run(*part, **attributes | {"group": 1}) for part in parts], 1)
    np.testing.assert_allclose(run(x, w, bias, KERNELS, **attributes), expected, atol=1e-5)


def test_shapes_that_depend_on_the_data_come_from_the_sample(save, sample):
    nodes = [node("NonZero", "x", "at"), node("Gather", "x at", "found"), node("Mul", "found found", "y")]
    model = save(nodes, shape=["n"])
    result = audit_model(read_sampled(model.path, {}, {}, lambda: sample(0, 5, 0, 6, 7)))
    assert (result.verdict, result.inputs, result.outputs) == ("warning", {"x": [5]}, {"y": [1, 3]})
    assert [each.node for each in result.findings if each.label == "Sampled Shape"] == ["", "at"]
    unsampled = audit_model(read_sampled(model.path, {}, {"n": 5}, lambda: None))
    assert unsampled.verdict == "inconclusive"
    assert "--inputs" in unsampled.advice[0]
    with pytest.raises(InputError, match="the model takes"):
        read_sampled(model.path, {}, {"n": 9}, lambda: sample(1, 2))


def test_a_sample_that_cannot_be_run_leaves_the_shape_unknown(save, sample):
    model = save([node("Unheard", "x", "y")])
    result = audit_model(read_sampled(model.path, {}, {}, lambda: sample(1, 2, 3, 4)))
    assert result.verdict == "inconclusive"
    assert "cannot be run on the sample" in result.advice[0]


def test_an_opset_that_atc_refuses_is_one_finding(save):
    result = audit_model(save([node("Relu", "x", "a"), node("Tanh", "a", "y")], opset=20), "ascend")
    assert [(each.level, each.label) for each in result.findings if each.level != "info"] == [("fail", "Opset Range")]
    assert {each.support for each in result.operators} == {"refused"}
