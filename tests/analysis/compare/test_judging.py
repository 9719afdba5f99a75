"""Each operator on its own inputs, arguments and weights, ports of another form, and the backward pass."""

import json
import math

import numpy as np
import pytest

from passgate.analysis.compare.compare import compare
from passgate.errors import InputError
from tests.support.dumps import Run, wide

erf = np.vectorize(math.erf)
GELU, NORM = "Functional.gelu.0.forward", "Functional.layer_norm.0.forward"


def gelu(x, tanh=False):
    return x * (1 + (np.tanh(0.7978845608028654 * (x + 0.044715 * x**3)) if tanh else erf(x / 2**0.5))) / 2


def normal(x, eps):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + eps)


def norm(run, path, x, change):
    eps = 1e-3 if "eps" in change else 1e-5
    with run.module(f"{path}.LayerNorm", x):
        if "unfused" not in change:
            return run.call("Functional.layer_norm", normal(wide(x), eps), x, [16], None, None, eps)
        mean = run.call("Tensor.mean", wide(x).mean(-1, keepdims=True), x, -1, True)
        x = run.call("Tensor.__sub__", wide(x) - mean, x, mean)
        spread = run.call("Tensor.var", wide(x).var(-1, keepdims=True), x, -1, False, True)
        spread = run.call("Tensor.__add__", wide(spread) + eps, spread, eps)
        inverse = run.call("Torch.rsqrt", wide(spread) ** -0.5, spread)
        return run.call("Tensor.__mul__", wide(x) * inverse, x, inverse)


def block(root, dtype="f2", change="", prefix=""):
    """A norm, a Linear, GELU and five more. With `backward`, the gradients of the last Linear and of GELU."""
    run, rng, change = Run(root, dtype), np.random.default_rng(0), change.split()
    weights = [run.own(np.linalg.qr(rng.standard_normal((16, 16)))[0] * 2) for _ in range(6)]
    weights[2] = weights[2].T.copy() if "transposed" in change else weights[2] * (1.05 if "weight" in change else 1)
    x = run.own(rng.standard_normal((12, 16)) / 4)
    x = norm(run, f"{prefix}norm", x, change)
    for number, weight in enumerate(weights[:-1]):
        x = run.linear(f"{prefix}{'dense' if 'renamed' in change else 'fc'}.{number}", x, weight)
    with run.module(f"{prefix}act.GELU", before := x):
        named = {"approximate": "tanh" if "tanh" in change else "none"} if {"tanh", "spelt"} & set(change) else {}
        x = run.call(
            "Functional.gelu", gelu(wide(x), "tanh" in change) * (1.004 if "kernel" in change else 1), x, **named
        )
        if "extra" in change:
            x = run.call("Tensor.__mul__", wide(x) * 1.004, x, 1.004)
    y = run.linear(f"{prefix}head", x, weights[-1])
    if "backward" in change:
        backward(run, change, before, x, weights[-1], y)
    return run.save()


def backward(run, change, before, x, weight, y):
    loss, scale = run.call("Tensor.sum", wide(y).sum(), y), 8 if "scaled" in change else 1
    if scale > 1:
        run.call("Tensor.__mul__", wide(loss) * scale, loss, scale)
        run.backward(run.key, run.own(1), scale, None)
    g = run.backward("Tensor.sum.0.forward", run.own(scale), np.full(y.shape, scale))
    more = 1.02 if "weight-gradient" in change else 1
    run.weight_gradient("head.Linear", wide(g).T @ wide(x) * more)
    g = run.backward("Module.head.Linear.forward.0", g, wide(g) @ wide(weight))
    slope = (gelu(wide(before) + 1e-6) - gelu(wide(before) - 1e-6)) / 2e-6
    if "gradient" in change:
        slope = gelu(wide(before)) / wide(before)
    made = run.backward(GELU, g, wide(g) * slope)
    run.backward("Module.act.GELU.forward.0", g, made)


@pytest.fixture
def against(tmp_path):
    def run(change="", golden="", prefix="", **options):
        return compare(block(tmp_path / "g", "f4", golden), block(tmp_path / "a", "f2", change, prefix), **options)

    return run


def test_each_result_says_what_judged_it(against):
    result = against("spelt")
    assert (result.verdict, result.methods) == ("pass", {"replay": 8, "calls": 8})
    assert all(0 < row.own_error < row.own_limit for row in result.tensors if row.method == "replay")


@pytest.mark.parametrize(
    ("change", "first", "words"),
    [
        ("kernel", GELU, "against its replay"),
        ("eps", NORM, "eps is 0.001, the golden's 1e-05"),
        ("tanh", GELU, "approximate is tanh, the golden's none"),
        (
            "transposed",
            "Module.fc.2.Linear.forward.0",
            "parameters.weight is not the golden's: layout mismatch (transposed)",
        ),
        ("weight", "Module.fc.2.Linear.forward.0", "parameters.weight is not the golden's"),
        ("extra", "Module.act.GELU.forward.0", "only the actual run calls Tensor.__mul__.0.forward"),
        ("unfused eps", "Module.norm.LayerNorm.forward.0", "against its replay"),
    ],
)
def test_a_fault_is_named_and_nothing_else(against, change, first, words):
    result = against(change)
    assert (result.verdict, [finding.name for finding in result.findings]) == ("fail", [first])
    assert words in result.summary


def test_after_a_step_of_training_a_weight_is_not_blamed(tmp_path):
    for side, dtype, change in (("g", "f4", "backward"), ("a", "f2", "backward weight")):
        (block(tmp_path / side, dtype, change) / "step0").rename(tmp_path / side / "step1")
    assert compare(tmp_path / "g", tmp_path / "a").verdict == "inconclusive"


def test_a_wrong_golden_does_not_pass(tmp_path):
    result = compare(block(tmp_path / "g", "f4", "kernel"), block(tmp_path / "a", "f4"))
    assert (result.first, "the golden is wrong" in result.summary) == (GELU, True)


def test_a_replay_that_neither_side_fits_only_warns(against):
    result = against("kernel", "kernel")
    assert (result.verdict, "Neither side's" in result.summary) == ("warning", True)


def test_a_tolerance_accepts_another_argument(against):
    assert against("tanh", tolerances={"*gelu*": "0.01"}).verdict == "pass"


@pytest.mark.parametrize(
    ("change", "first"), [("", None), ("kernel", GELU), ("backward gradient", "Functional.gelu.0.backward")]
)
def test_one_dump_needs_no_golden(tmp_path, change, first):
    result = compare(None, block(tmp_path, change=change))
    assert (result.verdict, result.first) == ("fail" if first else "pass", first)


@pytest.mark.parametrize("prefix", ["module.", "_orig_mod.", "module._orig_mod.", "base_model.model."])
def test_modules_pair_across_a_prefix(against, prefix):
    result = against(prefix=prefix)
    assert (result.verdict, result.tensor_count, result.only_in_actual) == ("pass", 16, [])


def test_an_unfused_norm_is_judged_at_its_module(against):
    result = against("unfused")
    methods = {row.operator: row.method for row in result.tensors}
    assert (result.verdict, methods["Module.norm.LayerNorm.forward.0"]) == ("pass", "replay")


def test_statistics_blame_neither_a_fused_form_nor_a_weight(tmp_path):
    for change in ("unfused", "weight"):
        sides = block(tmp_path / change / "g", "f4"), block(tmp_path / change / "a", change=change)
        for file in (tmp_path / change).rglob("dump.json"):
            file.write_text(file.read_text().replace('"data_name"', '"unused"'))
        assert compare(*sides).verdict == "inconclusive"


def test_other_names_pair_once_they_are_mapped(tmp_path):
    sides = block(tmp_path / "g", "f4"), block(tmp_path / "a", change="renamed transposed")
    assert any("--map" in reason for reason in compare(*sides).reasons)
    assert compare(*sides, renames={"fc.*": "dense.*"}).first == "Module.dense.2.Linear.forward.0"
    assert any("no 'fx' to map" in reason for reason in compare(*sides, renames={"fx": "dense"}).reasons)
    with pytest.raises(InputError, match="does not map"):
        compare(*sides, renames={"fc": "dense.*"})


@pytest.mark.parametrize("change", ["", "scaled"])
def test_a_healthy_backward_pass_passes_with_any_loss_scale(against, change):
    result = against(f"backward {change}", "backward")
    assert (result.verdict, "loss scale of 8" in result.summary) == ("pass", bool(change))


@pytest.mark.parametrize(
    ("change", "first"),
    [("gradient scaled", "Functional.gelu.0.backward"), ("weight-gradient", "Module.head.Linear.parameters_grad.0")],
)
def test_a_wrong_gradient_is_blamed_on_its_maker(against, change, first):
    assert [finding.name for finding in against(f"backward {change}", "backward").findings] == [first]


@pytest.mark.parametrize(("used", "verdict"), [(False, "warning"), (True, "fail")])
def test_a_parameter_that_differs_is_a_fault_only_if_some_of_it_is_used(tmp_path, used, verdict):
    for dtype, factor in (("f4", 1), ("f2", 1.003)):
        run, rng = Run(tmp_path / dtype, dtype), np.random.default_rng(0)
        x, table = run.own(rng.standard_normal((4, 8))), run.own(rng.standard_normal((40, 8)) * factor)
        with run.module("places.Places", x, table=table):
            other = table[:4] if used else x
            run.call("Tensor.__add__", wide(x) + other, x, other)
        for number in range(5):
            run.linear(f"fc{number}", run.last, run.own(np.eye(8)))
        run.save()
    result = compare(tmp_path / "f4", tmp_path / "f2")
    assert (result.verdict, "parameters.table" in result.summary) == (verdict, True)


def attention(root, dtype, fused=False, scale=0.25):
    run, rng = Run(root, dtype), np.random.default_rng(0)
    x, weight, seen = run.own(rng.standard_normal((1, 8, 16))), run.own(np.eye(16)[::-1]), np.tri(8, dtype=bool)
    mask = seen if fused else run.own(np.where(seen, 0, np.finfo(dtype).min))
    scores = np.exp(wide(x) @ wide(x).mT * scale) * seen
    shares = scores / scores.sum(-1, keepdims=True)
    with run.module("attention.Attention", x, mask, also=[] if fused else [run.own(shares)]):
        if fused:
            y = run.call("Functional.scaled_dot_product_attention", shares @ wide(x), x, x, x, mask, scale=scale)
        else:
            y = run.call("Torch.matmul", wide(x) @ wide(x).mT, x, x.mT)
            y = run.call("Tensor.__mul__", wide(y) * scale, y, scale)
            y = run.call("Tensor.__add__", wide(y) + mask, y, mask)
            y = run.call("Functional.softmax", shares, y, dim=-1)
            y = run.call("Torch.matmul", wide(y) @ wide(x), y, x)
    run.linear("out", y, weight)
    return run.save()


@pytest.mark.parametrize(("scale", "first"), [(0.25, None), (0.2, "Module.attention.Attention.forward.0")])
def test_fused_attention_has_another_mask_and_no_weights(tmp_path, scale, first):
    result = compare(attention(tmp_path / "g", "f4"), attention(tmp_path / "a", "f2", True, scale))
    assert (result.verdict, result.first) == ("fail" if first else "pass", first)


def rotary(root, dtype, start):
    run, places = Run(root, dtype), np.arange(8)[:, None] + start
    frequencies = run.own(0.9 ** np.arange(16))
    x = run.call("Tensor.to", places, places)
    x = run.call("Tensor.__mul__", wide(x) * frequencies, x, frequencies)
    run.call("Tensor.cos", np.cos(wide(x)), x)
    return run.save()


@pytest.mark.parametrize(("start", "first"), [(0, None), (5001, "Tensor.to.0.forward")])
def test_large_angles_lose_their_accuracy_where_they_are_rounded(tmp_path, start, first):
    result = compare(rotary(tmp_path / "g", "f4", start), rotary(tmp_path / "a", "f2", start))
    assert (result.verdict, result.first) == ("fail" if first else "pass", first)
    assert not any(row.matches and row.rel_l2 > 0.14 for row in result.tensors)


@pytest.mark.parametrize(("last", "verdict"), [("Tensor.__sub__", "fail"), ("Tensor.sum", "pass")])
def test_a_far_final_output_fails_unless_it_only_sums_a_right_one(tmp_path, last, verdict):
    for dtype in ("f4", "f2"):
        run, x = Run(tmp_path / dtype, dtype), np.random.default_rng(0).standard_normal(64)
        x = run.own(x - x.mean() + (3000 if last == "Tensor.__sub__" else 1e-6))
        x = run.call("Tensor.__mul__", x, x, 1)
        run.call(last, *((wide(x) - 3000, x, 3000) if last == "Tensor.__sub__" else (wide(x).sum(), x)))
        run.save()
    result = compare(tmp_path / "f4", tmp_path / "f2")
    assert (result.verdict, result.tensors[-1].rel_l2 > 0.14) == (verdict, True)


def cube(root, error=1):
    run = Run(root)
    x = run.own(np.linspace(-2, 2, 40))
    run.call("Torch.abs", abs(x), x)
    run.call("NPU.npu_cube", 2 * wide(x) ** 3, x, gain=2)
    run.backward(run.key, x, 6 * wide(x) ** 3 * error)
    return run.save()


def test_a_user_adds_an_operator(tmp_path, project):
    healthy, faulty = cube(tmp_path / "healthy"), cube(tmp_path / "faulty", 1.1)
    assert "npu_cube (1)" in project("compare", faulty, "--strict", code=1).out
    (project.root / "ops.py").write_text(
        "def npu_cube(input, gain=1):\n    return gain * input**3\n"
        "def npu_cube_backward(gradient, input, gain=1):\n    return gradient * gain * 3 * input**2\n"
    )
    project("compare", healthy, "--operators", "ops.py", "--strict", code=0)
    assert (
        project("compare", faulty, "--operators", "ops.py", "--json", code=1).json["first"] == "NPU.npu_cube.0.backward"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def npu_cube(:", "SyntaxError"),
        ("import no_such_module", "cannot be loaded"),
        ("x = 1", "defines no function"),
        ("def npu_cube(input): return input", "unexpected keyword argument 'gain'"),
    ],
)
def test_a_faulty_file_of_operators_is_explained(tmp_path, text, words):
    (tmp_path / "ops.py").write_text(text)
    with pytest.raises(InputError, match=words):
        compare(None, cube(tmp_path / "dump"), operators=tmp_path / "ops.py")


def test_the_stand_alone_test_holds_the_inputs_and_the_right_result(against, tmp_path):
    result = against("kernel", reproduce=tmp_path / "test")
    case = json.loads((tmp_path / "test/case.json").read_text())
    assert (result.test, case["kind"], case["api"]) == (str(tmp_path / "test/test_operator.py"), "Functional", "gelu")
    given = np.load(tmp_path / "test" / case["args"][0]["file"])
    np.testing.assert_allclose(np.load(tmp_path / "test/expected.npy"), gelu(wide(given)), atol=1e-14)
    compile((tmp_path / "test/test_operator.py").read_text(), "test_operator.py", "exec")
    with pytest.raises(InputError, match="not empty"):
        compare(tmp_path / "g", tmp_path / "a", reproduce=tmp_path / "test")
