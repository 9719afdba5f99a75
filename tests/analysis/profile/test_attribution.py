import pytest

from passgate.analysis.profile.attribution import focus, samples_by_pass
from passgate.analysis.profile.model import Profile
from passgate.errors import InputError


def profile(stacks):
    return Profile({tuple(stack.split(";")): count for stack, count in stacks.items()}, "cpu-clock", 0.01)


WHOLE = profile(
    {
        "main;cc::Pass::Run;cc::SplitK::RunOnFunction;cc::SplitK::Step;malloc": 40,
        "start_thread;cc::SplitK::Step()::{lambda()#1}::operator()": 2,
        "main;cc::SplitK::~SplitK": 100,
        "main;cc::Pass::Run;cc::SplitKFoo::RunOnFunction;cc::SplitK::RunOnFunction": 7,
        "main;cc::Pass::Run;cc::SplitKFoo::RunOnFunction;cc::Inner::RunOnFunction": 1,
        "main;std::vector<cc::SplitK::Item>::clear": 100,
        "main;FunctionPass::Run;RedundancyEliminationPass::Process": 5,
    }
)


def test_stacks_begin_at_the_pass():
    found = focus(WHOLE, "SplitK")
    assert found.profile.stacks == {
        ("cc::SplitK::RunOnFunction", "cc::SplitK::Step", "malloc"): 40,
        ("cc::SplitK::Step()::{lambda()#1}::operator()",): 2,
    }
    assert (found.total_samples, found.problems(expected_seconds=0.5)) == (255, [])
    assert samples_by_pass(WHOLE) == {"SplitK": 42, "SplitKFoo": 8, "RedundancyEliminationPass": 5}


def test_other_ways_to_name_a_pass():
    assert focus(WHOLE, "redundancy-elimination").profile.samples == 5
    assert focus(WHOLE, "any", frame="SplitK::(Run|Item)").profile.samples == 47
    with pytest.raises(InputError, match="not a regular expression"):
        focus(WHOLE, "any", frame="(")


FLAT = profile({"cc::P::RunOnFunction": 40, "cc::Sort": 50, "[unknown];cc::Find": 50})


@pytest.mark.parametrize(
    ("whole", "name", "seconds", "words"),
    [
        (Profile({}), "P", None, "no samples"),
        (WHOLE, "SplitKFo", None, "Did you mean 'SplitKFoo'"),
        (WHOLE, "Inner", None, "only inside other Passes"),
        (WHOLE, "SplitKFoo", None, "Too few"),
        (WHOLE, "SplitK", 9, "0.42 s, but the log says that it took 9 s"),
        (FLAT, "P", None, "--call-graph dwarf"),
        (profile({"cc;_start;[cc];[cc]": 99}), "P", None, "no symbols"),
    ],
)
def test_problems(whole, name, seconds, words):
    assert words in " ".join(focus(whole, name).problems(expected_seconds=seconds))


def test_a_host_without_frame_pointers_does_not_spoil_a_pass_with_them():
    assert focus(profile({"PyEval": 900, "cc::Compile;cc::P::RunOnFunction;cc::Sort": 50}), "P").problems() == []
