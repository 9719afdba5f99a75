"""`passgate history` on runs that the real tasks have recorded."""

import csv
import shutil

import pytest

from tests.support.project import Project
from tests.tasks.paper_compiler import Paper

SURVEY = """
uses: [workload]
steps:
  - {id: environment, task: environment}
  - {id: timings, task: time_passes}
"""
SETTINGS = """
workload: {command: [sh, "{{ script }}"], script: compile.sh}
timings: {reader: regex, pattern: '(?P<name>\\S+) took (?P<time>\\S+)', unit: ms}
"""


class Surveyed(Project):
    def survey(self, ms=None, *settings, commit=True):
        if ms:
            self.write("times.txt", f"=Slow took {ms}\nQuick took 1\n")
        if commit:
            self.commit()
        self.start(SURVEY, *(f"--set={each}" for each in settings), code=0)
        return self.git("rev-parse", "HEAD").strip()

    def history(self, *args):
        return self("history", "--json", *args, code=0).json

    def points(self, *args):
        (series,) = self.history(*args)["series"]
        return series["points"]


@pytest.fixture
def repo(tmp_path):
    repo = Surveyed(tmp_path / "仓库 one")
    repo.write("passgate.yaml", SETTINGS)
    repo.write("compile.sh", "cat times.txt")
    return repo


def test_a_regression_in_the_table_json_csv_and_chart(repo, tmp_path):
    commits = [repo.survey(ms) for ms in (100, 103, 206)]
    points = repo.points()
    assert [(point["commit"], point["mean_us"], point["regression"]) for point in points] == [
        (commits[0], 100_000, False),
        (commits[1], 103_000, False),
        (commits[2], 206_000, True),
    ]
    assert (points[2]["change"], points[2]["against_commit"]) == (1, commits[1])
    out = repo("history", "--csv", tmp_path / "new/h.csv", "--chart", tmp_path / "h.svg", code=0).out
    assert out.count("REGRESSION") == 1
    assert f"passgate bisect --good {commits[1][:8]} --bad {commits[2][:8]} --pass =Slow" in out
    with (tmp_path / "new/h.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["pass"], row["commit"], row["regression"]) for row in csv.DictReader(file)]
    assert rows == [("'=Slow", commit, str(commit == commits[2])) for commit in commits]
    assert "+100%" in (tmp_path / "h.svg").read_text()
    assert [point["times_us"] for point in repo.points("Quick")] == [[1000]] * 3
    assert "Did you mean 'Quick'?" in repo("history", "quik", code=2).err


def test_commits_are_compared_by_descent_and_not_by_when_they_were_timed(repo):
    repo.write("times.txt", "=Slow took 300\n")
    repo.commit()
    repo.git("branch", "side")
    newer = repo.survey(100)
    repo.git("checkout", "-q", "side")
    older, side = repo.survey(commit=False), repo.survey(301)
    points = {point["commit"]: point for point in repo.points()}
    assert next(iter(points)) == older
    assert points[newer]["against_commit"] == points[side]["against_commit"] == older
    assert repo.history()["regressions"] == 0


def test_a_commit_that_reverts_a_gain_is_marked(repo):
    for ms in (200, 100, 200):
        repo.survey(ms)
    assert [point["regression"] for point in repo.points()] == [False, False, True]


def test_a_source_is_no_commit_until_one_takes_it(repo):
    base = repo.survey(100)
    repo.survey(200, commit=False)
    assert [repo.points()[1][key] for key in ("commit", "based_on", "regression")] == [None, base, True]
    assert f"{base[:8]}+" in repo("history").out
    repo.commit()
    taken = repo.git("rev-parse", "HEAD").strip()
    repo.write("times.txt", "later")
    repo.commit()
    assert [repo.points()[1][key] for key in ("commit", "based_on")] == [taken, None]


def test_another_workload_or_size_is_another_series(repo):
    repo.survey(100, "workload.args={{size}}", "workload.size=1", "workload.command=sh compile.sh")
    repo.survey(200, "workload.args={{size}}", "workload.size=2", "workload.command=sh compile.sh")
    repo.survey(400)
    repo.write("compile.sh", "cat times.txt # and more")
    repo.survey(800)
    history = repo.history()
    assert [series["size"] for series in history["series"]] == [1, 2, None, None]
    assert history["regressions"] == 0


def test_linked_worktrees_and_named_folders_are_read_once_each(repo, tmp_path):
    first = repo.survey(100)
    repo.git("worktree", "add", "-q", "--detach", tmp_path / "linked")
    linked = Surveyed(tmp_path / "linked", git=False)
    second = linked.survey(200)
    assert repo.points() == linked.points()
    copy = shutil.copytree(linked.run_folder, tmp_path / "copies" / "a")
    assert len(repo.points("--runs", copy)) == 2
    shutil.rmtree(linked.root)
    assert len(repo.points()) == 1
    assert [point["commit"] for point in repo.points("--runs", copy.parent)] == [first, second]
    assert "there is no run in it" in repo("history", "--runs", tmp_path / "absent", code=2).err


def test_damaged_runs_are_named_and_left_out(repo):
    folders = []
    for ms in (100, 200, 300, 400):
        repo.survey(ms)
        folders.append(repo.run_folder)
    journal = folders[1] / "journal.jsonl"
    journal.write_text(journal.read_text().replace("200000", "100000"))
    next(folders[2].glob("steps/*-timings/run-1/output.log")).write_text("=Slow took 1")
    (folders[3] / "journal.jsonl").write_text("not a journal\n")
    assert [each["run"] for each in repo.history()["left_out"]] == [folder.name for folder in folders[1:]]
    assert [point["mean_us"] for point in repo.points()] == [100_000]
    assert repo("history", code=0).out.count("Left out: ") == 3


def test_no_repository_and_no_run(tmp_path):
    folder = Surveyed(tmp_path / "plain", git=False)
    assert "no file was written" in folder("history", "--csv", "h.csv", code=0).out
    assert "ends in .svg" in folder("history", "--chart", "h.png", code=2).err
    folder.write("passgate.yaml", SETTINGS)
    folder.write("compile.sh", "echo A took 5")
    folder.start(SURVEY, code=0)
    assert "no commit" in folder("history", code=0).out


def test_only_accepted_candidates_count_and_an_uncommitted_one_is_no_yardstick(tmp_path):
    paper = Paper.new(tmp_path / "paper").begin()
    paper.edit(FindUsers=1_600_000)
    paper.edit(FindUsers=1000, CopyState=1000)
    paper.git("checkout", "--", ".")
    paper.write("README", "more")
    paper.commit()
    paper("start", "pass-perf", code=4)
    (series,) = paper("history", "--json", code=0).json["series"]
    points = series["points"]
    assert [(point["role"], bool(point["commit"])) for point in points] == [
        *[("baseline", True)] * 3,
        ("candidate", False),
        ("baseline", True),
    ]
    assert points[3]["change"] == pytest.approx(-0.9, abs=0.01)
    assert (points[4]["against_commit"], points[4]["regression"]) == (points[0]["commit"], False)
