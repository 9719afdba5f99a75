"""passgate against the model of its gate rules: a short form, a long one, and faults that it must find."""

import dataclasses

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from passgate.engine import gates, shelf, submit
from passgate.engine.slots import Slot
from passgate.engine.standing import Standing
from tests.hardening.player import Player

SEEDS = range(2, 14)


def play(games, moves, number=1):
    """Keep to under ten games a seed: past that, Hypothesis mostly replays the same ones with small changes.

    Shrinking would take minutes, and a game is short enough to read.
    """
    limits = settings(
        max_examples=games, stateful_step_count=moves, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(seed(number)(lambda: Player()), settings=limits)


def test_a_few_games_agree_with_the_model():
    play(5, 15)


@pytest.mark.real
@pytest.mark.parametrize("number", SEEDS)
def test_many_games_agree_with_the_model(number):
    play(8, 30, number)


def damage_goes_unseen(patch):
    patch.setattr(gates, "damage", lambda *_: [])


def a_changed_setting_stales_nothing(patch):
    stale = gates._staleness
    patch.setattr(gates, "_staleness", lambda r, s, made, u: stale(r, s, dataclasses.replace(made, settings={}), u))


def a_locked_setting_may_change(patch):
    patch.setattr(Standing, "_broken_locks", lambda _: ())


def a_note_goes_stale_with_each_attempt(patch):
    patch.setattr(Slot, "built_on", lambda slot: {need.step.id: need.identity for need in slot.needs})


def no_change_is_an_edit(patch):
    patch.setattr(submit, "_candidate", lambda standing, _: standing.source)


def a_shelved_change_stays_away(patch):
    patch.setattr(shelf, "unshelve", lambda *_: None)


def a_way_on_leads_nowhere(patch):
    reason = Standing._untimely_change
    patch.setattr(Standing, "_untimely_change", lambda *of: dataclasses.replace(reason(*of), command="passgate run"))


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
