"""The debug flow on a real bug in a few lines of shell, which are quick to run many times."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from passgate.tasks._debug.named_files import named
from passgate.tasks.examine_twins import _short_names

from passgate.analysis.debugging.patches import lost_checks
from passgate.analysis.diffs import FileChange

MEAN = """\
mean() {
    total=0
    for each in "$@"; do total=$((total + each)); done
    echo $((total / $#))
}
"""
PROBED = MEAN.replace("    total=0\n", '    total=0\n    echo "probe: mean was given $# values"\n')
FIXED = MEAN.replace("    total=0\n", "    [ $# -gt 0 ] || { echo 0; return; }\n    total=0\n")
HYPOTHESES = "## Hypotheses\n- H1: a value is no number\n- H2: the list is empty\n"
FINDINGS = """\
## Findings
- H1: refuted. No value was given at all (observe-1.log:1).
- H2: confirmed. The count is zero, observe-1.log.
"""
ANALYSIS = """\
## 复现方式
sh repro.sh
## 现象描述
It stops.
## 根因分析
It divides by the count.
## 关键证据
```
{}
```
"""


@pytest.fixture
def bug(project):
    project.write("mean.sh", MEAN)
    project.write("repro.sh", ". ./mean.sh\nmean\n")
    project.write("passgate.yaml", "python: ''\ndebug: {command: sh repro.sh, runs: 2, job: '. ./mean.sh; mean 1 3'}\n")
    project.commit()
    return project


def reach_the_analysis(project, *settings, probe=PROBED):
    project("start", "debug", *settings, code=4)
    project.note("hypotheses", HYPOTHESES)
    project.write("mean.sh", probe)
    project("submit", "probe", code=0)
    project("run", code=4)
    project.note("findings", FINDINGS)
    project("run", code=4)


def reach_the_fix(project, *settings):
    reach_the_analysis(project, *settings)
    project.note("analysis", ANALYSIS.format("probe: mean was given 0 values"))


def facts(project, step):
    return project.receipts(step)[-1]["facts"]


def test_the_gates_hold_from_the_hypotheses_to_the_fix(bug):
    bug("start", "debug", code=4)
    assert (facts(bug, "reproduce")["failed"], facts(bug, "reproduce")["runs"]) == (2, 2)
    bug.write("mean.sh", FIXED)
    early = bug("submit", "fix", "--json", code=3).reason
    assert early["files"] == ["mean.sh"] and early["why"].endswith("The edit opens after 'analysis'.")
    bug("revert", code=0)
    twice = "## Hypotheses\n- H1: the list is empty\n- H2: The list is empty.\n"
    assert "the note has 1" in bug.note("hypotheses", twice, code=3).reason["message"]
    bug.note("hypotheses", HYPOTHESES)

    bug("submit", "probe", code=0)  # with no change
    assert "- H2:" in (bug("run", code=4) and bug("next", "--json").json["form_text"])
    wrong = "## Findings\n- H1: not confirmed, see observe-1.log:40\n- H3: open, a guess, nosuch.log\n"
    assert bug.note("findings", wrong, code=3).reason["message"] == (
        "H2 is still open, and needs a line. H1 must begin with confirmed, refuted or open. H1 cites line 40 of "
        "observe-1.log, which has no such line. H3 cites nosuch.log, which this run has not recorded. There are: "
        "observe-1.log, reproduce-1.log, reproduce-2.log."
    )
    bug.note(
        "findings", "## 观察结论\nH1：排除。报错是除零（observe-1.log）\nH2：待定，还看不到个数 reproduce-1.log:1\n"
    )
    bug("run", code=4)
    assert bug.receipts("narrow")[-1]["message"] == "no hypothesis is confirmed; round 2 begins at 'probe'"
    bug.write("mean.sh", PROBED)
    bug("submit", "probe", code=0)
    bug("run", code=4)
    bug.note("findings", "## Findings\n- H2: confirmed, the count is zero (observe-2.log:1)\n")
    assert "given 0 values" in bug("log", "--step", "observe").out
    assert [each["state"] for each in facts(bug, "findings")["hypotheses"]] == ["refuted", "confirmed"]
    assert facts(bug, "findings")["hypotheses"][1]["reason"] == "the count is zero (observe-2.log:1)"
    bug("run", code=4)
    assert bug.read("mean.sh") == MEAN

    invented = bug.note("analysis", ANALYSIS.format("probe: mean was given 7 values"), code=3)
    assert invented.reason["message"] == "These lines stand in no log of this run: 'probe: mean was given 7 values'."
    assert "quotes no line" in bug.note("analysis", ANALYSIS.replace("```\n", "").format("I saw it."), code=3).out
    assert "too little to tell anything: '0'" in bug.note("analysis", ANALYSIS.format("0"), code=3).text
    assert bug.status()["next"] == "analysis"
    bug.note("analysis", ANALYSIS.format("probe: mean ... 0 values\n```\n```c\necho $((total / $#))"))
    assert facts(bug, "analysis")["quotes"] == [{"text": "probe: mean ... 0 values", "place": "observe-2.log:1"}]

    bug.write("mean.sh", PROBED.replace("    total=0\n", "    [ $# -gt 0 ] || return 0\n    total=0\n"))
    assert "holds lines of a probe: mean.sh: echo" in bug("submit", "fix", code=3).text
    bug.note("fix", "## Probes kept\nThe count is worth printing.\n")


def test_a_fix_is_verified_by_the_reproduction_the_job_and_a_test_that_fails_without_it(bug):
    reach_the_fix(bug)
    bug.write("mean.sh", MEAN.replace("total=0", "total=1"))
    bug("submit", "fix", code=0)
    again = bug("run", code=4).text
    assert "Run 1 of 7 fails as before" in again and "set debug.build" in again
    bug.write("mean.sh", "mean() { [ $# -eq 0 ]; }\n")
    bug("submit", "fix", code=0)
    assert "The full job fails" in bug("run", code=4).text

    bug.write("mean.sh", FIXED)
    bug.write("tests/empty.sh", '. ./mean.sh\n[ "$(mean 2)" = 2 ]\n')
    bug("submit", "fix", code=0)
    assert facts(bug, "fix")["size"] == {"files": 1, "added": 1, "removed": 0}
    assert bug("run", "--json", code=3).reason["message"] == "debug.test is not set."
    assert "passes without the fix" in bug("run", "--set", "debug.test=sh tests/empty.sh", code=3).text

    bug.write(".git/info/exclude", "expected\n")
    bug.write("expected", "0\n")
    bug.write(
        "tests/empty.sh", '. ./mean.sh\n[ "$(mean)" = "$(cat "${1:-.}/expected")" ] && [ -f "${1:-.}/expected" ]\n'
    )
    bug("submit", "fix", code=0)
    assert "fails even with the fix" in bug("run", code=3).text
    bug("run", "--strict", "--set", 'debug.test=sh tests/empty.sh "$PASSGATE_ROOT"', code=0)
    assert bug.read("mean.sh") == FIXED
    bug("verify", code=0)


@pytest.mark.parametrize(
    ("script", "settings", "kind"),
    [
        ("kill -SEGV $$", [], "signal"),
        ("sleep 60", ["--set", "debug.timeout=100ms"], "hang"),
        ('echo "$(date +%T.%N) pid=$$ loss is nan"', ["--set", "debug.pattern=nan"], "pattern"),
    ],
)
def test_a_failure_need_not_be_an_exit_code(bug, script, settings, kind):
    bug.write("repro.sh", script)
    bug("start", "debug", *settings, code=4)
    assert (facts(bug, "reproduce")["failure"]["kind"], facts(bug, "reproduce")["failed"]) == (kind, 2)


@pytest.mark.parametrize(("command", "words"), [("true", "passed all 2 runs"), ("nosuch", "could not be started")])
def test_no_failure_no_next_step(bug, command, words):
    assert words in bug("start", "debug", "--set", f"debug.command={command}", code=3).text
    bug.note("hypotheses", HYPOTHESES, code=3)


def test_a_flaky_failure_asks_for_more_passes_and_cannot_be_run_until_it_passes(bug, tmp_path):
    count = tmp_path / "count"
    bug.write("repro.sh", f"echo >> {count}\n. ./mean.sh\n[ $(($(wc -l < {count}) % 2)) = 1 ] || mean\n")
    reach_the_fix(bug)
    assert (facts(bug, "reproduce")["failed"], facts(bug, "reproduce")["runs"]) == (5, 10)
    bug.write("mean.sh", MEAN + "# no fix\n")
    bug("submit", "fix", code=0)
    assert "Run 2 of 10 fails as before" in bug("run", code=4).text
    runs = count.read_text()
    bug("submit", "fix", code=0)
    assert "This very source has failed before" in bug("run", code=4).text
    assert count.read_text() == runs


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_stale_library_is_caught_and_does_not_count_against_the_fix(bug):
    bug.write(".gitignore", "build/\nlibs/\n")
    bug.write("count.c", "int count(void) { return 0; }\n")
    bug.write("main.c", "int count(void);\nint main(void) { return !count(); }\n")
    bug.write("repro.sh", ". ./mean.sh\nlibs/main || mean\n")
    build = "cc -Wl,--build-id -shared -fPIC -o build/libcount.so count.c"
    first = f"mkdir build libs; {build}; cp build/* libs; cc -o libs/main main.c -Llibs -lcount -Wl,-rpath,'$ORIGIN'"
    subprocess.run(first, shell=True, cwd=bug.root, check=True)
    reach_the_fix(bug, "--set", f"debug.build={build}", "--set", "debug.libraries=build/*.so")
    assert facts(bug, "reproduce")["loaded"] == ["build/libcount.so"]

    bug.write("count.c", "int count(void) { return 1; }\n")
    bug("submit", "fix", code=0)
    stale = bug("run", "--json", code=3).reason
    assert stale["message"] == "It loaded a stale library: libs/libcount.so (built: build/libcount.so)."
    bug("run", "--set", "debug.install=strip -o libs/libcount.so build/libcount.so", code=3)
    assert (bug.states()["recheck"], bug.status()["next"]) == ("done", "test")


def test_installing_from_a_copy_leaves_the_users_installation_as_it_was(bug, tmp_path):
    reach_the_fix(bug, "--set", f"debug.install=cp mean.sh {tmp_path}/installed", "--set", "debug.test=true")
    bug.write("mean.sh", FIXED)
    bug("submit", "fix", code=0)
    assert "passes without the fix" in bug("run", code=3).text
    assert (tmp_path / "installed").read_text() == FIXED


def test_each_twin_that_the_fix_left_alone_needs_a_word(bug):
    bug.write("sizes.py", "def a(n):\n    return 1 / n\n\n\ndef b(n):\n    return 1 / n\n\n\nprint(a(1))\n")
    reach_the_fix(bug, "--set", "twins.pattern=1 / $N", "--set", "twins.language=python")
    bug.write("mean.sh", FIXED)
    bug.write("sizes.py", bug.read("sizes.py").replace("1 / n", "n and n**-1", 1))
    bug("submit", "fix", code=0)
    bug("run", code=4)
    form = bug("next", "--json").json["form_text"]
    partial = form.replace("- `sizes.py:6`:", "- `sizes.py:6`: b is never given zero.")
    assert bug.note("twin-notes", partial, code=3).reason["message"] == "The note does not mention sizes.py:9."
    bug.note("twin-notes", "## Twins\n`sizes.py:6`和sizes.py：9: `n` is never zero.\n")
    assert set(facts(bug, "twin-notes")["words"].values()) == {"`n` is never zero."}


def test_a_twin_may_be_named_by_an_end_of_its_path_that_is_its_own():
    names = _short_names(["src/a/x.py:1", "src/b/x.py:1", "src/y.py:2"])
    assert (names["a/x.py:1"], names["y.py:2"], names.get("x.py:1")) == ("src/a/x.py:1", "src/y.py:2", None)


def test_a_fix_that_weakens_the_reproduction_or_lacks_its_test_is_not_taken_at_its_word(bug):
    outside = bug.root.parent / "outer.sh"
    outside.write_text("sh repro.sh\n")
    bug.write("repro.sh", ". ./mean.sh\n(mean) || exit 1\n")
    reach_the_fix(bug, "--set", f"debug.command=sh {outside} ./repro.sh", "--set", "debug.confidence=0.9")
    bug.write("repro.sh", ". ./mean.sh\n(mean) || true\n")
    assert "removes or rewrites a check: repro.sh: (mean) || exit 1" in bug("submit", "fix", code=3).text
    bug.write("mean.sh", FIXED)
    bug.note("fix", "## 改动的检查\nIt was too strict.\n")
    outside.write_text("true\n")
    typo = bug("run", "--set", "debug.job=./nosuch", code=3).text
    assert "The full job could not be started" in typo
    assert f"has changed since the failure was reproduced: {outside}" in typo

    bug.write("check.sh", ". ./mean.sh\nmean\n")
    bug.note("fix", "## 改动的检查\nIt was too strict.\n")
    absent = bug("run", "--set", f"debug.job={sys.executable} -V", "--set", "debug.test=sh check.sh", code=3)
    assert "does not match debug.test_files: check.sh" in absent.text
    bug("run", "--set", "debug.test_files=check.sh", code=0)
    report = Path(bug("report", "--json", code=0).json["report"]).read_text()
    assert "**Warning:** The fix removes or rewrites checks" in report.partition("## Reproduction")[0]
    assert "Earlier attempts" not in report  # the first fix was only added to
    assert f"`{Path(sys.executable).name} -V`" in report


@pytest.mark.parametrize(
    ("lines", "failure", "judges", "lost"),
    [
        (["-assert n > 0, n", "+# assert n > 0, n"], "AssertionError: 0 [assert n > 0, n]", False, True),
        (["-assert n > 0", "+assert n >= 0"], "AssertionError [assert n > 0]", False, True),
        (["-  assert(p != NULL);"], "a: a.c: f: Assertion `p != NULL' failed.", False, True),
        (["-assert n > 0", "+if n:", "+    assert n > 0"], "AssertionError [assert n > 0]", False, False),
        (["-assert m"], "AssertionError [assert n > 0]", False, False),
        (["-raise ValueError"], "ValueError [raise ValueError]", False, False),
        (["-self.assertEqual(a, b)"], "", True, True),
        (["-EXPECT_EQ(a, b);"], "", True, True),
        (["-sys.exit(1)", "+pass"], "", True, True),
        (["-assert old(1)", "+assert new(1)"], "", True, False),
        (["-assertions = []", "-checked(1)"], "", True, False),
    ],
)
def test_which_changes_lose_a_check(lines, failure, judges, lost):
    assert bool(lost_checks(FileChange("a", text=lines), failure, judges=judges)) == lost


@pytest.mark.parametrize(
    "command",
    [
        "python ./a/b.py",
        "pytest a/b.py::t",
        "python /r/a/b.py",
        'sh "$PASSGATE_ROOT"/a/b.py',
        "cd a && ./b.py",
        "python -m a.b",
    ],
)
def test_the_ways_in_which_a_command_names_a_file(command):
    assert named(command, Path("/r"), ["a/b.py", "c/b.py", "a/c.py"]) == ["a/b.py"]


def test_a_test_that_cannot_start_without_the_fix_was_not_seen_to_fail(bug):
    reach_the_fix(bug, "--set", "debug.test=./check")
    bug.write("mean.sh", FIXED)
    bug.write("check", "#!/bin/sh\nexec ./helper\n").chmod(0o755)
    bug.write("helper", "#!/bin/sh\n. ./mean.sh; mean\n").chmod(0o755)
    bug("submit", "fix", code=0)
    assert "before it tested anything" in bug("run", "--set", "debug.test_files=check", code=3).out
    bug("run", "--set", "debug.test_files=check helper", "--strict", code=0)
