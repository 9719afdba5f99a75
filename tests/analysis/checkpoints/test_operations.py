import textwrap

import numpy as np
import pytest

from passgate.analysis.checkpoints.operations import find_span
from passgate.analysis.checkpoints.pairing import compare_checkpoints
from passgate.checkpoints import compare

X = np.arange(1.0, 5.0)


def span(body, results=None, above="", function=None):
    """`results` gives each checkpoint a letter for each iteration: g for good, b for bad."""
    results = results or {"1_a": "g", "2_b": "b"}
    kernel = {name: [X + (letter == "b") for letter in letters] for name, letters in results.items()}
    result = compare(kernel, {name: [X] * len(letters) for name, letters in results.items()})
    source = f"import numpy as np\n{above}\ndef kernel(x, y, n: int):\n" + textwrap.indent(body, "    ")
    return find_span({"k.py": source.replace("SAVE", "pypto.pass_verify_save").encode()}, result, function)


def codes(found):
    return sorted(each.code for each in found.operations)


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ("b = a * (1 / n ** 0.5) ", ["a * (1 / n ** 0.5)"]),
        ("b = a / a.shape[0]; unrelated = y + 1; print(a)", ["a / a.shape[0]"]),
        ("b = np.exp(a) * 2", ["np.exp(a)", "np.exp(a) * 2"]),
        ("b = a + early", ["a + early", "y * 2"]),
        ("b = a.copy(); b += 1", ["a.copy()", "b += 1"]),
        ("b = np.empty(4); b[1:] = a", ["b[1:]"]),
        ("b = a * 2; np.exp(b, out=b)", ["a * 2", "np.exp(b, out=b)"]),
        ("if n:\n  b = a + 1\nelse:\n  b = a - 1", ["a + 1", "a - 1"]),
        ("b, c = a + 1, a - 1", ["a + 1"]),
        ("b = twice(a)", ["t + t", "t + t + 0"]),
    ],
)
def test_the_operations_behind_the_bad_checkpoint(between, expected):
    body = f"early = y * 2\na = x + y\nSAVE(a, '1_a')\n{between}\nSAVE(b, fname='2_b')"
    found = span(body, above="def twice(t): return t + t + 0")
    assert (codes(found), found.single) == (expected, len(expected) == 1)


def test_a_function_from_elsewhere_is_not_one_operation():
    found = span("SAVE(x, '1_a')\nSAVE(layers.softmax(x), '2_b')")
    assert (codes(found), found.single) == (["layers.softmax(x)"], False)


def test_a_checkpoint_inside_a_helper_sees_the_callers_work():
    found = span("SAVE(x, '1_a')\ninner(x + 1)", above="def inner(t): SAVE(t * 2, '2_b')")
    assert codes(found) == ["t * 2", "x + 1"]


@pytest.mark.parametrize(("letters", "expected"), [("bb", ["state + w"]), ("gb", ["b * 2", "state + w"])])
def test_what_a_loop_carries_is_suspect_only_after_its_first_iteration(letters, expected):
    body = (
        "w = y - 1\nSAVE(w, '1_a')\nstate = x\nfor i in range(n):\n  b = state + w\n  SAVE(b, '2_b')\n  state = b * 2"
    )
    assert codes(span(body, {"1_a": "g", "2_b": letters})) == expected


def test_names_with_an_index():
    body = "for i in range(n):\n  a = x + i\n  SAVE(a, '1_a_$i', i=i)\n  SAVE(a * 2, f'2_b_{i}')"
    assert codes(span(body, {"1_a_0": "g", "1_a_1": "g", "2_b_0": "g", "2_b_1": "b"})) == ["a * 2"]
    assert codes(span(body, {"1_a": "gg", "2_b": "gb"})) == ["a * 2"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("SAVE(x, name)", "literal name"),
        ("SAVE(x + 1, '2_b')", "not saved by the same function"),
        ("SAVE(x, '1_a'); SAVE(x, '2_b')", "No operation"),
        ("x +", "cannot be followed"),
    ],
)
def test_what_cannot_be_counted_says_why(body, why):
    assert why in span(body).unknown
    assert not span(body).single


def test_a_golden_that_saves_the_same_names():
    body, golden = "y['1_a'] = x\ny['2_b'] = y['1_a'] * 3", "def golden(x, d): d['2_b'] = x * 2"
    assert "golden (k.py), kernel (k.py)" in span(body, above=golden).unknown
    assert "named kernal" in span(body, above=golden, function="kernal").unknown
    assert "precision.function" in span(body, above=golden).unknown
    assert codes(span(body, above=golden, function="kernel")) == ["y['1_a'] * 3"]


def test_another_file_that_is_not_python_does_not_stop_the_count():
    sources = {"old.py": b"print '2_b'", "k.py": b"def kernel(x, d): d['2_b'] = x * 3"}
    assert find_span(sources, compare({"2_b": X + 1}, {"2_b": X})).single


def test_a_real_pypto_kernel(samples):
    root = samples / "pypto" / "verify"
    result = compare_checkpoints(root / "golden", root / "bug")
    found = find_span({"verify_op.py": (root / "verify_op.py").read_bytes()}, result)
    assert (codes(found), found.single) == (["e * SCALE"], True)
