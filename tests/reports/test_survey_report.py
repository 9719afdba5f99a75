import re
from xml.etree import ElementTree

import pytest

from tests.tasks.paper_compiler import Paper


@pytest.fixture
def paper(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    paper.write("passgate.yaml", 'workload: {command: ["true"]}')
    return paper


def test_it_says_which_pass_is_slow_and_where(paper):
    paper.write("src/slow.cpp", paper.read("src/slow.cpp") + "int TIMER;")
    paper("start", "pass-survey", code=0)
    report, folder = paper.report, paper.report_file.parent
    assert "The slowest Pass is **Slow**" in report
    assert "It **misses** its target of 100 ms" in report
    assert "| `Slow::FindUsers` | 60.0% | 0.0% | `Slow::RunOnFunction` | allocating and freeing memory |" in report
    assert re.search(r"\| `Emit` \| \d+ ms \| 50.0% \|", report)
    assert "passgate start pass-perf --set pass=Slow" in report
    assert str(paper.root) not in report
    links = set(re.findall(r"\]\((.*?)\)", report))
    assert {"ranking.svg", "flamegraph.svg"} <= links <= {path.name for path in folder.iterdir()}
    assert "Quick$x$<b>" in ElementTree.parse(folder / "ranking.svg").getroot().itertext()


def test_a_skipped_profile_in_chinese(paper):
    paper("start", "pass-survey", "--set=language=zh", "--set=pass=Quick$x$<b>", "--set=goal.time=1s", code=3)
    paper("skip", "profile", "--reason", "没有 <perf>", code=0)
    paper("run", code=0)
    report = paper.report
    assert r"指定的 **Quick\$x\$\<b\>** 排第 2 位" in report
    assert r"已跳过性能剖析，原因：没有 \<perf\>" in report
    assert "flamegraph.svg" not in report
    assert "| 结论 |" not in report


def test_a_mean_that_hides_a_functions_miss_is_a_warning(paper):
    paper.write("src/slow.cpp", paper.read("src/slow.cpp") + "int LOPSIDED;")
    (warning,) = paper("start", "pass-survey", "--json", code=0).json["warnings"]
    assert re.match(
        r"The mean hides a function's miss: Slow took 7\d\d ms on big, which may take 10 ms", warning["message"]
    )
    assert re.search(r"meets, but `big` misses \| `big`, 7\d\d ms against its own target of 10 ms \|", paper.report)


def test_the_variable_chooses_the_language_and_a_comment_keeps_it(paper, monkeypatch):
    monkeypatch.setenv("PASSGATE_LANGUAGE", "zh")
    paper("start", "pass-survey", code=0)
    monkeypatch.delenv("PASSGATE_LANGUAGE")
    shown = paper("report", "--comment", "--json", code=0).json
    assert shown["facts"]["language"] == "zh"
    assert "\\[图：各 Pass 的平均耗时\\]" in shown["text"]
    assert "以上数据仅针对这一个负载" in shown["text"]
    assert shown["facts"]["cautions"][-1]["message"] == "The figures are for one workload on one machine."
