import subprocess
import sys
import tracemalloc

import ml_dtypes
import numpy as np
import pytest

from passgate.analysis.compare import _tally
from passgate.analysis.compare.metrics import measure
from passgate.analysis.compare.tolerance import Tolerance, Tolerances, parse_tolerance
from passgate.analysis.tensors.tensor import Tensor
from passgate.errors import InputError

NAN, INF = np.nan, np.inf
BF16 = ml_dtypes.bfloat16
X = np.random.default_rng(0).standard_normal((16, 16)).astype("f4")


def of(golden, actual, *tolerance):
    return measure(Tensor.of(golden), Tensor.of(actual), *tolerance)


def half(*values):
    return np.array(values, "f2")


@pytest.mark.parametrize(
    ("golden", "actual", "status"),
    [
        (np.zeros(4), np.zeros(4), "match"),
        (X, X * 0, "mismatch"),
        (X * 0, X, "mismatch"),
        (X, X * 2, "mismatch"),
        (X * np.float32(1e-30), X * np.float32(-1e-30), "mismatch"),
        (np.array([1e-200, 2e-200]), np.array([1e-200, 3e-200]), "mismatch"),
        (np.array([1e200, 2e200]), np.array([1e200, 2e200 * (1 + 1e-14)]), "match"),
        (X, X.astype(BF16), "match"),
        (X, X.astype(ml_dtypes.float8_e4m3fn), "match"),
        (half(NAN, NAN), half(NAN, NAN), "nonfinite_in_both"),
        (half(1, INF), half(1, INF), "nonfinite_in_both"),
        (half(1, NAN), half(NAN, 1), "mismatch"),
        (half(1, -INF), half(1, -INF), "match"),
        (half(1, -INF), half(1, INF), "mismatch"),
        (half(1, -INF), half(1, NAN), "mismatch"),
        (half(1, -INF), half(1, -65504), "mismatch_saturated"),
        (np.array([1, 7e4], "f4"), half(1, 65504), "mismatch_saturated"),
        (np.array([1, np.finfo("f4").min], "f4"), half(1, -65504), "match"),
        (np.array([1, -1e9], "f4"), half(1, -INF), "match"),
        (half(1, -65504), half(2, -65504), "mismatch"),
        (half(1, -10000), half(2, -10000), "mismatch"),
        (np.array([2**53, 5]), np.array([2**53 + 1, 5]), "mismatch"),
        (np.array([2**64 - 1], "u8"), np.array([2**64 - 2], "u8"), "mismatch"),
        (np.array([True, True]), np.array([True, False]), "mismatch"),
        (np.float32(2), np.float32(3), "mismatch"),
        (np.zeros((0, 4)), np.zeros((0, 4)), "match"),
        (X, X.reshape(-1), "shape_mismatch"),
    ],
)
def test_status(golden, actual, status):
    assert of(golden, actual).status == status


def test_figures_equal_numpys_across_blocks():
    rng = np.random.default_rng(1)
    g = rng.standard_normal((700, 501))
    a = g + rng.standard_t(3, g.shape) * 0.01
    a[:200] = g[:200]
    found, errors = of(g, a), np.abs(a - g)
    assert found.compared == g.size
    assert [found.p99, found.p999, found.max_abs] == pytest.approx(np.quantile(errors, [0.99, 0.999, 1]))
    assert found.rel_l2 == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(g))
    assert found.cosine == pytest.approx((g * a).sum() / np.linalg.norm(g) / np.linalg.norm(a))
    assert [at.error for at in found.worst] == sorted(errors.flat, reverse=True)[:5]
    assert all(errors[at.index] == at.error for at in found.worst)


def test_quantiles_of_a_huge_tensor_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(_tally, "_EXACT_QUANTILES", 1 << 17)
    a = np.random.default_rng(2).random(1 << 19)
    assert of(a * 0, a).p99 == pytest.approx(0.99, abs=0.002)


def test_one_wrong_element_in_a_million_is_caught():
    g = np.random.default_rng(3).standard_normal((1000, 1000)).astype("f4")
    a = g.astype("f2")
    a[999, 998] += 0.5
    found = of(g, a)
    assert (found.status, found.band, found.worst[0].index) == ("mismatch", "normal", (999, 998))
    assert found.rel_l2 < found.tolerance.rel_l2


def test_a_large_row_may_have_large_rounding_errors():
    rng = np.random.default_rng(4)
    size = np.ones((4000, 1))
    size[7] = 1000
    g = rng.standard_normal((4000, 64)) * size
    assert of(g, (g + rng.standard_normal(g.shape) * size * 1e-3).astype("f2")).matches


def test_sums_do_not_overflow_and_nan_is_not_counted():
    big = np.full(64, 60000, "f2")
    assert of(big, big - 32).cosine == pytest.approx(1)
    assert of(half(1, NAN, 2), half(1, NAN, 2)).compared == 2
    assert "the golden itself" in of(half(1, NAN), half(1, 2)).note


def test_layouts_are_named():
    nchw = X.reshape(1, 4, 8, 8)
    assert of(nchw, nchw.transpose(0, 2, 3, 1)).layout == "NCHW against NHWC"
    assert of(X, X.T).layout == "transposed"
    assert of(X, -X).layout is None


def test_memory_does_not_follow_the_tensor():
    g, a = (np.broadcast_to(x.reshape(-1), (1 << 15, 256)) for x in (X, X * np.float32(1.00001)))
    tracemalloc.start()
    found = of(g, a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.compared == g.size
    assert peak < g.nbytes


def test_numpy_is_enough():
    script = (
        "import sys; sys.modules.update(yaml=None, pandas=None, scipy=None, ml_dtypes=None, jinja2=None)\n"
        "from passgate.analysis.compare.metrics import Tensor, measure\n"
        "assert not measure(Tensor.of([1.0]), Tensor.of([2.0])).matches"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_name_beats_a_dtype():
    limits = Tolerances({"head*": "exact", "FP16": "0.5", "typo": "1"})
    assert limits.chosen(["head.0"], "float32", "float16") == Tolerance()
    assert limits.chosen(["body"], "float32", "float16") == Tolerance.of(0.5)
    assert limits.unused == ["typo"]


@pytest.mark.parametrize("text", ["", "nan", "-1", "inf", "loose", "rtol=1"])
def test_bad_tolerances_are_refused(text):
    with pytest.raises(InputError, match="is not a tolerance"):
        parse_tolerance(text)
