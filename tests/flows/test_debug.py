"""The debug flow on a real bug in a few lines of shell, which are quick to run many times."""

import shutil
import subprocess

import pytest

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
        "H2 has no word. H1 must begin with confirmed, refuted or open. H1 cites line 40 of observe-1.log, which has "
        "no such line. H3 cites nosuch.log, which this run has not recorded. There are: observe-1.log, "
        "reproduce-1.log, reproduce-2.log."
    )
    bug.note(
        "findings", "## 观察结论\nH1：排除。报错是除零（observe-1.log）\nH2：待定，还看不到个数 reproduce-1.log:1\n"
    )
    bug("run", code=4)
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
    assert "Run 1 of 7 fails as before" in bug("run", code=4).text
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
    assert bug.note("twin-notes", partial, code=3).reason["message"] == "There is no word on sizes.py:9."
    bug.note("twin-notes", "## Twins\n`sizes.py:6`, sizes.py:9: `n` is never zero.\n")
    assert set(facts(bug, "twin-notes")["words"].values()) == {"`n` is never zero."}
