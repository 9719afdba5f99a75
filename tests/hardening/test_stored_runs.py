"""Runs of format 1, as the first release wrote them. Never make these fixtures again: they stand for users' own."""

import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


def restore(project, name):
    project.git("fetch", "-q", STORED / "repository.bundle", "refs/*:refs/*")
    project.git("switch", "-q", name)
    shutil.copytree(STORED / name, project.root / ".passgate" / "runs")
    return project


@pytest.fixture
def finished(project):
    return restore(project, "finished")


def test_a_finished_run_opens_whole_and_verifies(finished):
    assert finished.status()["state"] == "done"
    assert {step for step, state in finished.states().items() if state != "done"} == {"probe", "observe"}
    lines = (finished.run_folder / "journal.jsonl").read_text().splitlines()
    assert len(finished("log", "--json", code=0).json["entries"]) == len(lines) == 36
    assert "太短了" in finished.receipts("cause")[0]["facts"]["sections"]["Cause"]
    finished("verify", code=0)
    finished("verify", "--commit", "finished", code=0)
    finished("verify", "--commit", "waiting", code=3)


def test_damage_to_a_stored_run_is_seen_and_mended_from_its_stored_source(finished):
    (seen,) = finished.run_folder.glob("steps/*-observe/seen")
    seen.write_text("something else")
    assert finished("verify", "--json", code=3).reason["files"] == ["seen (changed)"]
    finished("run", code=0)
    assert max(finished.run_folder.glob("steps/*-observe/seen")).read_text() == "uno\nprobe\n"
    finished("verify", code=0)


def test_a_waiting_run_resumes_to_its_end(project):
    waiting = restore(project, "waiting")
    taken = waiting.taken()
    assert waiting("run", "--json", code=4).json["next"] == "cause"
    waiting("verify", code=3)
    waiting.note("cause", "## Cause\nA line is missing.\n")
    assert waiting.read("main.txt") == "uno\ndos\ntres\n", "the shelved change is back"
    waiting("submit", "fix", code=0)
    waiting("run", "--strict", code=0)
    assert waiting.taken() == [*taken, "cause", "fix", "check", "again", "report"]
    waiting("verify", "--commit", "finished", code=0)
