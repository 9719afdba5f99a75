import json
import os
import shutil
from pathlib import Path

import pytest

from tests.flows.tiny import analysis
from tests.support.project import wait_for


def test_a_gain_short_of_the_target_starts_a_round_and_the_next_ends_in_a_report(editing):
    editing.speed_up(150000)
    status = editing.judge(4)
    assert (status["round"], status["next"]) == (2, "analysis")
    assert len(editing.receipts("build-debug")) == len(editing.receipts("profile")) == 2
    assert "last round's analysis" in editing.note("analysis", analysis(), code=3).out

    editing.note("analysis", analysis(plan="Spin much less."))
    editing.speed_up(1000)
    status = editing.judge(0)
    assert editing.facts("overall")["verdict"] == "faster"
    assert editing.facts("report")["target_met"]
    assert (editing.evidence("profile-after") / "difference.svg").is_file()
    assert "kSlowWork = 1000" in Path(status["report"]).read_text()
    editing.commit()
    editing("verify", "--commit", "HEAD", code=0)
    editing("verify", "--commit", "HEAD~", code=3)
    assert editing("gc", "--json", code=0).json["bytes"] > 0
    editing("verify", code=0)


def test_no_proven_gain_gets_a_second_look_then_reopens_the_edit_and_the_user_may_stop(editing):
    editing.speed_up(399999)
    assert "No gain is proven" in editing.rejection("remeasure")
    assert (editing.facts("measure")["pairs"], editing.facts("remeasure")["pairs"]) == (6, 12)

    editing("skip", "iterate", "--reason", "out of ideas", code=3)
    editing("revert", code=0)
    editing("skip", "iterate", "--reason", "out of ideas", code=0)
    status = editing("run", "--json", code=0).json
    assert "goal not met" in status["warnings"][0]["message"]
    assert not editing.facts("report")["target_met"]
    assert "out of ideas" in Path(status["report"]).read_text()
    editing("run", "--strict", code=1)


def test_a_slower_candidate_is_sent_back(editing):
    editing.speed_up(800000)
    assert "slower" in editing.rejection("measure")


def test_a_candidate_that_does_not_compile_reopens_the_edit(editing):
    editing.replace("src/passes.cpp", "*= 3;", "*= three;")
    assert "three" in editing.rejection("tests")


def test_a_candidate_that_crashes_reopens_the_edit(editing):
    editing.replace("src/main.cpp", "int ops = 0;", "int ops = 0; abort();")
    assert "dies of SIGABRT, where the baseline exits with 0" in editing.rejection("same-output")


def test_a_change_that_builds_the_same_bytes_is_not_measured(editing):
    editing.write("README", "words")
    assert "byte for byte" in editing.rejection("build-candidate")


def test_try_looks_and_records_nothing(editing):
    editing.speed_up()
    before = editing("log", "--json").json["entries"]
    result = editing("try", "--json", code=0).json
    assert [step["id"] for step in result["steps"]] == [
        *("tests", "build-candidate", "same-output", "build-candidate-debug", "corpus", "lines", "measure")
    ]
    assert result["steps"][-1]["summary"].endswith("in one pair, which proves nothing.")
    assert editing("log", "--json").json["entries"] == before


def test_a_measurement_resumes_between_pairs(editing, tmp_path):
    count = tmp_path / "count"
    halt = f'FILE* f = fopen("{count}", "a"); fputc(0, f); fflush(f); while (ftell(f) == 4) {{ pause(); }}'
    editing.replace("src/main.cpp", "int ops = 0;", f"int ops = 0; {halt}")
    editing.speed_up()
    editing("submit", "edit", code=0)
    count.write_bytes(bytes(5))
    for step in ("tests", "build-candidate", "same-output", "build-candidate-debug", "corpus", "lines"):
        editing("run", "--step", step, code=0)
    count.unlink()
    journal = next(editing.root.glob(".passgate/runs/*/journal.jsonl"))

    def pairs():
        entries = map(json.loads, journal.read_text().split("\n")[:-1])
        return [entry["data"] for entry in entries if "candidate_first" in str(entry.get("data"))]

    with editing.spawn("run") as process:
        try:
            wait_for(lambda: count.exists() and count.stat().st_size == 4)  # a warm-up, two pairs, and this run
        finally:
            process.kill()
    kept = pairs()
    assert len(kept) == 2
    editing("run", code=0)
    assert len(pairs()) == 6
    assert editing.facts("measure")["times_us"][0] == [kept[0][side]["pass_us"] for side in ("baseline", "candidate")]


def test_a_damaged_baseline_is_built_again_from_its_own_source(editing):
    editing.speed_up()
    editing("submit", "edit", code=0)
    for step in ("build-release", "build-base"):
        shutil.rmtree(editing.evidence(step) / "install")
    editing("run", code=0)
    assert editing.facts("measure")["verdict"] == "faster"
    assert len(editing.receipts("analysis")) == 1


def test_a_filter_that_matches_no_test_is_inconclusive(fresh):
    status = fresh("start", "pass-perf", "--set", "tests.filter=SlwoTest.*", "--json", code=3).json
    assert status["reasons"][0]["message"] == "No test ran with the filter SlwoTest.*."


def test_a_failure_that_was_there_already_is_known_as_such(fresh):
    fresh.replace("tests/test_slow.cpp", "ops == 2", "ops == 3")
    fresh("start", "pass-perf", code=4)
    fresh.open_edit()
    fresh.speed_up()
    fresh.judge(0)
    assert fresh.facts("tests")["known_failures"] == ["SlowTest.KeepsOps"]


def test_a_cut_log_names_the_limit_to_raise(fresh):
    settings = ("--set", "workload.size=100000", "--set", "workload.timeout=0.5")
    (reason,) = fresh("start", "pass-perf", *settings, "--json", code=3).json["reasons"]
    assert "--set workload.timeout=" in reason["message"]


def test_a_timeout_after_the_compile_is_fine(fresh):
    fresh.replace("src/main.cpp", "    fprintf(", "    pause();\n    fprintf(")
    fresh.replace("passgate.yaml", "files: [checksum]", "unchecked: It never ends.")
    fresh.replace("build.sh", "|| flags=-g", "|| exit 1")  # ends the test after the timings
    fresh("start", "pass-perf", "--set", "workload.timeout=1.5", "--set", "timings.runs=1", code=1)
    assert fresh.states()["baseline"] == "done"
    assert fresh.receipts("baseline")[0]["processes"][0]["ending"] == "timeout"


def test_any_other_failure_of_the_workload_stops_the_run(fresh):
    fresh.write("input.txt", "not a number")
    assert "exited with code 1" in fresh("start", "pass-perf", code=1).out


def test_a_mistyped_pass_gets_a_hint(fresh):
    assert "Did you mean 'Slow'?" in fresh("start", "pass-perf", "--set", "pass=Slwo", code=3).out


def test_stacks_that_cannot_be_attributed_shut_the_gate(fresh):
    fresh.replace("build.sh", "|| flags=-g", '|| flags="-s -fvisibility-inlines-hidden -Wl,--version-script=exports"')
    fresh.write("exports", "{ global: *Compile*; _start; local: *; };")
    status = fresh("start", "pass-perf", "--json", code=3).json
    assert status["next"] == "profile"
    assert "inside Slow" in status["reasons"][0]["message"]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_the_heap_profile_is_taken_when_asked_for(fresh):
    fresh.replace(
        "src/passes.cpp", "    ScanEverything(graph);", "    new volatile char[5000000];\n    ScanEverything(graph);"
    )
    fresh("start", "pass-perf", "--set", "heap.enabled=yes", "--set", "profile.debug_size=3", code=4)
    assert fresh.facts("heap")["sites"][0] == {"function": "Slow::RunOnFunction", "bytes": 10_000_000}


def test_a_second_run_takes_the_builds_of_the_first(profiled):
    profiled("start", "pass-perf", code=4)
    assert profiled.facts("build-debug")["reused_from"].startswith("1-pass-perf")


def test_an_edit_with_an_old_mtime_is_still_built(fresh):
    fresh.write("Makefile", "$(PASSGATE_BUILD_DIR)/tests: tests/test_slow.cpp src/passes.cpp\n\tc++ $^ -o $@\n")
    fresh.replace("passgate.yaml", 'c++ tests/test_slow.cpp src/passes.cpp -o "$PASSGATE_BUILD_DIR/tests"', "make")
    fresh("start", "pass-perf", code=4)
    fresh.open_edit()
    fresh.replace("src/passes.cpp", "*= 3", "*= 4")
    os.utime(fresh.root / "src/passes.cpp", (0, 0))
    assert "SlowTest.Triples" in fresh.rejection("tests")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("tools=no-such-tool", "no-such-tool is not found"),
        ("workload.script=gone.txt", "gone.txt, which does not exist"),
        ("workload.args={{sise}}", "Did you mean 'size'?"),
        ("build.command=make -j{{ jobs }}", "not templated"),
        ("timings.reader=pytpo", "Did you mean 'pypto'?"),
        ("pass=", "'pass' is not set"),
    ],
)
def test_a_wrong_setting_is_found_before_any_build(fresh, setting, message):
    assert message in fresh("doctor", "--set", setting, code=1).out
    assert message in fresh("start", "pass-perf", "--set", setting, code=2).err
    assert fresh("runs", "--json").json["runs"] == []


def test_the_release_profile_is_shown_before_the_debug_build_and_the_tests(fresh):
    said = fresh("start", "pass-perf", code=4).err
    order = ["%  Slow::ScanEverything", "flamegraph.svg", "> build-debug", "understand-1.md", "> tests-baseline"]
    assert sorted(order, key=said.index) == order
