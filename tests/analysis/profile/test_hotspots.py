import json
from dataclasses import asdict

import pytest
import yaml

from passgate._util.resources import shipped
from passgate.analysis.profile.advice import advice_text
from passgate.analysis.profile.bound import bound
from passgate.analysis.profile.hotspots import charged, functions
from passgate.analysis.profile.model import Profile
from passgate.language import said

PROFILE = Profile(
    {
        ("cc::Run", "cc::Add", "void std::vector<int>::_M_realloc_insert<int>(int)", "malloc", "clear_page"): 60,
        ("cc::Run", "cc::Walk", "cc::Walk"): 20,
        ("cc::Run", "std::for_each<cc::F>", "cc::Add", "[libx.so]"): 10,
        ("cc::Run", "json::dump"): 6,
        ("[unknown]",): 4,
    },
    modules={"clear_page": "[kernel.kallsyms]"},
)


def test_recursion_counts_once():
    assert [(f.self, f.total) for f in functions(PROFILE) if f.name == "cc::Walk"] == [(20, 20)]


def test_library_time_goes_to_the_nearest_caller_in_the_project():
    add, walk, *_ = hotspots = charged(PROFILE)
    assert {h.name: h.charged for h in hotspots} == {"cc::Add": 70, "cc::Walk": 20, "json::dump": 6, "[unknown]": 4}
    assert (add.self, add.share_pct, add.callers, add.advice) == (0, 70, [("cc::Run", 100)], ["vector-growth"])
    assert add.leaves == [("clear_page", 85.71), ("[libx.so]", 14.29)]
    assert (walk.advice, walk.callers) == (["own-loop", "recursion"], [("cc::Run", 100)])
    assert json.loads(json.dumps(asdict(add), allow_nan=False))["charged"] == 70
    assert charged(PROFILE, library=["^json::"])[2].name == "cc::Run"


@pytest.mark.parametrize(
    ("leaf", "advice", "kind"),
    [
        ("__GI___libc_write", "io", "io"),
        ("std::_Hashtable<std::string, int>::find", "hashing", "memory"),
        ("std::_Rb_tree_increment", "trees", "memory"),
        ("std::__cxx11::basic_string<char>::_M_append", "strings", "compute"),
        ("std::__find_if<int*>", "scanning", "compute"),
        ("__memmove_avx_unaligned_erms", "moving-bytes", "memory"),
        ("_int_free", "allocation", "memory"),
    ],
)
def test_advice_and_bound_follow_the_frames(leaf, advice, kind):
    profile = Profile({("cc::Run", leaf): 1})
    assert (charged(profile)[0].advice, bound(profile).kind, bound(profile).inferred) == ([advice], kind, True)


def test_counters_overrule_names():
    busy = bound(PROFILE, {"cycles": 1000, "instructions": 2500, "cache-misses": 0})
    stalled = bound(PROFILE, {"cycles": 1000, "instructions": 400, "cache-misses": 8})
    assert (busy.kind, busy.inferred, stalled.kind, stalled.misses_per_1000) == ("compute", False, "memory", 20)


def test_all_advice_is_in_both_languages():
    for id in yaml.safe_load(shipped("config", "advice.yaml").read_text(encoding="utf-8"))["advice"]:
        assert all(said(text, "en").isascii() and not said(text, "zh").isascii() for text in advice_text(id))
