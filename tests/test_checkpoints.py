import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from passgate.analysis.checkpoints.pairing import compare_checkpoints, is_checkpoints
from passgate.checkpoints import check, compare
from passgate.errors import InputError

X = np.random.default_rng(0).standard_normal((6, 4), dtype=np.float32)

NUMPY_ALONE = """
import sys

class OnlyNumpy:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {"numpy", "passgate", *sys.stdlib_module_names}:
            raise ImportError(name)

sys.meta_path.insert(0, OnlyNumpy())
import numpy as np
from passgate.checkpoints import compare

class Bf16:
    "What passgate uses of a torch tensor."
    dtype = "torch.bfloat16"
    def __init__(self, values):
        self.values = ((values.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    detach = cpu = float = lambda self: self
    def numpy(self):
        return self.values

x = np.linspace(1, 2, 64, dtype=np.float32)
result = compare({"1_a": Bf16(x), "2_b": [Bf16(x), Bf16(x * 1.02)]}, {"1_a": x, "2_b": [x, x]}, folder=sys.argv[1])
print(result.first, result.iteration, result.tensors[0].status)
"""


def test_it_needs_numpy_alone_even_for_bf16(tmp_path):
    done = subprocess.run([sys.executable, "-c", NUMPY_ALONE, tmp_path], capture_output=True, text=True)
    assert done.stdout == "2_b 1 match\n", done.stderr
    again = compare_checkpoints(tmp_path, tmp_path)
    assert (again.first, again.iteration, again.tensors[0].dtype) == ("2_b", 1, "bfloat16")


def test_the_files_give_the_same_result_as_memory(tmp_path):
    tensors = {
        "1_turned": X.T,
        "2_scalar": X[0, 0],
        "3_mask": X > 0,
        "4_fp8": X.astype(ml_dtypes.float8_e4m3fn),
        "5_big_endian": X.astype(">f4"),
    }
    result = compare(tensors | {"6_blocks": [X[:4], -X[4:]]}, tensors | {"6_blocks": X}, folder=tmp_path)
    assert (result.first, result.iteration) == ("6_blocks", 1)
    again = compare_checkpoints(tmp_path / "golden", tmp_path / "dumps")
    assert again.summary == result.summary
    assert [row.status for row in again.tensors] == ["match"] * 5 + ["mismatch"]
    with pytest.raises(InputError, match="not an empty folder"):
        compare(tensors, tensors, folder=tmp_path)


def test_under_the_flow_each_call_adds_its_iterations(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_DUMPS", str(tmp_path / "dumps"))
    monkeypatch.setenv("PASSGATE_GOLDENS", str(tmp_path / "golden"))
    compare({"1_x": [X[:4], X[4:]]}, {"1_x": X})
    compare({"1_x": [X.T[:2], -X.T[2:]]}, {"1_x": X.T})
    (row,) = compare_checkpoints(tmp_path / "golden", tmp_path / "dumps").tensors
    assert (row.compared, row.mismatched, row.iteration) == (4, 1, 3)


def test_swapped_folders_are_named(tmp_path):
    compare({"1_x": X}, {"1_x": X}, folder=tmp_path)
    assert is_checkpoints(tmp_path / "dumps", tmp_path / "golden")
    result = compare_checkpoints(tmp_path / "dumps", tmp_path / "golden")
    assert result.verdict == "inconclusive"
    assert "Name the goldens first" in result.reasons[-1]


@pytest.mark.parametrize("tolerances", [0.01, {np.float32: 0.01}])
def test_bad_tolerances(tolerances):
    with pytest.raises(InputError, match="tolerances must be a dict"):
        compare({"1_x": X}, {"1_x": X}, tolerances=tolerances)


def test_check_raises_unless_a_match_is_shown():
    assert check({"1_x": X * 1.01}, {"1_x": X}, tolerances={"1_x": 0.02}).verdict == "pass"
    with pytest.raises(AssertionError, match="first bad checkpoint is 1_x"):
        check({"1_x": X * 1.01}, {"1_x": X})
    with pytest.raises(AssertionError, match="saved no checkpoint"):
        check({"1_x": []}, {"1_x": X})


@pytest.mark.parametrize("side", [{"../x": X}, {"golden_x": X}, {1: X}, {"1_x": None}, X])
def test_bad_input(side):
    with pytest.raises(InputError):
        compare(side, side)
