import shutil

import pytest

from passgate._util import files
from tests.engine.flows import CHAIN, PAUSED_CHAIN, open_edit
from tests.support.project import Project


@pytest.fixture
def finished(repo):
    open_edit(repo)
    repo.write("main.txt", "fixed\n")
    repo("submit", "fix", code=0)
    repo("run", code=4)
    repo.note("sign", "Fine.")
    repo.commit()
    return repo


def test_an_unfinished_or_aborted_run_does_not_verify(repo):
    repo.start(PAUSED_CHAIN, code=4)
    assert "has not finished" in repo("verify", code=3).out
    repo("abort", "--reason", "wrong Pass", code=0)
    assert "aborted: wrong Pass" in repo("verify", code=3).out


def test_a_commit_is_checked_whatever_the_working_tree_holds(finished):
    finished.write("main.txt", "later\n")
    finished("verify", code=3)
    finished("verify", "--commit", "HEAD", code=0)
    assert finished("verify", "--commit", "HEAD~", "--json", code=3).reason["files"] == ["main.txt"]
    finished("verify", "--commit", "absent", code=2)


def test_a_copied_run_is_verified_in_a_clone_and_leaves_nothing_there(finished, tmp_path):
    finished.git("clone", "-q", f"file://{finished.root}", str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone", git=False)
    copy = shutil.copytree(finished.run_folder, tmp_path / "sent to me")
    shutil.rmtree(finished.root)
    clone("verify", copy, code=0)
    clone("verify", copy, "--commit", "HEAD", code=0)
    clone("verify", copy, "--commit", "HEAD~", code=3)
    assert not (clone.root / ".passgate").exists()
    next(copy.glob("steps/*-check/output.log")).write_text("forged")
    clone.follow(clone("verify", copy, "--json", code=3).reason["command"], code=0)
    clone("verify", copy, code=0)


def test_a_run_that_is_being_written_does_not_verify(repo):
    repo.start(CHAIN, code=0)
    shutil.rmtree(repo.evidence("two"))
    with files.locked(repo.run_folder / "lock", "a test", pytest.fail):
        assert repo("verify", "--json", code=3).reason["rule"] == "writer"


def test_a_changed_input_does_not_verify(repo):
    repo.write("ignored/data", "old\n")
    repo.start(CHAIN.replace("outputs: [one]", "inputs: [ignored/data]"), code=0)
    repo.write("ignored/data", "new\n")
    reason = repo("verify", "--json", code=3).reason
    assert reason["files"] == ["ignored/data"]
    repo.follow(reason["command"], code=0)
    repo("verify", code=0)


def test_a_journal_cut_back_to_an_earlier_line_does_not_verify(repo):
    repo.start(CHAIN, code=0)
    journal = repo.run_folder / "journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-2]))
    repo("verify", code=3)


def test_a_finished_run_says_that_its_inputs_have_changed(repo):
    model = repo.write("../model.txt", "one")
    repo.start(f"steps: [{{id: read, run: 'true', inputs: [{model}]}}]", code=0)
    assert "Inputs have changed" not in repo("status").out
    model.write_text("another")
    assert "Inputs have changed since run" in repo("run", code=0).out
