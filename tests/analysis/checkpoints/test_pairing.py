import itertools
import json
import shutil

import ml_dtypes
import numpy as np
import pytest

from passgate import language
from passgate._util.templating import render
from passgate.analysis.checkpoints.pairing import compare_checkpoints, is_checkpoints
from passgate.analysis.tensors.read import read_tensors
from passgate.analysis.verdicts import plain
from passgate.errors import InputError

CODES = {"int8": 1, "float16": 6, "float32": 7, "bfloat16": 8, "uint8": 11, "uint16": 12, "float8_e4m3fn": 17}
X = np.random.default_rng(0).standard_normal((20, 6), dtype=np.float32)
BLOCKS = [X[:8], X[8:16], X[16:]]


class Folders:
    def __init__(self, root):
        self.goldens, self.output = root / "golden", root / "output"
        self.goldens.mkdir()
        self.output.mkdir()
        self.stamps = itertools.count(1_700_000_000_000_000)

    def write(self, folder, name, array):
        folder.mkdir(parents=True, exist_ok=True)
        stem = f"{name}_{next(self.stamps)}"
        array.tofile(folder / f"{stem}.data")
        shape = "x".join(map(str, array.shape))
        (folder / f"{stem}.csv").write_text(f"key,value\ndtype,{CODES[array.dtype.name]}\nshape,{shape}\n")

    def dump(self, name, *arrays, run="output_1"):
        for array in arrays:
            self.write(self.output / run / "tensor", name, array)

    def golden(self, name, array):
        if array.dtype.name == "bfloat16":
            self.write(self.goldens, f"golden_{name}", array)
        else:
            np.save(self.goldens / f"golden_{name}.npy", array)

    def both(self, name, golden, *dumps):
        self.golden(name, golden)
        self.dump(name, *dumps)

    def compare(self, **tolerances):
        return compare_checkpoints(self.goldens, self.output, tolerances)


@pytest.fixture
def kernel(tmp_path):
    return Folders(tmp_path)


def rows(result):
    return {row.name: row for row in result.tensors}


@pytest.mark.parametrize(
    ("case", "verdict", "first", "last_good"),
    [
        ("good", "warning", None, "10_rowsum"),
        ("bug", "fail", "3_scale", "2_exp"),
        ("zero_inputs", "fail", "1_add", None),
    ],
)
def test_real_pypto_dumps(samples, tmp_path, case, verdict, first, last_good):
    root = samples / "pypto" / "verify"
    result = compare_checkpoints(root / "golden", root / case)
    assert (result.verdict, result.first, result.last_good) == (verdict, first, last_good)
    assert result.zero_inputs == ("all-zero" in result.summary) == (case == "zero_inputs")
    assert result.ignored == ["all_rows_add.pt"]
    assert any("own check" in reason for reason in result.reasons) == (case != "good")

    for name in ("loop", "nocond"):
        shutil.copyfile(root / "golden" / "all_rows_add.pt", tmp_path / f"golden_{name}.pt")
    looped = rows(compare_checkpoints(tmp_path, root / case))
    assert (looped["nocond"].compared, looped["nocond"].mismatched) == (3, 3 * (case == "zero_inputs"))

    for file, expected in json.loads((root / "expected.json").read_text())[case].items():
        row = rows(result)[expected["checkpoint"]]
        (tensor,) = read_tensors(next((root / case).rglob(file))).values()
        assert row.shape == expected["shape"]
        assert tensor.load().ravel()[:3].astype(float).tolist() == expected["first_values"]
        if "matches" in expected:
            assert (row.status == "match") == expected["matches"], file
            assert row.metrics.max_abs == pytest.approx(expected["max_abs_diff"])
        else:
            assert row.status == "no golden"
        if "equals_rows_of_all_rows_add" in expected:
            assert looped["loop"].mismatched == (0 if expected["equals_rows_of_all_rows_add"] else 3)


def test_the_order_is_numeric_and_may_have_fractions(kernel):
    for name, scale in {"10_sum": 2, "tail": 2, "2.5_sub": 2, "2.25_max": 1, "2_exp": 1}.items():
        kernel.both(name, X, X * scale)
    result = kernel.compare()
    assert list(rows(result)) == ["2_exp", "2.25_max", "2.5_sub", "10_sum", "tail"]
    assert (result.verdict, result.last_good, result.first) == ("fail", "2.25_max", "2.5_sub")


@pytest.mark.parametrize(
    ("dtype", "actual", "golden"),
    [
        (np.float32, np.nan, 1),
        (np.float32, np.inf, 1),
        (np.float32, np.inf, -np.inf),
        (np.float16, 60000, 30000),
        (np.int8, 100, 50),
        (np.uint8, 200, 56),
        (np.uint16, 2, 1),
        (ml_dtypes.bfloat16, 0.001, 0.05),
    ],
)
def test_what_upstreams_script_passes_fails(kernel, dtype, actual, golden):
    kernel.both("1_x", np.full(64, golden, dtype), np.full(64, actual, dtype))
    assert kernel.compare().first == "1_x"


def test_rounding_to_bf16_matches_and_two_percent_does_not(kernel):
    kernel.both("1_x", X, X.astype(ml_dtypes.bfloat16))
    kernel.both("2_y", X, (X * 1.02).astype(ml_dtypes.bfloat16))
    assert kernel.compare().first == "2_y"
    assert kernel.compare(**{"2_*": "0.05"}).verdict == "pass"
    assert "fits no checkpoint" in kernel.compare(bfloat16="0.05", typo="1").reasons[0]


@pytest.mark.parametrize("array", [np.zeros((0, 4), np.float32), np.array([1, np.nan], np.float32), X * 0])
def test_empty_nan_or_zero_on_both_sides_proves_nothing(kernel, array):
    kernel.both("1_x", array, array)
    assert kernel.compare().verdict == "inconclusive"


def test_an_accumulator_may_start_at_zero(kernel):
    kernel.both("1_start", X * 0, X * 0)
    kernel.both("2_sum", X, X)
    assert kernel.compare().verdict == "pass"


def test_one_side_alone(kernel):
    assert kernel.compare().verdict == "inconclusive"
    kernel.both("2_exp", X, X)
    kernel.dump("1_add_2", X)
    assert (kernel.compare().verdict, kernel.compare().first) == ("warning", None)
    kernel.golden("1_add", X)
    assert (kernel.compare().verdict, rows(kernel.compare())["1_add"].status) == ("inconclusive", "no dump")


@pytest.mark.parametrize("layout", ["rows", "columns", "stacked", "golden files", "dump names"])
def test_a_fault_in_the_last_iteration_is_found(kernel, layout):
    blocks = (
        [X[:4], X[4:8], X[8:12]] if layout == "stacked" else [b.T for b in BLOCKS] if layout == "columns" else BLOCKS
    )
    for index, block in enumerate(blocks):
        kernel.dump(f"1_x_{index}" if layout == "dump names" else "1_x", block + (index == 2))
        if layout == "golden files":
            kernel.golden(f"1_x_{index}", block)
    if layout != "golden files":
        kernel.golden("1_x", {"stacked": X[:12].reshape(3, 4, 6), "columns": X.T}.get(layout, X))
    (row,) = kernel.compare().tensors
    assert (row.name, row.compared, row.mismatched, row.iteration) == ("1_x", 3, 1, 2)


def test_iterations_on_one_side_only(kernel):
    kernel.both("1_x", BLOCKS[0], *BLOCKS)
    assert (kernel.compare().verdict, "1_x (1 of 3)" in kernel.compare().reasons[0]) == ("warning", True)
    kernel.both("2_y", X, *BLOCKS[:2])
    assert kernel.compare().verdict == "inconclusive"


def test_an_error_that_the_loop_carries_round_is_blamed_where_it_began(kernel):
    for index, block in enumerate(BLOCKS):
        kernel.dump("1_state", block + index)
        kernel.dump("2_update", block + 1)
    kernel.golden("1_state", X)
    kernel.golden("2_update", X)
    result = kernel.compare()
    assert (result.last_good, result.first, result.iteration) == ("1_state", "2_update", 0)


def test_a_checkpoint_of_the_first_iteration_does_not_vouch_for_a_later_one(kernel):
    kernel.both("1_x", BLOCKS[0], BLOCKS[0])
    kernel.both("2_y", X, *BLOCKS[:2], BLOCKS[2] + 1)
    assert (kernel.compare().first, kernel.compare().last_good) == ("2_y", None)


def test_any_folder_level_and_only_the_newest_run(kernel, tmp_path):
    kernel.golden("1_x", X)
    kernel.dump("1_x", X, run="output_1")
    kernel.dump("1_x", X + 1, run="output_2")
    for level in ("", "output", "output/output_2", "output/output_2/tensor"):
        assert is_checkpoints(tmp_path, tmp_path / level)
        assert compare_checkpoints(tmp_path, tmp_path / level).first == "1_x"
    assert compare_checkpoints(tmp_path, kernel.output / "output_1").verdict == "pass"
    assert compare_checkpoints(kernel.output / "output_1", kernel.output / "output_2").first == "1_x"
    with pytest.raises(InputError, match="only the dumps themselves"):
        compare_checkpoints(kernel.output, kernel.output)
    (kernel.output / "output_3").mkdir()
    assert any("crashed" in reason for reason in kernel.compare().reasons)
    kernel.write(tmp_path / "other", "1_x", X)
    with pytest.raises(InputError, match="unrelated runs"):
        compare_checkpoints(tmp_path, tmp_path)


def test_folders_of_plain_tensors_are_not_checkpoints(kernel):
    kernel.golden("1_x", X)
    assert is_checkpoints(kernel.goldens, kernel.output)
    assert not is_checkpoints(kernel.goldens, kernel.goldens)


def test_a_raw_golden_is_typed_by_its_dump_and_twins_are_refused(kernel):
    kernel.dump("1_x", X)
    X.tofile(kernel.goldens / "golden_1_x.bin")
    assert kernel.compare().verdict == "pass"
    kernel.golden("1_x", X)
    with pytest.raises(InputError, match="both goldens of 1_x"):
        kernel.compare()


@pytest.mark.parametrize("zh", [False, True])
def test_the_fragment_is_bounded_and_keeps_names_as_text(kernel, zh):
    language.choose("zh" if zh else "en")
    for index in range(50):
        kernel.both(f"{index}_a|<b>", X, X + (index > 45))
    text = render("findings/checkpoints.md.j2", result=plain(kernel.compare()))
    assert f"| `46_a\\|<b>` | **{'不一致' if zh else 'mismatch'}** |" in text
    assert text.count("\n| `") == 40


@pytest.mark.parametrize(("result", "verdict"), [("FAIL", "fail"), ("EXCEPTION", "fail"), ("PASS", "pass")])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n")])
def test_the_own_check_of_later_releases_counts(kernel, result, verdict, saved):
    kernel.both("1_x", np.ones(4, "float32"), np.ones(4, "float32"))
    brief = kernel.output / "output_1/verify/verify_graph_result_brief.csv"
    brief.parent.mkdir()
    brief.write_text(saved(f'NO.,:shape,AB>RESULT,A>max\n1,"[4, 8]",PASS,1\n2,"[4, 8]",{result},1\n'), "utf-8")
    assert kernel.compare().verdict == verdict
    brief.write_text("NO.,OUTCOME\n1,FAIL\n")
    with pytest.raises(InputError, match="no column"):
        kernel.compare()


def tail_block(kernel, valid, raw, padding=0):
    golden = np.arange(1, np.prod(valid) + 1, dtype="float32").reshape(valid)
    buffer = np.full(raw, padding, "float32")
    buffer[tuple(map(slice, valid))] = golden
    kernel.both("1_x", golden, buffer)
    (table,) = kernel.output.rglob("*.csv")
    table.write_text(f"key,value\ndtype,7\nshape,{'x'.join(map(str, valid))}\nelement_count,{buffer.size}\n")
    return golden


@pytest.mark.parametrize(
    ("valid", "raw"),
    [
        ((3, 8), (4, 8)),
        ((4, 5), (4, 8)),
        ((2, 4), (4, 8)),
        ((5,), (8,)),
        ((1, 2, 3), (2, 4, 4)),
        ((2, 1, 3), (4, 2, 8)),
    ],
)
def test_a_tail_block_is_read_out_of_its_buffer(kernel, valid, raw):
    golden = tail_block(kernel, valid, raw)
    assert kernel.compare().verdict == "pass"
    kernel.golden("1_x", -golden)
    assert kernel.compare().verdict == "fail"


def test_ambiguous_strides_are_named(kernel):
    tail_block(kernel, (2, 4), (4, 8), padding=9)
    with pytest.raises(InputError, match="strides are ambiguous"):
        kernel.compare()
