"""passgate against the model of its gate rules: a short form, a long one, and faults that it must find."""

import dataclasses

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from passgate.engine.gates import rejections, rules
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.source import originals
from passgate.engine.source.writes import WriteWatch
from passgate.engine.steps import shelf, submissions
from passgate.masking import mask
from tests.hardening.careless import Careless
from tests.hardening.player import Player

SEEDS = range(2, 14)


def play(games, moves, number=1, player=Player):
    """Keep to under ten games a seed: past that, Hypothesis mostly replays the same ones with small changes.

    Shrinking would take minutes, and a game is short enough to read.
    """
    limits = settings(
        max_examples=games, stateful_step_count=moves, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(number)(lambda: player()), settings=limits)


def test_a_few_games_agree_with_the_model():
    play(5, 15)


@pytest.mark.real
@pytest.mark.parametrize("number", SEEDS)
def test_many_games_agree_with_the_model(number):
    play(8, 30, number)


def test_a_careless_user_gets_no_false_green_and_loses_and_leaks_nothing():
    play(3, 10, player=Careless)


@pytest.mark.real
@pytest.mark.parametrize("number", SEEDS)
def test_nor_in_many_games(number):
    play(6, 20, number, Careless)


def old_objects_are_linked(patch):
    patch.setattr(WriteWatch, "touch", lambda *_: None)


def a_rejection_is_forgotten(patch):
    patch.setattr(rejections, "earlier", lambda *_: None)


def a_reverted_change_loses_its_mode(patch):
    patch.setattr(originals.Originals, "mode_of", lambda _, path, file=None: 0o644 if file else 0o755)


def secrets_are_not_masked(patch):
    patch.setattr(mask, "current", lambda: mask.Mask((), shapes=False))


@pytest.mark.real
@pytest.mark.parametrize(
    "plant",
    [old_objects_are_linked, a_rejection_is_forgotten, a_reverted_change_loses_its_mode, secrets_are_not_masked],
)
def test_the_careless_user_finds_a_planted_fault(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        for number in SEEDS:
            play(6, 20, number, Careless)


def damage_goes_unseen(patch):
    patch.setattr(rules, "damage", lambda *_: [])


def a_changed_setting_stales_nothing(patch):
    stale = rules._staleness
    patch.setattr(rules, "_staleness", lambda r, s, made, u: stale(r, s, dataclasses.replace(made, settings={}), u))


def a_locked_setting_may_change(patch):
    patch.setattr(RunStatus, "_broken_locks", lambda _: ())


def a_note_goes_stale_with_each_attempt(patch):
    patch.setattr(StepRun, "built_on", lambda step_run: {need.step.id: need.identity for need in step_run.needs})


def no_change_is_an_edit(patch):
    patch.setattr(submissions, "_candidate", lambda status, _: status.source)


def a_shelved_change_stays_away(patch):
    patch.setattr(shelf, "unshelve", lambda *_: None)


def a_way_on_leads_nowhere(patch):
    reason = RunStatus._untimely_change
    patch.setattr(RunStatus, "_untimely_change", lambda *of: dataclasses.replace(reason(*of), command="passgate run"))


@pytest.mark.real
@pytest.mark.parametrize(
    "plant",
    [
        damage_goes_unseen,
        a_changed_setting_stales_nothing,
        a_locked_setting_may_change,
        a_note_goes_stale_with_each_attempt,
        no_change_is_an_edit,
        a_shelved_change_stays_away,
        a_way_on_leads_nowhere,
    ],
)
def test_the_model_finds_a_planted_fault(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        for number in SEEDS:
            play(8, 30, number)
