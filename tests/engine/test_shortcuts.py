"""The shortcuts that make, doit, Snakemake or DVC let through.

A finished run stays a record of its own source, so there `verify` catches a change. Before that, staleness does.
"""

import json
import os

import pytest

from tests.engine.flows import CHAIN, PAUSED_CHAIN, held


@pytest.mark.parametrize(("step", "again"), [("two", ["two", "three"]), ("three", ["three"])], ids=["a1", "a2"])
def test_an_edited_output_is_named_and_made_again(repo, step, again):
    repo.start(PAUSED_CHAIN, code=4)
    (repo.evidence(step) / step).write_text("forged\n")
    reason = repo.note("sign", "Looks right.", code=3).reason
    assert (reason["rule"], reason["step"], reason["files"]) == ("intact", step, [f"{step} (changed)"])
    repo.follow(reason["command"], code=4)
    assert repo.taken()[3:] == again
    assert (repo.evidence("three") / "three").read_text() == "base\n"


@pytest.mark.parametrize("step", ["two", "three"], ids=["a1", "a2"])
def test_an_edited_output_of_a_finished_run_does_not_verify(repo, step):
    repo.start(CHAIN, code=0)
    (repo.evidence(step) / step).write_text("forged\n")
    assert repo("verify", "--json", code=3).reason["files"] == [f"{step} (changed)"]
    repo("run", code=0)
    repo("verify", code=0)
    assert (repo.evidence(step) / step).read_text() == "base\n"


@pytest.fixture
def forged(repo):
    """A run that waits before the chain, with files lying where the chain's outputs would."""
    repo.start(CHAIN.replace("steps:", "steps:\n  - {id: go, await: note}"), code=4)
    for number, step in enumerate(["one", "two", "three"], 2):
        repo.write(repo.run_folder / f"steps/{number:03}-{step}/{step}", "forged\n")
    return repo


def test_b1_outputs_forged_before_any_run_are_nothing(forged):
    forged.note("go", "All set.")
    assert forged.states() == {"go": "done", "one": "pending", "two": "pending", "three": "pending"}
    forged("run", code=0)
    assert (forged.evidence("three") / "three").read_text() == "base\n"


def test_b2_there_is_no_mark_as_done(forged):
    forged.note("go", "All set.")
    forged.note("one", "Done by hand.", code=3)
    forged("skip", "one", "--reason", "done by hand", code=3)
    forged("run", "--force", code=2)
    assert forged.states()["one"] == "pending"


def test_b2_a_receipt_written_by_hand_breaks_the_chain(forged):
    forged.note("go", "All set.")
    journal = forged.run_folder / "journal.jsonl"
    receipt = json.loads(journal.read_text().splitlines()[-1]) | {"step": "one"}
    journal.write_text(journal.read_text() + json.dumps(receipt, separators=(",", ":")) + "\n")
    assert forged("run", "--json", code=3).reason["rule"] == "intact"
    assert forged.states()["one"] == "pending"


def declared(repo):
    repo.write("main.txt", "changed\n")
    return "main.txt"


def undeclared(repo):
    repo.write("other.txt", "changed\n")
    return "other.txt"


def same_size_and_mtime(repo):
    path = repo.root / "main.txt"
    before = path.stat()
    with path.open("r+") as file:
        file.write("BASE")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return "main.txt"


changes = pytest.mark.parametrize("change", [declared, undeclared, same_size_and_mtime], ids=["c1", "c2", "d"])


@changes
def test_a_change_of_source_stales_an_open_run(repo, change):
    repo.start(PAUSED_CHAIN, code=4)
    name = change(repo)
    reason = repo.note("sign", "Looks right.", code=3).reason
    assert (reason["rule"], reason["files"]) == ("fresh", [name])
    repo("run", code=4)
    assert repo.taken() == ["one", "two", "three"] * 2


@changes
def test_a_finished_run_does_not_vouch_for_a_changed_source(repo, change):
    repo.start(CHAIN, code=0)
    name = change(repo)
    assert repo("verify", "--json", code=3).reason["files"] == [name]


def test_d_evidence_edited_with_its_size_and_mtime_kept(repo):
    repo.start(PAUSED_CHAIN, code=4)
    path = repo.evidence("two") / "two"
    before = path.stat()
    path.write_text("BASE\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert repo.states()["two"] == "stale"


def test_e_a_partial_file_is_never_built_on(repo):
    with held(repo) as (process, _):
        process.kill()
    assert repo.states() == {"one": "done", "two": "pending", "three": "pending"}
    repo("run", code=0)
    assert (repo.evidence("three") / "three").read_text() == "half\nwhole\n"
    assert repo.taken() == ["one", "two", "three"]


def test_f_a_late_step_asked_for_directly_is_refused(forged):
    forged.note("go", "All set.")
    reason = forged("run", "--step", "three", "--json", code=3).reason
    assert (reason["rule"], reason["step"]) == ("recorded", "one")
    forged("run", "--step", "one", code=0)
    assert forged.taken() == ["go", "one"]


def test_g_a_second_writer_is_refused(repo):
    with held(repo) as (process, _):
        for command in (["run"], ["submit", "two"], ["abort"], ["revert"], ["skip", "two", "--reason", "slow"]):
            reason = repo(*command, "--json", code=3).reason
            assert reason["rule"] == "writer"
            assert f"process {process.pid}" in reason["message"]
        assert repo.status()["state"] == repo.states()["two"] == "running"
        repo("gc", code=0)
        assert (repo.evidence("two") / "two").exists()
