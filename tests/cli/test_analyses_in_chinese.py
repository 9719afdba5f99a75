import subprocess
import sys

import pytest

from tests.support.project import Project

PATTERN = ("--pattern", r"(?P<name>\w+) took (?P<time>\d+) (?P<unit>\w+)", "--clean-exit")


@pytest.fixture
def passgate(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    (tmp_path / "log").write_text("fold took 12 ms\n")
    (tmp_path / "stacks").write_text("main;fold 40\nmain;fold;malloc 10\n")
    return Project(tmp_path, git=False)


def test_the_text_is_chinese_and_the_verdict_is_not(passgate):
    assert "结论：警告" in passgate("passes", "log", *PATTERN).out
    assert passgate("passes", "log", *PATTERN, "--json").json["verdict"] == "warning"
    assert "fold: 函数自身循环中的计算" in passgate("hotspots", "stacks").out


def test_a_flame_graph_has_chinese_controls(passgate, tmp_path):
    assert passgate("flamegraph", "stacks").code == 0
    picture = (tmp_path / "flamegraph.svg").read_text()
    assert all(words in picture for words in ("火焰图", "重置缩放", "50 个样本", "内存分配器"))
    assert "Search" not in picture


def test_ranking_one_log_does_not_import_pandas(passgate, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "passgate", "passes", "log", *PATTERN]
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "timings.ranking" in imported
    assert "pandas" not in imported
