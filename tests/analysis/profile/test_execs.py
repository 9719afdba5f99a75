import shutil
import subprocess

import pytest

from passgate.analysis.profile import perf
from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.execs import forget_wrappers
from passgate.analysis.profile.read import read_profile

PROGRAM = """
#include <stdlib.h>
struct Churn { __attribute__((noinline)) void RunOnFunction(); };
void Churn::RunOnFunction() { for (int n = 0; n < 1000000; ++n) { void* volatile p = malloc(2000); free(p); } }
int main() { Churn().RunOnFunction(); }
"""


@pytest.mark.parametrize("line", ["./program; true", "exec ./program"])
def test_time_in_libc_is_traced_to_the_pass_behind_a_shell(tmp_path, line):
    if not shutil.which("c++") or not perf.probe().usable:
        pytest.skip("needs a C++ compiler and perf")
    subprocess.run(["c++", "-O2", "-x", "c++", "-", "-o", tmp_path / "program"], input=PROGRAM.encode(), check=True)
    for attempt in range(2):  # unmended, about every other recording loses those stacks
        data = tmp_path / f"{attempt}.data"
        subprocess.run([*perf.record_command(data, "dwarf", 999, False), "sh", "-c", line], cwd=tmp_path, check=True)
        forget_wrappers(data)
        inside = focus(read_profile(data), "Churn")
        assert inside.profile.samples > 0.6 * inside.total_samples
