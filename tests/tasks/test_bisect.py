import pytest

from tests.support.bisect_history import numbered

FLOW = """
    uses: [debug, bisect]
    steps:
      - {id: reproduce, task: reproduce}
      - id: bisect
        task: bisect
        with: {reproduction: reproduce}
        when: params.bisect.good
        expect: facts.verdict == 'pass'
"""
SETTINGS = """
    generated: [built]
    debug:
      runs: 2
      build: cp number built
      env: {LIMIT: 9, UNWANTED: ""}
      command: 'echo >> "$COUNT"; test $(cat built) -lt $LIMIT || { echo "error: $PWD/x ${UNWANTED+set}"; exit 1; }'
"""


@pytest.fixture
def repo(tmp_path, monkeypatch):
    project, project.ids = numbered(tmp_path / "repo")
    project.write("passgate.yaml", SETTINGS)
    monkeypatch.setenv("COUNT", str(tmp_path / "count"))
    monkeypatch.setenv("UNWANTED", "1")
    return project


def test_the_step_finds_the_reproduced_failure_and_goes_on_where_it_stopped(repo):
    repo.start(FLOW, "--set", "bisect.good=c0", "--set", "bisect.max_runs=10", code=3)
    repo("run", "--set", "bisect.max_runs=100", code=0)
    facts = repo.receipts("bisect")[-1]["facts"]
    assert (facts["verdict"], facts["culprits"]) == ("pass", [repo.ids[9]])
    assert facts["commits"] == [{"id": repo.ids[9], "subject": "c9"}]
    assert len(repo.read("../count")) == 2 + facts["runs"]
    assert len(list(repo.evidence("bisect").glob("*-[0-9]*.log"))) == facts["runs"]


def test_another_failure_than_the_reproduced_one_is_not_searched_for(repo):
    command = "debug.command=exit $(cat number)"
    repo.start(FLOW, "--set", command, "--set", "bisect.good=c0", "--set", "bisect.bad=c14", code=3)
    assert "never failed with exit code 15, but with exit code 14" in repo.receipts("bisect")[0]["facts"]["reasons"][0]


def test_a_wrong_commit_is_refused_before_anything_runs(repo):
    assert "'v9' is not a commit" in repo.start(FLOW, "--set", "bisect.good=v9", code=2).text
    assert not (repo.root / "../count").exists()
