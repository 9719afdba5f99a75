import json
import os
import shutil
from pathlib import Path

import numpy
import onnx
import onnx.parser
import pytest

from passgate.analysis.models.costs import costs
from passgate.analysis.models.read import from_proto, read_model

LIGHT = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
HEADER = '<ir_version: 8, opset_import: ["": %d, "com.microsoft": 1, "acme": 1]>'


def ones(*shape, dtype="float32"):
    return numpy.ones(shape, dtype)


def costs_of(text, opset=17, **stored):
    proto = onnx.parser.parse_model(f"{HEADER % opset} g {text}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(numpy.asarray(v), k) for k, v in stored.items())
    return costs(from_proto(proto))


def test_a_shared_transposed_weight_counts_once_and_an_unused_one_never():
    found = costs_of(
        "(float[2,8] x) => (float[2,8] y) { t = Transpose(w)  h = MatMul(x, w)  y = MatMul(h, t) }",
        w=ones(8, 4),
        unused=ones(9),
    )
    assert (found.macs, found.parameters, found.weight_bytes) == (128, 32, 128)


def test_a_dequantised_weight_counts_as_stored_and_its_scales_only_take_room():
    found = costs_of(
        """(float[2,8] x) => (float[2,4] y) {
            w = DequantizeLinear(q, scale, zero)  b = DequantizeLinear(bias, step)  y = Gemm(x, w, b) }""",
        q=ones(8, 4, dtype="int8"),
        scale=ones(4),
        zero=ones(4, dtype="int8"),
        bias=ones(4, dtype="int32"),
        step=ones(),
    )
    assert (found.weight_types, found.weight_bytes) == ({"int8": 32, "int32": 4}, 32 + 16 + 4 + 16 + 4)


def test_packed_weights_are_counted_unpacked():
    found = costs_of(
        "(float[2,32] x) => (float[2,5] y) { y = com.microsoft.MatMulNBits<K=32, N=5, bits=4>(x, w, s) }",
        w=ones(5, 1, 16, dtype="uint8"),
        s=ones(5),
    )
    assert (found.macs, found.weight_types, found.weight_bytes) == (320, {"uint4": 160}, 100)


def test_shapes_bounds_literals_and_zeros_of_an_input_s_size_are_no_parameters():
    found = costs_of(
        """(float[4] x) => (float[1,1,4,4] y) {
            size = Shape(x)  zeros = ConstantOfShape(size)  a = Add(x, zeros)
            half = Constant<value = float {0.5}>()  b = Mul(a, half)  c = Clip(b, low)
            d = Mul(c, gain)  e = Reshape(d, shape)  y = Resize(e, , scales) }""",
        low=ones(),
        gain=ones(4),
        shape=[1, 1, 2, 2],
        scales=numpy.float32([1, 1, 2, 2]),
    )
    assert found.parameters == 4


def test_the_axes_that_normalise_a_weight_are_no_parameters():
    found = costs_of(
        "(float[1,8] x) => (float[1,4] y) { n = ReduceSum(v, axes)  w = Div(v, n)  y = MatMul(x, w) }",
        v=ones(8, 4),
        axes=[0],
    )
    assert found.weight_types == {"float32": 32}


def test_a_block_quantised_weight_is_counted_unpacked():
    found = costs_of(
        """(float[1,2] x) => (float[1,32] y) {
            w = DequantizePacked<format = "gguf:q4_0", shape = [2, 32]>(blocks)  y = MatMul(x, w) }""",
        opset=29,
        blocks=ones(36, dtype="uint8"),
    )
    assert (found.macs, found.weight_types, found.weight_bytes) == (64, {"gguf:q4_0": 64}, 36)


def test_a_size_that_depends_on_the_data_gets_a_bound_and_no_peak():
    found = costs_of("(float[4,4] x) => (int64[2,?] y) { y = NonZero(x) }")
    assert (found.peak_activation_bytes, found.nodes[0].written_bytes) == (None, 256)
    assert "at most 256 bytes" in found.nodes[0].arithmetic


def test_a_product_of_weights_is_not_part_of_a_run():
    found = costs_of(
        "(float[1,8] x) => (float[1,4] y) { w = MatMul(a, b)  y = MatMul(x, w) }", a=ones(8, 2), b=ones(2, 4)
    )
    assert (found.macs, found.parameters, found.live_bytes) == (32, 24, [32, 48])


def test_a_tensor_lives_until_its_last_reader_and_an_output_to_the_end():
    found = costs_of(
        """(float[10] x) => (float[10] early, float[1] y) {
            early = Relu(x)  [widen] wide = Concat<axis=0>(x, x)  sum = ReduceSum(wide)  y = Neg(sum) }"""
    )
    assert (found.live_bytes, found.peak_activation_bytes, found.peak_node) == ([80, 160, 124, 48], 160, "widen")


def test_a_gather_reads_only_the_rows_that_it_picks():
    (gather,) = costs_of("(int64[2] i) => (float[2,4] y) { y = Gather(table, i) }", table=ones(100, 4)).nodes
    assert (gather.read_bytes, gather.written_bytes) == (32 + 16, 32)


BRANCHES = """(float[1,8] x, bool given) => (float[1,1] y) {
    h = Relu(x)
    y = If(%s) <
        then_branch = a () => (float[1,1] r) { p = MatMul(h, wide)  r = ReduceSum(p) },
        else_branch = b () => (float[1,1] r) { p = MatMul(h, narrow)  r = ReduceSum(p) }> }"""


def test_branches_give_a_range_and_keep_what_they_capture_alive():
    found = costs_of(BRANCHES % "given", wide=ones(8, 20), narrow=ones(8, 2))
    assert (found.macs_least, found.macs, found.parameters) == (16, 160, 176)
    assert found.peak_activation_bytes == 1 + 32 + 80 + 4


def test_a_branch_that_cannot_run_costs_nothing():
    found = costs_of(BRANCHES % "fixed", wide=ones(8, 20), narrow=ones(8, 2), fixed=False)
    assert (found.macs_least, found.macs) == (16, 16)
    assert found.peak_activation_bytes == 1 + 32 + 32


@pytest.mark.parametrize(
    ("controls", "goes_on", "least", "most"),
    [
        ("five, yes", "Identity(c)", 80, 80),
        ("five, yes", "Identity(flag)", 16, 80),
        ("five, flag", "Identity(c)", 0, 80),
        ("n, yes", "Identity(c)", 0, None),
        ("endless, yes", "Identity(flag)", 16, None),
    ],
)
def test_a_loop_counts_each_trip_or_says_that_it_cannot(controls, goes_on, least, most):
    found = costs_of(
        f"""(float[1,4] x, int64 n, bool flag) => (float[1,4] y) {{
            y = Loop({controls}, x) <body = b (int64 i, bool c, float[1,4] s) => (bool more, float[1,4] t) {{
                more = {goes_on}  t = MatMul(s, w) }}> }}""",
        w=ones(4, 4),
        five=5,
        yes=True,
        endless=2**63 - 1,
    )
    assert (found.macs_least, found.macs, found.parameters) == (least, most, 16)
    assert found.uncounted == ([] if most else [found.nodes[0].node.name])
    assert found.nodes[-1].macs == (most or 16)


def test_a_scan_takes_a_trip_for_each_slice_of_its_axis():
    found = costs_of(
        """(float[4,7] x) => (float[7,3] y) {
            y = Scan(x) <num_scan_inputs = 1, scan_input_axes = [-1],
                body = b (float[4] column) => (float[3] t) { t = MatMul(column, w) }> }""",
        w=ones(4, 3),
    )
    assert (found.macs_least, found.macs_by_op) == (84, {"MatMul": 84})


def test_an_unknown_operator_leaves_only_a_lower_bound():
    found = costs_of(
        "(float[2,8] x) => (float[2,4] y) { h = MatMul(x, w)  y = acme.Mix(h, v) }", w=ones(8, 4), v=ones(3)
    )
    assert (found.macs, found.macs_least, found.parameters) == (None, 64, 35)
    assert found.uncounted == [found.nodes[1].node.name]


def test_an_unbound_dimension_leaves_only_the_parameters():
    found = costs_of("(float[N,8] x) => (float[N,4] y) { y = MatMul(x, w) }", w=ones(8, 4))
    assert (found.macs, found.peak_activation_bytes, found.peak_node, found.parameters) == (None, None, None, 32)


@pytest.fixture
def expected(samples):
    return json.loads((samples / "onnx" / "expected.json").read_text())


def assert_matches(found, wanted):
    assert (found.macs, found.macs_by_op) == (wanted["macs_matrix"], wanted["macs_by_op"])
    assert (found.peak_activation_bytes, found.peak_node) == (wanted["peak_live_bytes"], wanted["peak_node"])
    assert found.live_bytes[wanted["peak_node_index"]] == wanted["peak_live_bytes"]


@pytest.mark.parametrize("name", ["light_resnet50", "light_squeezenet", "light_shufflenet", "light_vgg19"])
def test_image_models_match_a_real_run(expected, name):
    found, wanted = costs(read_model(LIGHT / f"{name}.onnx")), expected["real_models"][name]
    assert_matches(found, wanted)
    assert found.parameters == wanted["float_constant_elements_read_by_runtime_nodes"]


@pytest.mark.real
@pytest.mark.parametrize(("name", "file"), [("minilm", "model.onnx"), ("minilm_quantized", "model_quantized.onnx")])
def test_minilm_matches_a_real_run(expected, name, file):
    if not (folder := os.environ.get("PASSGATE_TEST_MINILM")):
        pytest.skip("PASSGATE_TEST_MINILM does not name MiniLM's folder")
    found = costs(read_model(next(Path(folder).rglob(file)), dims={"batch_size": 1, "sequence_length": 128}))
    assert_matches(found, expected["real_models"][name])
    # Less its 512 position indices. Quantising changes the weights' type, not their number.
    assert found.parameters == expected["real_models"]["minilm"]["initializer_elements"] - 512


def test_small_models_match_their_worked_figures(samples, expected):
    fields = {
        "macs": "macs",
        "macs_max": "macs",
        "macs_min": "macs_least",
        "params": "parameters",
        "bias_adds": "bias_adds",
        "peak_live_bytes": "peak_activation_bytes",
    }
    found, wanted = {}, {}
    for name, case in expected["small_models"].items():
        result = costs(read_model(samples / "onnx" / "models" / name, dims=case["expect"].get("bind", {})))
        for key in fields.keys() & case["expect"].keys():
            found[name, key], wanted[name, key] = getattr(result, fields[key]), case["expect"][key]
    assert wanted
    assert found == wanted


def test_external_weights_are_counted_without_their_file(samples, tmp_path):
    alone = shutil.copy(samples / "onnx" / "models" / "external_data.onnx", tmp_path)
    assert costs(read_model(Path(alone))).parameters == 32
