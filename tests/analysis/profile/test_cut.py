import re
import shutil
import subprocess

import pytest

from passgate.analysis.profile.attribution import focus, samples_by_pass
from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.perf import probe, record_command
from passgate.analysis.profile.read import read_profile


def descent(callers, function, depths, keep=127, mark=()):
    """A sample at each depth, of which the profiler keeps the innermost frames."""
    stacks = {}
    for depth in depths:
        stack = (*callers.split(";"), *[function] * depth, "spin")
        stack = stack if len(stack) <= keep else (*mark, *stack[-keep:])
        stacks[stack] = stacks.get(stack, 0) + 1
    return stacks


def joined(*parts):
    return Profile({stack: sum(part.get(stack, 0) for part in parts) for part in parts for stack in part})


FOLD, DCE, DEEP = "main;FoldPass::run", "main;DcePass::run", range(1, 301)


@pytest.mark.parametrize(
    ("keep", "mark"), [(127, ()), (254, ()), (40, ("[unknown]",)), (40, ()), (127, ("cc",)), (9, ("cc", "[unknown]"))]
)
def test_cut_stacks_go_to_the_one_pass_that_leads_to_them(keep, mark):
    whole = joined(descent(FOLD, "walk", DEEP, keep, mark), descent(DCE, "visit", range(1, 401), keep, mark))
    inside = focus(whole, "Fold")
    assert (inside.profile.samples, inside.problems()) == (300, [])
    assert {stack[:2] for stack in inside.profile.stacks} == {("FoldPass::run", "walk")}
    assert samples_by_pass(whole) == {"DcePass": 400, "FoldPass": 300}


def test_a_function_that_two_passes_recurse_in_is_refused():
    whole = joined(descent(FOLD, "walk", DEEP), descent(DCE, "walk", DEEP))
    assert "cut at walk" in focus(whole, "Fold").problems()[0]


def test_a_shallow_caller_is_not_given_the_deep_samples_of_another():
    inside = focus(joined(descent(FOLD, "walk", [2] * 50), descent(DCE, "walk", [300] * 50)), "Fold")
    assert inside.profile.samples == 50 and "cut at walk" in inside.problems()[0]


def test_both_patterns_of_a_refusal_are_a_way_on():
    whole = joined(descent(FOLD, "prepare", [1] * 40), descent(FOLD, "walk", [300] * 60))
    patterns = re.findall("'([^' ]+)'", focus(whole, "Fold").problems()[0])
    found = [focus(whole, "Fold", pattern) for pattern in patterns]
    assert [(each.profile.samples, each.problems()) for each in found] == [(100, []), (40, [])]


def test_the_cut_stacks_of_a_host_or_a_parser_do_not_matter():
    host = descent("main", "PyEval", [2, *[300] * 500])
    parser = descent("main", "cc::parse", DEEP)
    inside = focus(joined(host, parser, descent("main;cc::FoldPass::run", "cc::fold", [1] * 40)), "Fold")
    assert (inside.profile.samples, inside.problems()) == (40, [])


PROGRAM = """
volatile long sink;
void walk(int depth) {
  volatile char room[100];
  for (long i = 0; i < 150000; i++) sink += i;
  if (depth) walk(depth - 1);
}
void loadopt(void) { walk(380); }
int main(void) { loadopt(); loadopt(); }
"""


@pytest.mark.parametrize("stacks", ["fp", "dwarf"])
def test_a_real_recording_of_a_c_function_that_recurses(tmp_path, stacks):
    if not shutil.which("cc") or not probe().usable:
        pytest.skip("needs a C compiler and perf")
    subprocess.run(["cc", "-O0", "-g", "-xc", "-", "-o", tmp_path / "deep"], input=PROGRAM, text=True, check=True)
    subprocess.run([*record_command(tmp_path / "data", stacks, 1999, False), tmp_path / "deep"], check=True)
    whole = read_profile(tmp_path / "data")
    walking = {stack: count for stack, count in whole.stacks.items() if "walk" in stack}
    assert any("loadopt" not in stack for stack in walking)
    inside = focus(whole, "loadopt")
    assert inside.problems(min_samples=5) == []
    assert sum(count for stack, count in inside.profile.stacks.items() if "walk" in stack) == sum(walking.values())
