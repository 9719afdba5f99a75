"""The pypto target, on the demo compiler dressed as a PyPTO checkout."""

import sys
from pathlib import Path

import pytest

from passgate._util.resources import shipped
from tests.fixtures.pypto_checkout.dress import apply_patch, dress
from tests.support.project import Project

PREPARED = shipped("examples", "minigraph", "prepared")


@pytest.fixture
def checkout(tmp_path, toolchain):
    project = Project(dress(tmp_path / "pypto"))
    project.commit()
    assert project("init", "--pass", "MemorySchedule", "--script", "kernel.py", "--json").json["target"] == "pypto"
    return project


def start(checkout, code):
    settings = (f"python={sys.executable}", "workload.args=--ops 576", "corpus.mutations=0", "language=zh")
    return checkout("start", "pass-perf", *(word for each in settings for word in ("--set", each)), code=code)


def test_a_run_completes(checkout, monkeypatch):
    monkeypatch.setenv("ASCEND_MODULE_LOG_LEVEL", "PASS=3")
    checkout.write("build_out/pypto-9.9.9-py3-none-any.whl", "left by an older build")
    start(checkout, 4)
    assert checkout.receipts("tests-baseline")[0]["facts"]["filter"] == "ScheduleMemoryTest.*:TestScheduleMemoryPass.*"
    checkout("submit", "understand", PREPARED / "understand.md", code=0)
    checkout("submit", "analysis", PREPARED / "analysis-1.md", code=0)
    apply_patch(checkout.root, "2-first.patch")
    apply_patch(checkout.root, "4-second.patch")
    checkout("submit", "edit", code=0)
    status = checkout("run", "--json", code=0).json

    assert checkout.receipts("baseline")[0]["facts"]["loaded"] == ["pypto/lib/libminigraph.so"]
    assert "## 优化概览" in Path(status["report"]).read_text()
    assert list(checkout.root.glob("logs/*/perf_optimization_report.md"))
    checkout("verify", code=0)


def test_a_wheel_left_by_an_older_build_is_not_this_builds(checkout):
    checkout.write("build_out/pypto-0.2.0-py3-none-any.whl", "old")
    checkout.write("build_ci.py", "print('nothing to do')")
    assert "是此前的构建留下的" in start(checkout, 1).out
