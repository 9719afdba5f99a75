import shutil

import pytest

from tests.engine.flows import CAUSE, ROUNDS, open_edit, play_round


@pytest.fixture
def second(repo):
    """A run in its second round, waiting for the note."""
    repo.start(ROUNDS, code=4)
    assert play_round(repo, "1\n2\n", code=4).json["round"] == 2
    return repo


def test_an_accepted_candidate_is_the_next_base(second):
    assert (second.evidence("profile") / "seen").read_text() == "1\n2\n"
    second.write("main.txt", "too early\n")
    second("run", code=3)
    second("revert", code=0)
    assert second.read("main.txt") == "1\n2\n"
    assert play_round(second, "1\n2\n3\n", code=0).json["warnings"] == []
    assert second("log", "--step", "report").out == "met: True in 2\n"
    second("verify", code=0)


def test_a_rejected_candidate_reopens_the_edit_in_the_same_round(second):
    result = play_round(second, "a\nb\n", code=4)
    assert (result.json["round"], result.json["next"], result.reason["message"]) == (2, "fix", "No gain.")
    second("revert", code=0)
    assert "Nothing has changed" in second("submit", "fix", code=3).out
    second.write("main.txt", "1\n2\n3\n")
    second("submit", "fix", code=0)
    second("run", code=0)


def test_a_failed_step_can_reopen_the_edit(repo):
    open_edit(repo)
    repo.write("main.txt", "wrong\n")
    repo("submit", "fix", code=0)
    for _ in range(2):
        assert repo("run", "--json", code=4).json["next"] == "fix"
    assert repo.taken().count("check") == 1


def test_the_bound_ends_the_loop_with_a_warning(repo):
    repo.start(ROUNDS, "--set", "most=1", code=4)
    warning = play_round(repo, "1\n2\n", code=0).json["warnings"][0]
    assert warning["message"] == "The loop reached its limit in round 1, with its goal not met."
    repo("run", "--strict", code=1)


def test_stopping_early_ends_on_the_last_accepted_source(second):
    play_round(second, "a\nb\n", code=4)
    reason = second("skip", "again", "--reason", "enough", "--json", code=3).reason
    second.follow(reason["command"], code=0)
    second("skip", "again", "--reason", "enough", code=0)
    second.write("main.txt", "unchecked\n")
    assert "`passgate revert`" in second("run", "--json", code=3).reason["command"]
    second("submit", "fix", code=3)
    second("revert", code=0)
    assert "The loop was stopped in round 2" in second("run", code=0).out
    assert second("log", "--step", "report").out == "met: False in 2\n"
    assert second.read("main.txt") == "1\n2\n"
    second("verify", code=0)


def test_the_first_rounds_mandatory_steps_come_before_stopping(repo):
    repo.start(ROUNDS, code=4)
    repo("skip", "again", "--reason", "in a hurry", code=3)
    repo.note("cause", CAUSE)
    repo("skip", "again", "--reason", "nothing to gain", code=0)


def test_a_shelved_change_is_remembered_when_the_edit_never_opens(second):
    second.write("main.txt", "an idea\n")
    ref = second("shelve", "--json", code=0).json["ref"]
    second("skip", "again", "--reason", "enough", code=0)
    assert f"git show {ref}" in second("run", code=0).out


def test_after_a_stop_a_failed_step_can_be_taken_again(repo):
    repo.start(ROUNDS + "  - {id: last, run: test -e ../go, on_failure: reopen}\n", code=4)
    repo.note("cause", CAUSE)
    repo("skip", "again", "--reason", "enough", code=0)
    reason = repo("run", "--json", code=1).reason
    repo.write("../go", "")
    repo.follow(reason["command"], code=0)


def test_a_closed_round_is_judged_by_the_settings_of_its_time(second):
    assert second("run", "--set", "floor=2", "--json", code=4).json["next"] == "cause"
    assert second.taken().count("profile") == 2


def test_damage_in_a_closed_round_blocks_later_ones_and_is_made_again(second):
    folder = second.run_folder
    shutil.rmtree(folder / second.receipts("profile")[0]["dir"])
    second.follow(second.note("cause", CAUSE, code=3).reason["command"], code=4)
    remade = second.receipts("profile")[-1]
    assert (remade["round"], (folder / remade["dir"] / "seen").read_text()) == (1, "base\n")
    play_round(second, "1\n2\n3\n", code=0)


def test_a_loop_whose_condition_is_broken_can_be_ended(repo):
    flow = "steps: [{id: a, run: 'true'}, {id: again, loop: {back_to: a, until: steps.a.absent, at_most: 2}}]"
    repo.follow(repo.start(flow, code=2).err.split("`")[-2], code=0)
    assert repo.status()["state"] == "done"


@pytest.fixture
def no_edit(repo):
    """The second round of a loop that has no edit."""
    flow = """
        steps:
          - {id: go, await: note}
          - {id: check, run: cp main.txt "$PASSGATE_OUT"}
          - {id: again, loop: {back_to: go, until: "false", at_most: 3}}
          - {id: last, run: "true"}
    """
    repo.start(flow, code=4)
    repo.note("go", "All set.")
    repo("run", code=4)
    return repo


def test_stopping_does_not_vouch_for_a_source_that_no_round_checked(no_edit):
    no_edit.write("main.txt", "unchecked\n")
    no_edit("skip", "again", "--reason", "enough", code=3)
    no_edit.write("main.txt", "base\n")
    no_edit("skip", "again", "--reason", "enough", code=0)
    no_edit.write("main.txt", "unchecked\n")
    assert no_edit("run", "--json", code=4).json["next"] == "go"


def test_a_closed_round_without_an_edit_keeps_its_own_source(no_edit):
    no_edit.write("main.txt", "later\n")
    shutil.rmtree(no_edit.run_folder / no_edit.receipts("check")[0]["dir"])
    no_edit("run", code=4)
    assert (no_edit.run_folder / no_edit.receipts("check")[1]["dir"] / "main.txt").read_text() == "base\n"


def test_a_try_that_could_take_no_step_is_no_pass(repo):
    repo.start("steps: [{id: fix, await: edit}, {id: check, run: 'false', optional: true}]", code=4)
    assert "No step after the edit can be tried" in repo("try", code=3).out
