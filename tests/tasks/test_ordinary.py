import random

import pytest

from passgate.analysis.stats.sequential import confidence_at, plan_looks
from passgate.analysis.stats.slowdowns import judge_slowdown
from tests.tasks.paper_compiler import SIZED, Paper


@pytest.fixture(scope="module")
def _opened(tmp_path_factory):
    paper = Paper.new(tmp_path_factory.mktemp("opened") / "repo")
    paper.write("scripts/small.txt", "y")
    more = "ordinary: {scripts: [scripts/small.txt], sizes: [10, 100]}\nscale: {enabled: false}\ngoal: {gain: 30%}\n"
    paper.write("passgate.yaml", SIZED + more)
    return paper.begin()


def test_a_proven_slowdown_stands_and_an_honest_edit_is_shown(_opened, tmp_path):
    paper = _opened.clone(tmp_path / "repo")
    refusal = paper.edit(add="int SETUP = 20000;\n", FindUsers=0)
    assert refusal.code == 4 and "On `scripts/small.txt` at size 10, the Pass went from" in refusal.text
    assert paper.edit(add="// again\n").code == 4
    assert paper.receipts("ordinary")[-1]["repeats"]["final"]
    assert "when the edit opened" in paper.clone(tmp_path / "b")("run", "--set", "ordinary.tolerance=900%", code=3).text

    paper("revert", code=0)
    assert paper.edit(FindUsers=0).code == 0
    assert [row["verdict"] for row in paper.receipts("ordinary")[-1]["facts"]["workloads"]] == ["held", "held"]
    lead = paper("report", "--comment", code=0).out.partition("<details>")[0]
    for size in (10, 100):
        assert f"`scripts/small.txt` at size {size} (-" in lead
        assert f"| `scripts/small.txt` at size {size} | " in paper.report


def test_mistakes_show_before_the_edit(tmp_path):
    paper = Paper.new(tmp_path / "repo")
    assert "ordinary.sizes is set, but not used" in paper("start", "pass-perf", "--set=ordinary.sizes=5", code=2).err
    assert "does not end" in paper("start", "pass-perf", "--set=ordinary.args=[a 'b c]", code=2).err


def verdicts(loss, noise, trials):
    dice, looks = random.Random(1), plan_looks(40, early=False)
    for _ in range(trials):
        times = [[1e5 * dice.lognormvariate(0, noise) * factor for factor in (1, 1 + loss)] for _ in range(40)]
        seen = (judge_slowdown(times[:n], confidence_at(looks, n, 0.99), 0.05, 1000).verdict for n in looks)
        yield next((verdict for verdict in seen if verdict != "unclear"), "unclear")


def test_noise_alone_refuses_nothing_and_is_not_called_safe():
    assert list(verdicts(0.05, 0.2, 300)).count("slower") <= 8  # at the tolerance itself, 1% may be
    found = list(verdicts(0, 0.3, 100))
    assert "slower" not in found and found.count("unclear") > 80
    assert set(verdicts(0.3, 0.1, 50)) == {"slower"}


def test_a_loss_of_microseconds_is_tolerated():
    assert judge_slowdown([[20, 60], [21, 61], [20, 62]], 0.99, 0.05, 1000).verdict == "held"
