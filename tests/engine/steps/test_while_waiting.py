"""Steps that are taken while a note is written."""

import os
import signal
from pathlib import Path

import pytest

from tests.support.project import wait_for

FLOW = """
steps:
  - {id: build, run: "true"}
  - id: slow
    while_waiting: true
    run: touch ../begun; while [ ! -e ../go ]; do sleep 0.02; done; test ! -e ../fail
  - {id: profile, run: "true", needs: [build]}
  - {id: first, await: note, sections: [Cause]}
  - {id: second, await: note, sections: [Plan]}
  - {id: edit, await: edit}
"""
FIRST, SECOND = "## Cause\nA scan.\n", "## Plan\nA map.\n"


@pytest.fixture
def repo(project):
    project.write("main.c", "int a;\n")
    project.commit()
    return project


@pytest.fixture
def writer(repo):
    """A `start` that is in the middle of the slow step."""
    process = repo.spawn("start", repo.write("../flow.yaml", FLOW))
    wait_for((repo.root.parent / "begun").exists)
    yield process
    process.kill()
    process.communicate()


def finish(repo, writer, code):
    repo.write("../go", "")
    out, err = writer.communicate()
    assert writer.returncode == code, out + err
    return out + err


def test_it_is_taken_last_and_the_command_then_waits_at_the_note(repo):
    repo.write("../go", "")
    result = repo.start(FLOW, "--json", code=4)
    assert (result.json["next"], repo.taken()) == ("first", ["build", "profile", "slow"])
    assert result.err.index("> profile") < result.err.index("first-1.md") < result.err.index("> slow")


@pytest.mark.parametrize("change", [(", needs: [build]", ""), ("while_waiting: true", "title: Slow")])
def test_it_keeps_its_place_if_it_is_needed_or_unmarked(repo, change):
    repo.write("../go", "")
    repo.start(FLOW.replace(*change), code=4)
    assert repo.taken() == ["build", "slow", "profile"]


def test_notes_are_judged_while_it_runs(repo, writer):
    shown = repo("next", "--json", code=0).json
    assert (shown["state"], shown["next"], shown["open_note"]) == ("running", "slow", "first")
    assert "first-1.md" in repo("status", code=0).out
    assert "no text of your own" in repo("submit", "first", code=3).out
    assert repo.note("second", SECOND, code=3).reason["step"] == "first"
    Path(shown["form"]).write_text(FIRST)
    assert "second-1.md" in repo("submit", "first", code=0).out

    status = repo.note("second", SECOND).json
    assert (status["state"], status["next"], status["edit_open"]) == ("running", "slow", False)
    assert repo("submit", "edit", "--json", code=3).reason["rule"] == "writer"
    assert "waiting at 'edit'" in finish(repo, writer, 4)
    assert repo.taken() == ["build", "profile", "first", "second", "slow"]


def test_a_failure_ends_the_command_at_once(repo, writer):
    repo.write("../fail", "")
    assert "failed at 'slow'" in finish(repo, writer, 1)
    assert repo("next", "--json").json["form"] is None


def test_a_note_that_is_being_written_in_the_repository_does_not_void_it(repo, writer):
    repo("submit", "first", repo.write("first.md", FIRST), code=0)
    repo.write("second.md", SECOND)
    finish(repo, writer, 3)
    repo("submit", "second", "second.md", code=0)
    assert repo.status()["edit_open"] and [each["outcome"] for each in repo.receipts("slow")] == ["done"]


def test_an_early_edit_voids_only_the_running_step(repo, writer):
    repo.note("first", FIRST)
    repo.note("second", SECOND)
    repo.write("main.c", "int b;\n")
    assert "The edit opens after 'slow'" in finish(repo, writer, 3)
    repo("shelve", code=0)
    assert repo("run", "--json", code=4).json["next"] == "edit"
    assert repo.read("main.c") == "int b;\n"


@pytest.mark.parametrize("killed", ["writer", "sender"])
def test_a_kill_while_a_note_is_on_its_way(repo, writer, killed):
    os.kill(writer.pid, signal.SIGSTOP)
    sender = repo.spawn("submit", "first", repo.write("../note.md", FIRST))
    wait_for(lambda: list(repo.root.glob(".passgate/cache/inbox/*/*.request")))
    (writer if killed == "writer" else sender).kill()
    sender.communicate()
    if killed == "writer":
        assert sender.returncode == 0
        repo.write("../go", "")
        assert repo("run", "--json", code=4).json["next"] == "second"
    else:
        os.kill(writer.pid, signal.SIGCONT)
        assert "waiting at 'first'" in finish(repo, writer, 4)
    assert not list(repo.root.glob(".passgate/cache/inbox/*/*.request"))
