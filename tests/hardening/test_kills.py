"""The campaign of benchmarks/kills.py: a short form, the whole of it, and faults that it must find."""

import subprocess
import sys
from pathlib import Path

import pytest

from passgate.engine.process import owners
from passgate.engine.source import worktree
from passgate.engine.steps import attempt, shelf
from passgate.engine.store.history import Replay
from passgate.engine.store.journal import Journal
from tests.hardening import campaign

# A test's process may have threads, which a fork would lose in the middle of what they hold.
FIGHT = """
import sys, pytest
from tests.hardening import campaign, test_kills
if plant := sys.argv[3]:
    getattr(test_kills, plant)(pytest.MonkeyPatch())
tally = campaign.fight_apart(sys.argv[1], int(sys.argv[2]), seed=1)
print(*tally.faults or [f"{len(tally.kills)} kills, no fault"])
"""


def python(*words):
    done = subprocess.run([sys.executable, *words], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_run_that_is_killed_again_and_again_ends_as_an_undisturbed_one():
    assert python("-c", FIGHT, "debug", "25", "") == "25 kills, no fault\n"


@pytest.mark.real
def test_the_whole_campaign():
    assert " | 500 | " in python("-m", "benchmarks.kills")


def a_torn_line_counts_as_damage(patch):
    read = Journal._read

    def strictly(journal):
        read(journal)
        if journal.path.read_bytes()[-1:] not in b"\n":
            journal.damaged_line = len(journal.entries) + 1

    patch.setattr(Journal, "_read", strictly)


def an_interrupted_step_counts_as_done(patch):
    take = attempt.attempt

    def hastily(status, step_run, *rest):
        if not (begun := status.run.history.begun):
            return take(status, step_run, *rest)
        where = {key: begun[key] for key in ("step", "round", "dir", "source")}
        files = status.run.workspace.digests.folder(status.run.folder / begun["dir"])
        status.run.record("receipt", **where, outcome="done", files=files, needs=step_run.built_on())
        return "done"

    patch.setattr(attempt, "attempt", hastily)


def an_interruption_loses_the_step_before(patch):
    replay = Replay.__init__

    def forgetfully(history, entries):
        replay(history, entries)
        if history.begun and history.latest:
            history.latest.popitem()

    patch.setattr(Replay, "__init__", forgetfully)


def a_change_is_undone_before_it_is_saved(patch):
    save = worktree.save

    def late(source, base, now, *rest):
        worktree.move(source, now, base)
        return save(source, base, now, *rest)

    patch.setattr(worktree, "save", late)


def a_move_is_left_half_made(patch):
    patch.setattr(shelf, "finish_moving", lambda *_: None)


def orphans_are_left_to_run(patch):
    patch.setattr(owners, "end_orphans", lambda _: None)
    patch.setattr(campaign, "PATIENCE_SECONDS", 5)


@pytest.mark.real
@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        (a_torn_line_counts_as_damage, "is not as it was written"),
        (an_interrupted_step_counts_as_done, "a receipt differs|it exits"),
        (an_interruption_loses_the_step_before, "a receipt differs"),
        (a_change_is_undone_before_it_is_saved, "is lost|the working tree differs"),
        (a_move_is_left_half_made, "the working tree differs|the edit is not open"),
        (orphans_are_left_to_run, "children survive"),
    ],
)
def test_the_campaign_finds_a_planted_fault(plant, symptom):
    found = python("-c", FIGHT, "debug", "300", plant.__name__)
    assert any(words in found for words in symptom.split("|")), found
