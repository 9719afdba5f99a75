"""The stand-in for a PyPTO checkout behaves as the pypto target expects the real one to."""

import os
import subprocess
import sys

import pytest

from tests.fixtures.pypto_checkout.dress import apply_patch, dress

pytestmark = pytest.mark.real  # tests/flows/test_pypto_target.py builds, patches and tests the same checkout


def python(folder, *arguments, **variables):
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return dress(tmp_path_factory.mktemp("pypto"))


def test_wheel_installs_and_compiles_the_kernel(checkout, tmp_path):
    older = checkout / "build_out/pypto-0.1.0-py3-none-any.whl"
    older.parent.mkdir()
    older.touch()
    python(checkout, "build_ci.py", "-f=python3", "--build_type", "Release", "--disable_auto_execute")
    assert older.exists()
    (wheel,) = set(older.parent.glob("pypto-*.whl")) - {older}
    python(tmp_path, "-m", "pip", "install", "--no-index", "--no-deps", "--target", "site", wheel)

    logging = {"ASCEND_GLOBAL_LOG_LEVEL": "1", "ASCEND_PROCESS_LOG_PATH": "logs"}
    python(tmp_path, checkout / "kernel.py", "--ops", "72", PYTHONPATH="site", **logging)
    (log,) = tmp_path.glob("logs/debug/plog/*.log")
    assert "Function operation size is: 52 after expansion." in log.read_text()


def test_each_filter_runs_alone_and_may_match_nothing(checkout):
    output = python(checkout, "build_ci.py", "-f=cpp", "-u=ScheduleMemoryTest.*,MemoryScheduleTest.*:Parser*", "-j=2")
    passed = [line.removeprefix("[  PASSED  ] ") for line in output.splitlines() if "PASSED" in line]
    assert passed == ["5 tests.", "0 tests.", "2 tests."]
    assert "[  PASSED  ] 21 tests." in python(checkout, "build_ci.py", "-f=cpp", "-u")


def test_prepared_patches_apply(tmp_path):
    dress(tmp_path)
    apply_patch(tmp_path, "2-first.patch")
    apply_patch(tmp_path, "4-second.patch")
    assert "StepTimer" in (tmp_path / "framework/src/passes/memory_schedule/memory_schedule.cpp").read_text()
