import re
from dataclasses import replace

import pytest

from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.model import Profile
from passgate.analysis.timers.naming import frame_pattern, pattern_of
from passgate.analysis.timings.false_gains import false_timing
from passgate.analysis.timings.model import Execution, Timings
from passgate.analysis.timings.sample import sample_of

NOISE = [0.4, -0.3, 0.1, -0.4, 0.3, -0.1]


def sample(ms, outside_ms, calls, timer_ms=0):
    execution = Execution("fold", "", 1000 * ms, calls=calls, timer_us=1000 * timer_ms)
    seconds = (ms + outside_ms + timer_ms) / 1000
    return sample_of(Timings([execution]), "fold", wall=seconds, cpu=seconds, peak_bytes=1)


def pairs(before, after, noise_ms=5):
    moved = (round(1000 * noise_ms * each) for each in NOISE)
    return [(before, replace(after, wall_us=after.wall_us + us, cpu_us=after.cpu_us + us)) for us in moved]


def test_fewer_calls_are_a_gain_if_the_process_shows_it():
    assert false_timing(pairs(sample(500, 1000, 1000), sample(100, 1000, 200)), "fold") is None


def test_calls_that_were_inlined_are_no_gain_even_where_noise_hides_their_time():
    before, after = sample(500, 1000, 1000), sample(100, 1400, 200)
    assert "moved outside the timed part" in false_timing(pairs(before, after), "fold")
    assert "went from 1,000 to 200" in false_timing(pairs(before, after, noise_ms=1500), "fold")


def test_the_same_noise_does_not_refuse_a_gain_with_as_many_calls():
    assert false_timing(pairs(sample(500, 1000, 1000), sample(100, 1000, 1000), noise_ms=1500), "fold") is None


def test_the_timers_own_cost_is_neither_a_gain_nor_a_witness():
    before = sample(30, 1000, 1_000_000, timer_ms=75)
    assert before.wall_us == 1_030_000
    assert "cannot be told from that" in false_timing(pairs(before, sample(10, 1000, 1)), "fold")


@pytest.mark.parametrize(
    ("function", "name", "matches"),
    [
        ("fold", "mycc::(anonymous namespace)::fold", True),
        ("mycc::Fold", "mycc::(anonymous namespace)::Fold::run", True),
        ("fold", "unfold", False),
        ("fold", "core::iter::Iterator::fold", False),
        ("Fold", "Fold::Inner::run", False),
    ],
)
def test_what_a_name_stands_for(function, name, matches):
    assert bool(re.search(pattern_of(function), name)) == matches


@pytest.mark.parametrize(("function", "samples"), [("Cse", 3), ("mycc.cse.Cse.apply", 1), ("cse.run", 4), ("run", 12)])
def test_a_python_profile_is_narrowed_to_what_is_timed(function, samples):
    frames = {"Cse.apply (mycc/cse.py)": 1, "Cse.visit (mycc/cse.py)": 2, "run (mycc/cse.py)": 4, "run (mycc/x.py)": 8}
    profile = Profile({("<module> (main.py)", frame): count for frame, count in frames.items()})
    assert focus(profile, "P", frame_pattern(function)).profile.samples == samples
