"""Gradients against differences of the forward results, and tiles against the whole. tests/real has torch's results."""

import numpy as np
import pytest

from passgate.analysis.dumps.read import read_dumps
from passgate.analysis.replay import _tiles
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.check import check
from passgate.analysis.replay.compute import Replayable
from passgate.analysis.replay.plan import Operand
from passgate.analysis.tensors.tensor import Tensor
from tests.support.dumps import Run

RNG = np.random.default_rng(0)


def r(*shape):
    return RNG.standard_normal(shape)


X, IMAGE, PICKS = r(3, 4, 6), r(2, 4, 6, 5), np.array([[1, 4, 1], [0, 1, 3]])
SMOOTH = "exp expm1 square sin cos erf tanh sigmoid silu relu gelu elu softplus leaky_relu hardswish hardsigmoid"
# The operator, the shape of its result, and its arguments.
CASES = [
    *((name, X.shape, [X]) for name in SMOOTH.split()),
    *((name, X.shape, [abs(X) + 0.5]) for name in ("log", "log1p", "sqrt", "rsqrt", "reciprocal")),
    *((name, X.shape, [X, r(4, 1) + 3]) for name in ("add", "sub", "mul", "div")),
    ("gelu", X.shape, [X, "tanh"]),
    ("pow", X.shape, [X, 3]),
    ("where", X.shape, [X > 0, r(6), X]),
    ("sum", (3, 6), [X, 1]),
    ("mean", (), [X]),
    ("softmax", X.shape, [X, 1]),
    ("log_softmax", X.shape, [X, -1]),
    ("layer_norm", X.shape, [X, [6], r(6), r(6)]),
    ("group_norm", IMAGE.shape, [IMAGE, 2, r(4), r(4)]),
    ("batch_norm", IMAGE.shape, [IMAGE, None, None, r(4), r(4), True]),
    ("batch_norm", IMAGE.shape, [IMAGE, r(4), abs(r(4)), r(4), r(4)]),
    ("cross_entropy", (), [r(2, 5, 3), PICKS]),
    ("mse_loss", (), [X, r(3, 4, 6)]),
    ("matmul", (3, 4, 5), [X, r(6, 5)]),
    ("addmm", (4, 5), [r(5), r(4, 6), r(6, 5)]),
    ("linear", (3, 4, 7), [X, r(7, 6), r(7)]),
    ("embedding", (2, 3, 6), [PICKS, r(9, 6)]),
    ("scaled_dot_product_attention", (2, 4, 6, 5), [IMAGE, r(2, 2, 6, 5), r(2, 2, 6, 5), None, 0.0, True, None, True]),
    ("conv2d", (2, 6, 3, 3), [IMAGE, r(6, 4, 3, 3), r(6), 2, 1]),
    ("conv2d", (2, 6, 6, 5), [IMAGE, r(6, 2, 3, 2), None, 1, "same", 2, 2]),
    ("conv_transpose2d", (2, 3, 11, 9), [IMAGE, r(4, 3, 3, 3), r(3), 2, 1]),
    ("max_pool2d", (2, 4, 3, 3), [IMAGE, 3, 2, 1]),
    ("avg_pool2d", (2, 4, 3, 3), [IMAGE, 3, 2, 1]),
    ("adaptive_avg_pool2d", (2, 4, 4, 4), [IMAGE, 4]),
    ("interpolate", (2, 4, 9, 9), [IMAGE, 9, None, "bilinear"]),
    ("permute", (6, 3, 4), [X, 2, 0, 1]),
    ("cat", (3, 6, 6), [[X, r(3, 2, 6)], 1]),
    ("expand", (3, 4, 6), [r(4, 1), 3, 4, 6]),
]


def replayable(folder, name, result, given, dtype="f8"):
    run = Run(folder, dtype)
    run.call(f"Functional.{name}", result, *given)
    (dump,) = read_dumps(run.save())
    return Replayable(dump.operators[0], Catalogue().find(dump.operators[0]))


@pytest.mark.parametrize(("name", "shape", "given"), CASES, ids=[case[0] for case in CASES])
def test_gradients_and_tiles(tmp_path, monkeypatch, name, shape, given):
    incoming = np.asarray(r(*shape))
    known = replayable(tmp_path, name, incoming, given)
    (output,) = known.call.outputs
    forward = known.output(output)
    places = [n for n, f in enumerate(known.plan.gradients) if f and isinstance(known.operands[n], Operand)]
    replays = [forward, *(known.gradient(place, output) for place in places)]
    whole = [replay.whole() for replay in replays]
    assert places
    for place, gradient in zip(places, whole[1:], strict=True):
        step, ends = r(*gradient.shape) * 1e-6, []
        for sign in (1, -1):
            operands = list(forward.operands)
            operands[place] = Operand.of(known.operands[place].load() + sign * step), operands[place][1]
            ends.append(type(forward)(**vars(forward) | {"operands": operands}).whole().reshape(shape))
        assert np.sum(gradient * step) == pytest.approx(np.sum((ends[0] - ends[1]) * incoming) / 2, rel=1e-5)
    monkeypatch.setattr(_tiles, "TILE", 20)
    for replay, expected in zip(replays, whole, strict=True):
        np.testing.assert_allclose(replay.whole(), expected, atol=1e-12)


def test_a_large_weight_is_read_a_tile_at_a_time(tmp_path, monkeypatch):
    x, weight = r(4, 32), r(500, 32)
    known, sizes, load = replayable(tmp_path, "linear", x @ weight.T, [x, weight]), [], Tensor.load
    monkeypatch.setattr(_tiles, "TILE", 1024)
    monkeypatch.setattr(Tensor, "load", lambda self: sizes.append(self.size) or load(self))
    (output,) = known.call.outputs
    assert not check(known.output(output), output.tensor(), "float64").wrong
    assert max(sizes) <= 1024


def half(x):
    with np.errstate(over="ignore"):
        return np.asarray(x).astype("f2")


A, B = half(r(8, 256)), half(r(256, 8))
PRODUCT = A.astype("f8") @ B


@pytest.mark.parametrize(
    ("name", "given", "result", "wrong"),
    [
        ("matmul", [A, B], PRODUCT, False),
        ("matmul", [A, B], np.cumsum(A[:, :, None] * B, 1, dtype="f2")[:, -1], True),  # summed in float16
        ("matmul", [A, B], PRODUCT + np.eye(8)[0] * np.eye(8)[:, :1] / 4, True),  # one element
        ("matmul", [A.astype("f4") * 1.0003, B.astype("f4")], half(A.astype("f4") * 1.0003).astype("f8") @ B, False),
        ("exp", [half([1, 12])], [np.e, np.inf], False),  # too large for the type
        ("exp", [half([1, 12])], [np.e, 65504], False),  # the same, on a chip that saturates
        ("exp", [half([1, 10])], [np.e, np.inf], True),
        ("exp", [half([1, -20])], [np.e, 0], False),
        ("add", [half([1, 2, 3]), half([0, 0, -65504])], [1, 2.1, -65504], True),  # beside a mask
    ],
)
def test_rounding_is_allowed_and_no_more(tmp_path, name, given, result, wrong):
    known = replayable(tmp_path, name, result, given, "f2")
    (output,) = known.call.outputs
    assert check(known.output(output), output.tensor(), "float16").wrong == wrong
