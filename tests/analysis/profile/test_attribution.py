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


MANAGER = "llvm::PassManager<llvm::Module>::run"
LLVM = profile(
    {
        f"main;{MANAGER};llvm::ModuleToFunctionPassAdaptor::run;llvm::GVNPass::run": 1,
        f"main;{MANAGER};llvm::ModuleInlinerWrapperPass::run;llvm::DevirtSCCRepeatedPass::run;llvm::GVNPass::run": 2,
        f"main;{MANAGER};my::PipelinePass::run;{MANAGER};llvm::GVNPass::run": 4,
        "main;llvm::FPPassManager::runOnFunction;llvm::gvn::GVNLegacyPass::runOnFunction;llvm::GVNPass::runImpl": 8,
        f"main;{MANAGER};llvm::ModuleInlinerWrapperPass::run;malloc": 16,
        "main;llvm::FPPassManager::runOnFunction;llvm::MachineFunctionPass::runOnFunction;"
        "llvm::RAGreedy::runOnMachineFunction": 32,
    }
)


def test_wrappers_and_adaptors_are_not_outer_passes():
    assert samples_by_pass(LLVM) == {"RAGreedy": 32, "ModuleInlinerWrapperPass": 16, "GVNPass": 15}
    counts = [focus(LLVM, name).profile.samples for name in ("GVNPass", "RAGreedy", "ModuleInlinerWrapperPass")]
    assert counts == [15, 32, 18]


def test_a_plain_function_is_a_pass_where_no_class_has_its_name():
    whole = profile({"main;loadopt;def": 30, "main;loadopt.part.0": 5, "main;loadopt2": 9, "main;Gvn::Gvn": 3})
    assert (focus(whole, "loadopt").profile.samples, focus(whole, "gvn").profile.samples) == (35, 0)
    assert focus(profile({"main;fold": 7, "main;FoldPass::run": 2}), "fold").profile.samples == 2
