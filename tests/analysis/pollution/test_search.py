"""The search, against simulated suites."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.failures.signature import Failure
from passgate.analysis.pollution._reduce import reduce, without_one
from passgate.analysis.pollution.model import Observation, Suite
from passgate.analysis.pollution.search import find_polluters

PASSED = Observation("passed")
FAILED = Observation("failed", Failure("exit", "1", "AssertionError"), "AssertionError")
OTHERWISE = Observation("failed", Failure("exit", "1", "KeyError"), "KeyError")
AROUND_THE_SEARCH = 2  # the collection, and the trial of the printed command


def suite(size, per_module=10, after=0, **options):
    tests = {f"t{n}": f"m{n // per_module}" for n in range(size)} | {"victim": "home"}
    tests |= {f"later{n}": "last" for n in range(after)}
    return Suite(tests, list(dict.fromkeys(tests.values())), **options)


def search(tests, fails, **options):
    return find_polluters(tests, "victim", lambda items: FAILED if fails(items) else PASSED, **options)


@pytest.mark.parametrize("per_module", [1, 1000])
def test_one_polluter_among_a_thousand_takes_at_most_25_runs_wherever_it_is(per_module):
    tests, runs = suite(1000, per_module), []
    for place in range(1000):
        polluter, calls = f"t{place}", []
        result = search(tests, lambda items: calls.append(1) or polluter in items)  # noqa: B023
        assert (result.verdict, result.polluters, result.runs) == ("pass", [polluter], len(calls))
        runs.append(result.runs + AROUND_THE_SEARCH)
    assert max(runs) <= 25


@given(st.sets(st.integers(0, 59), min_size=1, max_size=5))
def test_tests_that_are_needed_together_are_all_found_in_order(places):
    culprits = [f"t{place}" for place in sorted(places)]
    assert search(suite(60), lambda items: set(culprits) <= set(items)).polluters == culprits


@given(st.integers(), st.integers(1, 12))
def test_the_result_is_one_minimal_however_the_tests_interact(seed, size):
    items = tuple(map(str, range(size)))

    def shows(part):
        return part == items or (bool(part) and random.Random(f"{seed}{part}").random() < 0.3)

    found = reduce(items, shows)
    assert shows(found)
    assert not any(map(shows, without_one(found)))
    assert list(found) == sorted(found, key=int)


def test_another_failure_is_not_followed():
    def run(items):
        return FAILED if "t30" in items else OTHERWISE if "t2" in items else PASSED

    result = find_polluters(suite(40), "victim", run)
    assert result.polluters == ["t30"]
    assert "another way, which did not count: KeyError" in result.reasons[1]


def test_an_import_is_blamed_and_not_the_tests_of_its_module():
    tests = suite(40)
    result = search(tests, lambda items: any(tests.tests.get(item, item) == "m2" for item in items))
    assert result.polluters == ["m2"]
    assert "the import of m2" in result.reasons[0]


@pytest.mark.parametrize("culprits", [["t37"], ["t5", "t70"]])
def test_pollution_that_shows_in_half_of_the_runs_is_traced(culprits):
    found = []
    for seed in range(100):
        luck = random.Random(seed)
        found.append(search(suite(100), lambda items: set(culprits) <= set(items) and luck.random() < 0.5))  # noqa: B023
    assert sum(result.polluters == culprits and result.intermittent for result in found) >= 75
    assert sum(result.polluters not in (culprits, []) for result in found) <= 1


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.8])
def test_a_victim_that_is_flaky_by_itself_blames_nobody(rate):
    luck = random.Random(1)
    results = [search(suite(50), lambda _: luck.random() < rate) for _ in range(200)]
    assert sum(bool(result.polluters or result.needs) for result in results) <= 2


def test_what_outlives_the_process_is_not_blamed_on_a_bystander():
    disk = set()
    result = search(suite(20), lambda items: disk.update(items) or "t7" in disk)
    assert (result.verdict, result.polluters) == ("inconclusive", [])
    assert "outside the process" in result.reasons[0]


@pytest.mark.parametrize(
    ("fails", "words", "needs"),
    [
        (lambda items: True, "fails alone, so no other test", []),
        (lambda items: False, "never failed", []),
        (lambda items: "t3" not in items, "passes only after t3", ["t3"]),
    ],
)
def test_a_test_that_is_not_polluted_gets_a_reason(fails, words, needs):
    result = search(suite(20), fails)
    assert (result.verdict, result.polluters, result.needs) == ("inconclusive", [], needs)
    assert words in result.reasons[0]


@pytest.mark.parametrize(("shuffled", "polluters"), [(True, ["later1"]), (False, [])])
def test_later_tests_are_suspects_only_if_the_order_varies(shuffled, polluters):
    assert search(suite(5, after=3, shuffled=shuffled), lambda items: "later1" in items).polluters == polluters


def test_the_limit_on_runs_holds():
    result = search(suite(100), lambda items: sum(item.startswith("t") for item in items) > 50, most_runs=30)
    assert (result.verdict, result.runs) == ("inconclusive", 30)
    assert "limit of 30 runs" in result.reasons[0]


def test_a_test_that_is_skipped_alone_is_not_said_to_pass():
    result = find_polluters(suite(5), "victim", lambda items: FAILED if "t2" in items else Observation("skipped"))
    assert result.reasons[0] == "victim is skipped alone, and fails after t2."
