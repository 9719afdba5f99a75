"""passgate's operators against torch's own kernels, and the stand-alone test in the real torch.

PASSGATE_TEST_MSPROBE_PYTHON names a Python with torch and mindstudio-probe.
"""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from passgate.analysis.compare._reproduce import write_test
from passgate.analysis.compare.model import Divergence, Suspect
from passgate.analysis.dumps.read import read_dumps
from passgate.analysis.replay.catalogue import Catalogue
from passgate.analysis.replay.check import check
from passgate.analysis.replay.dump import Replayer
from passgate.analysis.tensors.tensor import Tensor

PYTHON = os.environ.get("PASSGATE_TEST_MSPROBE_PYTHON")
pytestmark = [pytest.mark.real, pytest.mark.skipif(not PYTHON, reason="PASSGATE_TEST_MSPROBE_PYTHON is not set")]
RUN_EACH = """
import runpy, sys
for path in sys.argv[1:]:
    try:
        runpy.run_path(path)["test_operator"]()
    except Exception as error:
        print("FAILED", path, repr(error))
"""


@pytest.fixture(scope="module")
def dumps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operators")
    subprocess.run([PYTHON, Path(__file__).with_name("dump_operators.py"), folder], check=True, timeout=600)
    return folder


def replayed(folder):
    (dump,) = read_dumps(folder)
    replayer = Replayer(dump, Catalogue())
    for entry in dump.operators:
        found = replayer.judge(entry)
        yield from ((entry, value, found[value.name]) for value in entry.outputs if value.name in found)


@pytest.mark.parametrize("run", ["fp32", "fp16", "bf16", "autocast"])
def test_torch_is_right_and_a_tenth_more_is_wrong(dumps, run):
    results = list(replayed(dumps / run))
    assert len({entry.api for entry, _, _ in results}) > 100
    assert [entry.key for entry, _, judged in results if judged.check.wrong] == []
    unseen = []
    for entry, value, judged in results:
        if "float" in value.dtype and value.norm and np.prod(value.shape) > 20:
            more = Tensor.of(value.tensor().load().astype("f8") * 1.1)
            unseen += [] if check(judged.replay, more, value.dtype).wrong else [f"{entry.key}.{value.name}"]
    # The first attention's keys share a large part, which cancels in the gradient of its queries. And kernels may
    # add the 800 rows of the first norm's gradient in bfloat16.
    lenient = {
        "Functional.scaled_dot_product_attention.0.backward.output.0",
        "Functional.layer_norm.0.backward.output.1",
    }
    assert set(unseen) <= lenient


@pytest.mark.parametrize("run", ["bf16", "autocast"])
def test_the_stand_alone_test_passes_on_a_right_kernel_and_fails_on_another_result(dumps, tmp_path, run):
    tests = {}
    for entry, value, judged in replayed(dumps / run):
        if (name := f"{entry.api}.{entry.direction}.{value.name}") not in tests:
            suspect = Suspect(entry, judged.call, value, judged=judged)
            tests[name] = write_test(suspect, Divergence(entry.key, "", "kernel"), tmp_path / name)
    spoilt = tests["conv2d.backward.output.1"].with_name("expected.npy")
    np.save(spoilt, np.load(spoilt) * 1.05)
    printed = subprocess.run(
        [PYTHON, "-c", RUN_EACH, *tests.values()], capture_output=True, text=True, check=True
    ).stdout
    failed = [line for line in printed.splitlines() if line.startswith("FAILED")]
    assert len(failed) == 1, failed
    assert "conv2d.0.backward is wrong" in failed[0]
