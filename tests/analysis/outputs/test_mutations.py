from functools import cache
from random import Random

import pytest

from passgate.analysis.outputs.mutations import enlarge, lengthen, limits_in, mutate, text_to_change
from passgate.analysis.outputs.shrinking import shrink

PROGRAM = "# a comment\ninput x 8 4\ninput z 8 4\na = mul x z\nb = add a x\noutput b\n"


@cache
def mutations(seed, count=1500):
    coin = Random(seed)
    return [mutate(PROGRAM, ["c = exp x\n"], coin) for _ in range(count)]


def test_a_seed_gives_the_same_mutations():
    assert mutations(1, 20) == mutations(1, 21)[:20] != mutations(2, 20)


@pytest.mark.parametrize(
    "sign", ["input z 8 4\nb = add", "output b\noutput b", "b = add a x\na = mul", "c = exp x", "add a a", "x 16 4"]
)
def test_lines_are_dropped_doubled_swapped_and_spliced_and_words_changed(sign):
    assert any(sign in text for text in mutations(0))


def test_most_changes_to_values_define_each_name_once_and_before_its_uses():
    def is_valid(text):
        defined = []
        for words in (line.split() for line in text.splitlines() if line and not line.startswith("#")):
            uses = words[3:] if "=" in words else words[1:] * (words[0] == "output")
            if not set(uses) <= set(defined):
                return False
            defined += words[:1] if "=" in words else words[1:2] * (words[0] == "input")
        return len(defined) == len(set(defined))

    made = mutations(0, 300)
    assert sum(is_valid(text) and text != PROGRAM for text in made) > len(made) / 2


def test_enlarging_makes_many_values_and_extreme_sizes():
    coin = Random(0)
    made = [enlarge(PROGRAM, coin) for _ in range(100)]
    assert any(text.count("\n") > 256 for text in made)
    assert any("16777216" in text for text in made)


def test_a_statement_is_repeated_on_its_own_result():
    lines = [line.split() for line in lengthen("input x 8 4\nb = exp x\noutput b\n", 3000, Random(0)).splitlines()]
    chain = lines[1:-1]
    assert len({words[0] for words in chain}) == 3001
    assert [words[-1] for words in lines[1:]] == ["x", *(words[0] for words in chain)]
    assert chain[-1][0] == "b"


def test_the_limits_that_a_patch_brings_in():
    patch = """--- a/f100.cpp
+++ b/f200.cpp
@@ -300,400 +500,600 @@
 int kept = 700;
-int moved[800];
+int moved[800], buffer[1u << 10], mask = 0xFFu;  // 900 is enough
+constexpr size_t kMost = 2'000, kFew = 8, kHuge = 1000003; uint128 x = 100.5;
"""
    assert limits_in(patch) == [255, 1024, 2000]


@pytest.mark.parametrize("text", ["", "\n", "x", "# only a comment", "1" * 400, "\udcff 1.5 %a"])
def test_any_text_can_be_mutated(text):
    coin = Random(0)
    assert all(mutate(text, [], coin).endswith("\n") and enlarge(text, coin).endswith("\n") for _ in range(100))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.spv", b"\3\2#\7\0"),
        ("a.sh", b"echo"),
        ("a", b"#!/bin/bash\necho"),
        ("a.py", b"from helpers import clean\nclean(1)"),
        ("a.py", b"import numpy\nnumpy.save(1)"),
    ],
)
def test_binaries_and_scripts_that_act_on_files_are_left_alone(name, content):
    assert text_to_change(name, content) is None


def test_shrinking_keeps_what_the_difference_needs():
    def shows(text):
        return "mul" in text and "input x" in text and ("output b" not in text or "b = " in text)

    assert shrink(PROGRAM, shows, lambda: True) == "input x 8 4\na = mul x z\n"
    assert shrink(PROGRAM, shows, lambda: False) == PROGRAM
