import shutil
import subprocess

import pytest

from passgate.analysis.profile.massif import read_massif
from passgate.errors import Inconclusive, InputError


@pytest.mark.skipif(not shutil.which("valgrind"), reason="no valgrind")
def test_real_allocations_are_charged_to_the_project(program, tmp_path):
    out = tmp_path / "massif.out"
    subprocess.run(["valgrind", "-q", "--tool=massif", f"--massif-out-file={out}", program], check=True)
    heap = read_massif(out)
    assert heap.sites[:2] == [("cc::Fill::Keep", 3_000_000), ("cc::Fill::RunOnFunction", 5000 * 40)]
    assert sum(size for _, size in heap.sites) == heap.peak_bytes


@pytest.mark.parametrize(("text", "error"), [("", InputError), ("snapshot=0\nmem_heap_B=0\n", Inconclusive)])
def test_nothing_measured_is_no_result(tmp_path, text, error):
    (tmp_path / "out").write_text(text)
    with pytest.raises(error):
        read_massif(tmp_path / "out")
