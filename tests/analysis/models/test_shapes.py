import onnx.parser
import pytest

from passgate.analysis.models._weights import weights
from passgate.analysis.models.audit import audit_model
from passgate.analysis.models.read import from_proto


def read(text, opset=17):
    header = f'<ir_version: 9, opset_import: ["": {opset}, "com.microsoft": 1, "mine": 1]>'
    return from_proto(onnx.parser.parse_model(header + text))


def shapes(text, opset=17):
    model = read(text, opset)
    assert model.problems == []
    return [value.shape for value in model.graph.outputs]


def test_a_computed_shape_is_followed():
    assert shapes("""g (float[2,3,4] x) => (float[] y) <int64[1] first = {0}, int64[1] rest = {-1}> {
        s = Shape(x)  n = Gather(s, first)  to = Concat<axis=0>(n, rest)  y = Reshape(x, to) }""") == [(2, 12)]


def test_integers_divide_towards_zero():
    model = read("g () => (int64[] y) <int64[2] a = {-7, 7}, int64 b = {2}> { y = Div(a, b) }")
    assert model.graph.outputs[0].known.tolist() == [-3, 3]


def test_a_declared_shape_is_not_believed_where_the_data_decides():
    assert shapes("g (float[2,3] x) => (int64[2,6] y) { y = NonZero(x) }") == [(2, None)]


def test_an_old_dropout_mask():
    assert shapes("g (float[2,3] x) => (float[] mask) { y, mask = Dropout(x) }", opset=9) == [(2, 3)]


def test_random_values_are_no_constants():
    assert not read("g () => (float[] y) <float[1] a = {1}> { y = RandomUniformLike(a) }").graph.outputs[0].constant


BRANCHES = """y = If(c) <then_branch = a () => (float[] p) { p = Relu(x) },
    else_branch = b () => (float[] q) { q = Concat<axis=0>(x, x) }>"""


def test_branches_keep_what_they_agree_on_and_share_what_they_capture():
    graph = read(f"g (float[2,3] x, bool c) => (float[] y) {{ {BRANCHES} }}").graph
    assert graph.outputs[0].shape == (None, 3)
    assert graph.nodes[0].graphs["then_branch"].nodes[0].inputs[0] is graph.inputs[0]


def test_a_constant_condition_picks_its_branch():
    assert shapes(f"g (float[2,3] x) => (float[] y) <bool c = {{0}}> {{ {BRANCHES} }}") == [(4, 3)]


def test_a_branch_that_its_guard_rules_out_need_have_no_shape():
    result = audit_model(
        read("""g (float[2,3] x) => (float[] y) <int64[1] one = {1}> {
        s = Shape(x)  n = Gather(s, one)  c = Equal(n, one)
        y = If(c) <then_branch = a () => (float[] p) { r = Relu(x)  t = Tanh(r)  p = Squeeze(t, one) },
            else_branch = b () => (float[] q) { q = Identity(x) }> }""")
    )
    assert (result.verdict, result.peak_activation_bytes, result.fusions) == ("pass", 48, [])


@pytest.mark.parametrize(
    ("step", "condition", "expected"),
    [
        ("Relu(v)", "Identity(go)", [(2, 3), (5, 2, 3)]),
        ("Relu(v)", "Identity(c)", [(2, 3), (None, 2, 3)]),
        ("Concat<axis=0>(v, x)", "Identity(go)", [(None, 3), (5, None, 3)]),
    ],
)
def test_loops(step, condition, expected):
    text = f"""g (float[2,3] x, bool c) => (float[] y, float[] all) <int64 n = {{5}}, bool yes = {{1}}> {{
        y, all = Loop(n, yes, x) <body = b (int64 i, bool go, float[2,3] v) => (bool more, float[] w, float[] o) {{
            more = {condition}  w = {step}  o = Neg(v) }}> }}"""
    assert shapes(text) == expected


def test_scan_axes():
    assert shapes("""g (float[3] s, float[3,7] x) => (float[] y, float[] all) {
        y, all = Scan(s, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [-1],
            body = b (float[] v, float[] e) => (float[] w, float[] o) { w = Add(v, e)  o = Neg(w) }> }""") == [
        (3,),
        (3, 7),
    ]


def test_functions_are_inlined_with_their_defaults():
    assert shapes("""g (float[2,3] x) => (float[] y) { y = mine.Twice(x) }
        <domain: "mine", opset_import: ["": 17]>
        Twice <along: int = 1> (a) => (b) { b = Concat<axis: int = @along>(a, a) }""") == [(2, 6)]


@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("com.microsoft.FastGelu(x)", (2, 5, 4)),
        ("com.microsoft.FusedMatMul(x, w)", (2, 5, 12)),
        ("com.microsoft.FusedMatMul<transB=1>(x, x)", (2, 5, 5)),
        ('com.microsoft.FusedGemm<transA=1, activation="Relu">(w, w)', (12, 12)),
        ("com.microsoft.MatMulNBits<K=4, N=9>(x, w)", (2, 5, 9)),
        ("com.microsoft.Attention<num_heads=2>(x, w)", (2, 5, 4)),
        ("mine.Mystery(x)", None),
    ],
)
def test_other_domains(call, shape):
    assert shapes(f"g (float[2,5,4] x, float[4,12] w) => (float[] y) {{ y = {call} }}") == [shape]


def test_an_unknown_operator_has_its_declared_shape():
    assert shapes("g (float[2] x) => (float[] y) <float[7] t> { t = mine.Mystery(x)  y = Relu(t) }") == [(7,)]


@pytest.mark.parametrize("call", ["MatMul(x, x)", "Relu(absent)", "Reshape(x, five)", "If(x)"])
def test_a_node_that_cannot_run_is_named_and_given_no_shape(call):
    model = read(f"g (float[2,3] x) => (float[] y) <int64[1] five = {{5}}> {{ y = {call} }}")
    assert [node for node, _ in model.problems] == [call.split("(")[0] + "_0"]
    assert model.graph.outputs[0].shape is None


def test_inputs_that_only_inference_refuses():
    assert shapes("g () => (int64[] y) <int64[1] a = {1}, int64[1] b = {4}> { y = Range(a, b, a) }") == [(3,)]
    padded = "g (float[2,3] x) => (float[] y) <int64[2] p = {1, 1}, int32[1] a = {-1}> { y = Pad(x, p, , a) }"
    assert shapes(padded, opset=18) == [(2, 5)]


@pytest.mark.parametrize(
    ("x", "w", "call", "cause"),
    [
        ("1,8,8,3", "4,3,3,3", "Conv(x, w)", "has 8 channels on axis 1, and its weights take 3"),
        ("1,3,8,8", "4,3,3,3", "com.microsoft.FusedConv<group=2>(x, w)", "weights take 6"),
        ("1,3,8,8", "4,3,3,3", "ConvTranspose(x, w)", "weights take 4"),
        ("1,3,2,2", "4,3,3,3", "Conv(x, w)", "too small"),
        ("1,3,4,9", "4,3,3,3", "Conv<strides=[2,2], dilations=[2,2]>(x, w)", "the kernel spans [5, 5]"),
        ("2,3", "3,5", "Gemm<transB=1>(x, w)", "3 and 5"),
        ("9,5", "1", "Gather<axis=1>(x, i)", "the index 5 is outside an axis of size 5"),
        ("1,3,2,2", "4,3,3,3", "Conv<pads=[0,1,1,0]>(x, w)", None),
        ("1,6,2,2", "4,3,3,3", 'Conv<auto_pad="SAME_UPPER", group=2>(x, w)', None),
        ("6,2", "1", "Gather(x, i)", None),
    ],
)
def test_what_onnx_infers_and_no_runtime_runs(x, w, call, cause):
    model = read(f"g (float[{x}] x, float[{w}] w) => (float[] y) <int64[2] i = {{-5, 5}}> {{ y = {call} }}", opset=11)
    assert [cause in problem for _, problem in model.problems] == ([True] if cause else [])


@pytest.mark.parametrize(("opset", "verdict"), [(17, "warning"), (20, "pass")])
def test_an_operator_is_standard_only_from_its_opset(opset, verdict):
    assert audit_model(read("g (float[2] x) => (float[2] y) { y = Gelu(x) }", opset)).verdict == verdict


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
def test_no_pooling_window_starts_in_the_padding(op):
    call = f"{op}<kernel_shape=[2,2], strides=[2,2], pads=[1,0,1,0], ceil_mode=1>(x)"
    assert shapes(f"g (float[1,1,5,5] x) => (float[] y) {{ y = {call} }}") == [(1, 1, 3, 3)]


@pytest.mark.parametrize(("call", "opset"), [("Resize(x, s)", 10), ("Resize(x, , s)", 17)])
def test_scales_multiply_in_float32(call, opset):
    text = f"g (float[1,1,10,9] x) => (float[] y) <float[4] s = {{1, 1, 0.7, 0.7}}> {{ y = {call} }}"
    assert shapes(text, opset) == [(1, 1, 7, 6)]


def test_a_constant_cast_like_an_activation_stays_constant():
    assert shapes("""g (float[1,1,4,4] x) => (float[] y) <double[4] s = {1, 1, 2, 2}> {
        scales = CastLike(s, x)  y = Resize(x, , scales) }""") == [(1, 1, 8, 8)]


# The right sizes in the next three tests are those that onnxruntime 1.32 gives.
@pytest.mark.parametrize(
    ("pad", "kernel", "stride", "size"),
    [("SAME_UPPER", 3, 2, 20), ("SAME_LOWER", 2, 2, 20), ("SAME_UPPER", 1, 4, 38), ("VALID", 3, 2, 22)],
)
def test_same_padding_takes_in_the_output_padding(pad, kernel, stride, size):
    assert shapes(f"""g (float[1,1,10] x, float[1,1,{kernel}] w) => (float[] y) {{
        y = ConvTranspose<auto_pad="{pad}", strides=[{stride}], output_padding=[1]>(x, w) }}""") == [(1, 1, size)]


def test_einsum_broadcasts_a_named_axis():
    text = 'g (float[{},2,3] a, float[5,3,4] b) => (float[] y) {{ y = Einsum<equation="bij,bjk->bik">(a, b) }}'
    assert shapes(text.format(1)) == [(5, 2, 4)]
    assert "sizes 2 and 5" in read(text.format(2)).problems[0][1]
    assert shapes('g (float[1,3] a) => (float[] y) { y = Einsum<equation="ij,jk->ik">(a, a) }') == [(1, 3)]


def test_resize_multiplies_its_axes_in_float32():
    text = "g (float[1,1,10,20] x) => (float[] y) <float[2] s = {0.5, 0.7}> { y = Resize<axes=[3,2]>(x, , s) }"
    assert shapes(text, 18) == [(1, 1, 7, 10)]


@pytest.mark.parametrize(
    ("calls", "head", "constant", "parameters"),
    [
        (("", ""), "", "value = float[4] {1, 2, 3, 4}", 4),
        (("", ""), "", "value_floats = [1.0, 2.0, 3.0, 4.0]", 4),
        (("", ""), "<w: tensor = float[4] {1, 2, 3, 4}>", "value: tensor = @w", 4),
        (("<w = float[4] {1, 2, 3, 4}>", "<w = float[4] {5, 6, 7, 8}>"), "<w>", "value: tensor = @w", 8),
    ],
)
def test_a_functions_constant_counts_once_however_often_it_is_called(calls, head, constant, parameters):
    model = read(f"""g (float[4] x) => (float[] y) {{ h = mine.scale{calls[0]}(x)  y = mine.scale{calls[1]}(h) }}
        <domain: "mine", opset_import: ["": 17]>
        scale {head} (a) => (b) {{ c = Constant<{constant}>()  b = Mul(a, c) }}""")
    found = weights(model.graph)
    assert found == ({"float32": parameters}, 4 * parameters)
