import onnx.defs
import pytest

from passgate.analysis.models.graph import Node, Value
from passgate.analysis.models.macs import count, multiplies

S = ()  # A scale or a zero point.
HEADS = {"num_heads": 4, "kv_num_heads": 2}


def node(op, inputs, output=None, **attributes):
    domain, _, op = op.replace("ms:", "com.microsoft:").rpartition(":")
    values = [None if shape is None else Value(f"in{i}", "float32", 32, shape) for i, shape in enumerate(inputs)]
    return Node("n", op, domain, tuple(values), (Value("out", "float32", 32, output),), attributes)


PRODUCTS = [
    (node("Conv", [(1, 4, 8, 8), (6, 2, 3, 3), (6,)], (1, 6, 6, 6), group=2), 216 * 18, 216),
    (node("Conv", [(2, 3, 9), (5, 3, 3)], (2, 5, 4)), 40 * 9, 0),
    (node("ConvTranspose", [(1, 4, 5, 5), (4, 3, 2, 2), (6,)], (1, 6, 10, 10), group=2), 100 * 12, 600),
    (node("DeformConv", [(1, 2, 4, 4), (3, 2, 2, 2), (1, 8, 3, 3)], (1, 3, 3, 3)), 27 * 8, 0),
    (node("ConvInteger", [(1, 2, 4, 4), (3, 2, 2, 2), S], (1, 3, 3, 3)), 27 * 8, 0),
    (node("QLinearConv", [(1, 2, 4, 4), S, S, (3, 2, 2, 2), S, S, S, S, (3,)], (1, 3, 3, 3)), 27 * 8, 27),
    (node("ms:FusedConv", [(1, 2, 4, 4), (3, 2, 2, 2)], (1, 3, 3, 3)), 27 * 8, 0),
    (node("Gemm", [(7, 2), (5, 7), (5,)], transA=1, transB=1), 70, 10),
    (node("MatMul", [(2, 1, 4, 8), (3, 8, 5)]), 960, 0),
    (node("MatMul", [(7,), (3, 7, 5)]), 105, 0),
    (node("MatMul", [(3, 2, 7), (7,)]), 42, 0),
    (node("MatMul", [(7,), (7,)]), 7, 0),
    (node("MatMul", [(0, 2, 7), (1, 7, 5)]), 0, 0),
    (node("MatMulInteger", [(2, 7), (7, 5), S, S]), 70, 0),
    (node("QLinearMatMul", [(2, 7), S, S, (7, 5), S, S, S, S]), 70, 0),
    (node("ms:FusedGemm", [(2, 7), (5, 7)], transB=1), 70, 0),
    (node("ms:QGemm", [(2, 7), S, S, (5, 7), S, S, (5,)], transB=1), 70, 10),
    (node("ms:FusedMatMul", [(2, 3, 7), (3, 5, 7)], transBatchA=1, transB=1), 210, 0),
    (node("ms:DynamicQuantizeMatMul", [(2, 7), (7, 5), S, S, (5,)]), 70, 10),
    (node("ms:MatMulIntegerToFloat", [(2, 7), (7, 5), S, S, S]), 70, 0),
    (node("ms:MatMulNBits", [(2, 3, 32), (5, 1, 16), (5,)], K=32, N=5), 960, 0),
    (node("Einsum", [(3, 2, 7), (3, 7, 5)], equation="bij, bjk -> bik"), 210, 0),
    (node("Einsum", [(4, 1, 2, 7), (3, 7, 5)], equation="...ij,...jk"), 840, 0),
    (node("Einsum", [(2, 7), (7, 5), (5, 3)], equation="ij,jk,kl->il"), 70 + 30, 0),
    (node("Einsum", [(2, 7)], equation="ij->ji"), 0, 0),
    (node("RNN", [(5, 2, 3), (1, 4, 3), (1, 4, 4)]), 10 * 4 * 7, 0),
    (node("GRU", [(2, 5, 3), (1, 12, 3), (1, 12, 4)], layout=1), 10 * 3 * 4 * 7, 0),
    (node("LSTM", [(5, 2, 3), (2, 16, 3), (2, 16, 4), (2, 32)]), 10 * 2 * 4 * 4 * 7, 640),
    # Below: 2 sequences of 3 queries, 4 heads of 8, and 5 keys; where values have their own width, it is 6.
    (node("Attention", [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)]), 120 * 14, 0),
    (
        node("Attention", [(2, 3, 32), (2, 1, 16), (2, 1, 12), None, (2, 2, 4, 8)], q_num_heads=4, kv_num_heads=2),
        120 * 14,
        0,
    ),
    (node("ms:Attention", [(2, 3, 7), (7, 96), (96,), None, (2, 2, 4, 2, 8)]), 6 * 7 * 96 + 120 * 16, 576),
    (node("ms:Attention", [(2, 3, 7), (7, 88)], qkv_hidden_sizes=[32, 32, 24]), 6 * 7 * 88 + 72 * 14, 0),
    (node("ms:MultiHeadAttention", [(2, 3, 32), (2, 5, 32), (2, 5, 24)]), 120 * 14, 0),
    (node("ms:MultiHeadAttention", [(2, 3, 32), (2, 4, 5, 8), (2, 4, 5, 6)]), 120 * 14, 0),
    (node("ms:MultiHeadAttention", [(2, 3, 32), (2, 5, 4, 2, 8)]), 120 * 16, 0),
    (node("ms:MultiHeadAttention", [(2, 3, 4, 3, 8), *[None] * 5, (2, 4, 2, 8)]), 120 * 16, 0),
    (node("ms:GroupQueryAttention", [(2, 3, 32), (2, 3, 16), (2, 3, 16), (2, 2, 2, 8)], **HEADS), 120 * 16, 0),
    (node("ms:GroupQueryAttention", [(2, 3, 64), None, None, (2, 2, 2, 8)], **HEADS), 120 * 16, 0),
    (node("ai.onnx.preview:FlexAttention", [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)]), 120 * 14, 0),
    (node("LinearAttention", [(2, 3, 32), (2, 3, 16), (2, 3, 12)], q_num_heads=4, kv_num_heads=2), 6 * 8 * 48, 0),
    (node("GroupedMatMul", [(3, 7), (9, 5, 7), (3, 2), (9, 5)], transB=1), 210, 30),
    (node("CausalConvWithState", [(2, 3, 5), (3, 1, 4)], (2, 3, 5)), 120, 0),
    (node("ai.onnx.ml:LinearRegressor", [(5, 3)], coefficients=[0.5] * 6), 30, 0),
    (node("Mul", [(2, 7), (2, 7)]), 0, 0),
    (node("ms:FastGelu", [(2, 7)]), 0, 0),
]


@pytest.mark.parametrize(("product", "macs", "bias_adds"), PRODUCTS, ids=[case[0].op for case in PRODUCTS])
def test_macs_and_bias_are_counted_apart(product, macs, bias_adds):
    found = count(product)
    assert (found.macs, found.bias_adds) == (macs, bias_adds)


def test_no_standard_operator_named_for_a_product_is_taken_to_be_free():
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    products = {name for name in names if any(word in name for word in ("Conv", "MatMul", "Gemm", "Attention"))}
    assert {name for name in products if not multiplies(node(name, []))} == set()


def test_the_arithmetic_is_shown():
    found = count(node("MatMul", [(6, 40, 8), (8, 5)]))
    assert found.arithmetic == "6 matrices x 40 rows x 5 columns x 8 terms = 9,600"


@pytest.mark.parametrize(
    ("product", "reason"),
    [
        (node("MatMul", [("N", 7), (7, 5)]), "the shape of in0 is unknown"),
        (node("MatMul", [(2, 7), (6, 5)]), "its inner sizes differ: 7 and 6"),
        (node("MatMul", [(2, 2, 7), (3, 7, 5)]), "its operands do not broadcast"),
        (node("Gemm", [(2, 7)]), "an operand is missing"),
        (node("ms:MatMulNBits", [(2, 32), (5, 1, 16)]), "its shapes or attributes do not fit MatMulNBits"),
        (node("acme:MatMul", [(2, 7), (7, 5)]), "the arithmetic of acme::MatMul is not known"),
    ],
)
def test_what_cannot_be_counted_says_why(product, reason):
    found = count(product)
    assert (found.macs, found.arithmetic) == (None, reason)
