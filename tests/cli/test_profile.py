import pytest

from tests.analysis.npu.made import healthy, task, write
from tests.support.project import Project


@pytest.fixture
def profile(tmp_path):
    write(tmp_path / "old", healthy())
    write(tmp_path / "slow", healthy(us=120))
    write(tmp_path / "hot", [task("MatMul", 0, 30), task("TransData", 35, 10)])
    write(tmp_path / "empty", "")
    return lambda words: Project(tmp_path, git=False)("profile", *words.split())


def test_json_holds_the_contract(profile):
    data = profile("hot --json").json
    assert (data["verdict"], data["idle_us"], data["conversion_pct"]) == ("warning", 5, 25)
    assert [(each["type"], each["share_pct"]) for each in data["operators"]] == [("MatMul", 75), ("TransData", 25)]


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("hot --strict", 1),
        ("empty --snapshot s.json --timeline t.svg", 3),
        ("old --baseline empty", 3),
        ("slow --baseline old", 1),
        ("slow --baseline old --max-slowdown 25%", 0),
        ("slow --baseline old --max-slowdown nan", 2),
        ("slow --max-slowdown 5", 2),
        ("absent", 2),
    ],
)
def test_exit_codes(profile, words, code):
    assert profile(words).code == code


def test_a_slow_run_does_not_become_its_own_baseline(profile):
    assert profile("old --snapshot s.json").code == 0
    assert [profile("slow --baseline s.json --snapshot s.json").code for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("option", ["--snapshot", "--timeline"])
def test_other_files_are_not_overwritten(profile, tmp_path, option):
    assert profile(f"old {option} old/kernel_details.csv").code == 2
    assert (tmp_path / "old/kernel_details.csv").read_text().startswith("Step Id")
