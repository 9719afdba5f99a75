"""Real msprobe dumps, against their recorded answers."""

import json
import shutil

import pytest

from passgate.analysis.compare.compare import compare


@pytest.fixture(scope="module")
def expected(samples):
    return json.loads((samples / "ascend/expected.json").read_text())


def test_every_recorded_comparison(samples, expected):
    entries = {name: entry for name, entry in expected.items() if "first_bad_module" in entry}
    assert len(entries) >= 7
    for name, entry in entries.items():
        result = compare(samples / "ascend" / entry["golden"], samples / "ascend" / name)
        assert result.first == entry["first_bad_module"], name
        assert result.verdict == ("fail" if result.first else "pass"), name
        assert result.only_in_actual == entry.get("only_in_target", [])
        assert result.only_in_golden == entry.get("only_in_golden", [])
        rows = {row.operator: row for row in result.tensors}
        for key, figures in entry.get("outputs", {}).items():
            for field in figures.keys() - {"msprobe_result"}:
                found = getattr(rows[key], field.removeprefix("abs_"))
                assert found == pytest.approx(figures[field], rel=1e-6, abs=1e-8), (name, key, field)


def test_every_awkward_tensor(samples, expected):
    result = compare(samples / "ascend/msprobe/edge/golden", samples / "ascend/msprobe/edge/target")
    rows = {row.name.split(".")[1]: row for row in result.tensors}
    plainly = {"mismatch_below_any_absolute_tolerance": "mismatch", "match_or_unsupported_dtype": "match"}
    answers = {name: entry["right_answer"] for name, entry in expected["msprobe/edge"].items()}
    assert {name: row.status for name, row in rows.items()} == {n: plainly.get(a, a) for n, a in answers.items()}
    assert "layout mismatch (NCHW against NHWC)" in rows["layout"].note
    assert "the golden itself" in rows["nan_golden_only"].note
    assert "suspected overflow" in rows["saturated_fp16"].note
    assert (rows["big_fp16_equal"].cosine, rows["big_fp16_equal"].pinned, rows["nan_all_both"].compared) == (1, 0, 0)


def test_an_empty_later_step_hides_nothing(samples, tmp_path):
    actual = shutil.copytree(samples / "ascend/msprobe/tensor_L0/tail", tmp_path / "tail")
    actual.chmod(0o755)
    (actual / "step1").mkdir()
    result = compare(samples / "ascend/msprobe/tensor_L0/golden", actual)
    assert result.first == "Module.head.Head.forward.0"
    assert "step1" in result.reasons[-1]


@pytest.mark.parametrize(
    ("name", "verdict", "first"),
    [("mini_norm", "pass", None), ("mini_rope", "fail", "Tensor.to.0.forward"), ("mini_t5log", "pass", None)],
)
def test_small_language_models(samples, name, verdict, first):
    folder = samples.parent / "faults/dumps" / name
    result = compare(folder / "golden", folder / "actual")
    assert (result.verdict, result.first) == (verdict, first)
    assert compare(None, folder / "actual").verdict == "pass"
