"""Which workloads are known beforehand to give nothing to compare."""

import pytest
from passgate.tasks._perf.lost_output import loses_result


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["mycc", "{{ script }}", "-o", "/dev/null"], "-o /dev/null"),
        (["mycc", "-o/dev/null"], "-o/dev/null"),
        (["mycc", "--output=out/a.bin"], "--output=out/a.bin"),
        (["mycc", "-o", "{{ logs }}/a"], "-o {{ logs }}/a"),
        (["opt", "--disable-output", "-time-passes"], "--disable-output"),
        (["llc", "-filetype=null"], "-filetype=null"),
        (["clang", "{{ args }}"], "-fsyntax-only"),
        ('clang "$@"', "-fsyntax-only"),
        (["bash", "-ec", "mycc a >/dev/null"], "> /dev/null"),
        ("mycc --print-ir a > /dev/null 2>&1", "> /dev/null"),
        ("mycc a &> log.txt", "&> log.txt"),
        ("set -o pipefail\n# compile\ncd x && gen | mycc \\\n  -o '/tmp/a b'\n", "-o /tmp/a b"),
        ("gen > in.ll; opt in.ll -o out.bc", "-o out.bc"),
    ],
)
def test_the_result_is_lost(command, words):
    assert loses_result(command, ["-fsyntax-only"]) == words


@pytest.mark.parametrize(
    "command",
    [
        ["mycc", "{{ script }}"],
        ["mycc", "-S", "-o", "-"],
        ["mycc", "-o", "/dev/stdout"],
        ["mycc", "-o", "json", "-O", "a.c"],
        ["mycc", "-o", "ratio=0.5"],
        ["mycc", "-o", "{{ params.where }}"],
        ["clang", "-fsyntax-only", "-Xclang", "-ast-dump"],
        ["cc", "-E", "/dev/null"],
        "mycc a 2>/dev/null",
        "mycc a 2> err.txt < /dev/null",
        "mycc -o a.s x; cat a.s",
        "cc -o /tmp/a a.c && /tmp/a",
        "gen > in.ll\nopt -S in.ll",
        "opt -disable-output x 2>&1 | sort",
        'for x in a b; do mycc "$x"; done 2> err.txt',
        "echo $(mycc -o a.out)",
        "mycc '-o a.out",
        "",
    ],
)
def test_it_may_be_printed(command):
    assert loses_result(command, []) is None
