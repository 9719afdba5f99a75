import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.bisection.commit_range import CommitRange
from passgate.analysis.bisection.odds import chance_of_so_few
from passgate.analysis.bisection.search import Plan, search
from passgate.analysis.bisection.slowdown import side
from passgate.analysis.failures.repeats import chance_of_passes
from passgate.analysis.failures.signature import Failure
from passgate.analysis.stats.paired import judge

BUG, OTHER = Failure("exit", "1", "the bug"), Failure("exit", "5", "")


def line(length):
    """Commit 0 is the good end."""
    return CommitRange("0", str(length), {str(number): [str(number - 1)] for number in range(length, 0, -1)})


def simulate(seed, rate, length=64):
    """Whether the culprit alone was named, whether another was, and the number of runs."""
    dice = random.Random(seed)
    culprit = dice.randint(1, length)
    found = search(line(length), lambda at: BUG if int(at) >= culprit and dice.random() < rate else "passed", Plan())
    right = found.ending == "found" and found.culprits == [str(culprit)]
    return right, found.ending == "found" and not right, sum(tally.runs for tally in found.tallies.values())


def test_a_bug_that_shows_in_half_of_the_runs_is_traced_to_its_commit():
    results = [simulate(seed, 0.5) for seed in range(300)]
    assert sum(right for right, _, _ in results) >= 0.98 * len(results)
    assert sum(runs for _, _, runs in results) < 70 * len(results)


def test_a_steady_bug_costs_few_more_runs_than_plain_halving():
    results = [simulate(seed, 1.0) for seed in range(20)]
    assert all(right and runs <= 26 for right, _, runs in results)


@st.composite
def tangles(draw):
    """A history with merges, whose last commit contains all the others."""
    length = draw(st.integers(1, 24))
    parents = {n: draw(st.sets(st.integers(0, n - 1), min_size=1, max_size=2)) for n in range(1, length + 1)}
    parents[length] |= set(range(length)) - set().union(*parents.values())
    contains = {0: {0}}
    for number in parents:
        contains[number] = {number}.union(*(contains[parent] for parent in parents[number]))
    history = CommitRange("0", str(length), {str(n): list(map(str, sorted(parents[n]))) for n in reversed(parents)})
    return history, contains, draw(st.integers(1, length)), draw(st.sets(st.integers(1, length))) - {length}


@given(tangles())
def test_with_merges_and_broken_commits_the_culprit_is_always_among_those_named(case):
    history, contains, culprit, broken = case

    def trial(commit):
        return OTHER if int(commit) in broken else BUG if culprit in contains[int(commit)] else "passed"

    found = search(history, trial, Plan())
    assert str(culprit) in found.culprits
    assert set(map(int, found.culprits[1:])) <= broken
    if not {culprit, *map(int, history.parents[str(culprit)])} & broken:
        assert (found.ending, found.culprits) == ("found", [str(culprit)])


@pytest.mark.parametrize("flukes", [1, 2])
def test_a_good_commit_that_fails_alike_by_chance_is_not_blamed(flukes):
    seen = Counter()

    def trial(commit):
        seen[commit] += 1
        fluke = commit == "8" and seen[commit] <= flukes
        return BUG if int(commit) >= 12 or fluke else "passed"

    found = search(line(16), trial, Plan())
    assert found.tallies["8"].stray
    assert (found.ending, found.culprits) == ("found", ["12"])


def test_a_long_broken_stretch_is_not_crawled_along():
    def trial(commit):
        return "unusable" if 3000 < int(commit) < 7000 else BUG if int(commit) >= 7500 else "passed"

    found = search(line(10_000), trial, Plan())
    assert found.culprits == ["7500"]
    assert len(found.tallies) < 50


def test_a_failure_that_differs_every_time_is_no_signature():
    count = iter(range(100))
    found = search(line(8), lambda _: Failure("exit", "1", str(next(count))), Plan())
    assert (found.ending, found.culprits) == ("bad_varies", [])


def test_a_bug_with_two_faces_is_still_traced():
    dice = random.Random(1)
    for culprit in range(1, 17):
        found = search(line(16), lambda at, c=culprit: dice.choice([BUG, OTHER]) if int(at) >= c else "passed", Plan())
        assert str(culprit) in found.culprits


def test_a_search_that_is_stopped_names_what_is_left():
    found = search(line(64), lambda commit: BUG if int(commit) >= 20 else "passed", Plan(max_runs=10))
    assert found.ending == "stopped"
    assert "20" in found.culprits
    assert "40" not in found.culprits


def test_the_chance_of_no_failure_is_that_of_passes_in_a_row():
    assert chance_of_so_few(0, 7, 3, 5) == pytest.approx(chance_of_passes(7, 3, 5))
    assert chance_of_so_few(7, 7, 3, 5) == pytest.approx(1)


@pytest.mark.parametrize(
    ("times", "wanted"),
    [([100, 101, 99], "good"), ([110, 111, 109], "good"), ([190, 191, 189], "bad"), ([50, 150, 400], None)],
)
def test_a_commit_belongs_to_the_nearer_end_of_a_slowdown(times, wanted):
    assert side(judge([100] * 3, times), judge([100] * 3, [200, 201, 199])) == wanted
