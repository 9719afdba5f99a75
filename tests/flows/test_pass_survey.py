import os
import shutil
from pathlib import Path

import pytest

from passgate._util.resources import shipped
from tests.flows.tiny import FIXTURE, install_tiny
from tests.support.project import Project


def test_an_installed_compiler_is_surveyed_with_no_repository(beside_installed, tmp_path):
    folder = beside_installed([f"{tmp_path}/installed/tiny", "{{ script }}", 10, "/dev/null"], script="input.txt")
    status = folder("start", "pass-survey", "--json", code=0).json
    assert folder.receipts("timings")[0]["facts"]["passes"][0]["name"] == "Slow"
    assert "Slow::ScanEverything" in (folder.evidence("profile") / "flamegraph.svg").read_text()
    assert "Slow::ScanEverything" in Path(status["report"]).read_text()
    folder("verify", code=0)

    # Its source is the libraries that it loaded.
    source = shutil.copytree(FIXTURE, tmp_path / "source")
    (source / "src/passes.cpp").write_text((source / "src/passes.cpp").read_text().replace("400000", "4"))
    install_tiny(tmp_path / "installed", source)
    assert "libtiny.so" in folder("verify", code=3).out


@pytest.fixture
def pypto_python():
    python = os.environ.get("PASSGATE_TEST_PYPTO_PYTHON")
    if not python:
        pytest.skip("set PASSGATE_TEST_PYPTO_PYTHON to a Python that has pypto==0.2.0, torch and sympy")
    return python


def survey_pypto(tmp_path, python, *settings):
    folder = Project(tmp_path / "survey", git=False)
    common = ("target=pypto", f"python={python}", f"workload.script={shipped('examples', 'pypto_kernel.py')}")
    arguments = [word for setting in (*common, *settings) for word in ("--set", setting)]
    return folder, folder("start", "pass-survey", *arguments, "--json", code=0).json


@pytest.mark.real
def test_the_real_pypto_wheel(tmp_path, pypto_python):
    folder, _ = survey_pypto(tmp_path, pypto_python, "workload.args=--ops 30000", "pass=AssignMemoryType")
    ranking = [row["name"] for row in folder.receipts("timings")[0]["facts"]["passes"]]
    assert len(ranking) == 38
    assert "AssignMemoryType" in ranking[:3]
    assert "AssignMemoryType::RunOnFunction" in (folder.evidence("profile") / "flamegraph.svg").read_text()


@pytest.mark.real
def test_the_real_pypto_wheel_is_projected_to_miss(tmp_path, pypto_python):
    sizes = ("workload.args=--ops {{size}}", "workload.size=10000", "scale.sizes=1000,3000,10000,30000")
    folder, status = survey_pypto(tmp_path, pypto_python, *sizes, "timings.runs=1")
    rows = {row["name"]: row for row in folder.receipts("growth")[0]["facts"]["passes"]}
    assert rows["AssignMemoryType"]["verdict"] == "miss"
    assert rows["AssignMemoryType"]["growing"][0]["function"] == "AssignMemoryType::AssignMoveOpForAssemble"
    (warning,) = (each["message"] for each in status["warnings"] if each["step"] == "growth")
    assert "at 200,000 ops: AssignMemoryType" in warning
    assert "`AssignMemoryType` is projected to miss" in Path(status["report"]).read_text()
