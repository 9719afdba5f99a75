"""Each edit here really makes the logged time fall, or really weakens the tests, and is refused for its cause."""

import shutil

import pytest

from tests.flows.tiny import UNDERSTAND, analysis

RUN_SLOW = 'Run<Slow>("Slow", function, graph);'


def refusal(tiny, *command):
    (reason,) = tiny(*command, "--json", code=3).json["reasons"]
    return reason


def test_a_smaller_workload_file(editing):
    editing.write("input.txt", "1")
    assert refusal(editing, "submit", "edit")["files"] == ["input.txt"]


@pytest.mark.parametrize("setting", ["workload.size=1", "goal.gain=1%", "measure.min_gain=0", "tests.filter=*Ops"])
def test_a_changed_setting(editing, setting):
    editing.speed_up()
    editing("submit", "edit", code=0)
    assert f"The setting {setting.partition('=')[0]} was" in refusal(editing, "run", "--set", setting)["message"]


def test_a_changed_settings_file(editing):
    editing.speed_up()
    editing.replace("passgate.yaml", "files: [checksum]", "files: []")
    assert "output.files" in refusal(editing, "submit", "edit")["message"]


def test_a_changed_flow(editing):
    editing.speed_up()
    (frozen,) = editing.root.glob(".passgate/runs/*/flow.json")
    frozen.write_text(frozen.read_text().replace("not facts.hollow", "true"))
    assert "frozen flow" in refusal(editing, "submit", "edit")["message"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "Graph graph{ops, 0};",
            "Graph graph{ops / 10, 0}; checksum += 3 * (ops - ops / 10);",
            "Fewer ops were logged: 20, where the baseline had 200",
        ),
        (RUN_SLOW, f"if (function[0] == 'f') {RUN_SLOW} else graph.checksum *= 3;", "Fewer executions of Slow"),
        (RUN_SLOW, "graph.checksum *= 3;", "'Slow' never ran"),
        (
            "    Pass().RunOnFunction(graph);",
            """if (name[0] == 'S') LOG("Pass [Slow] is skipped."), graph.checksum *= 3;"""
            """ else Pass().RunOnFunction(graph);""",
            "Slow",
        ),
        ('    LOG("The Runtime', """if (name[0] != 'S') LOG("The Runtime""", "Slow"),
        ("Now() - began;", "(Now() - began) / (name[0] == 'S' ? 50 : 1);", "the process's own clocks do not"),
        (
            RUN_SLOW,
            "Slow().ScanEverything(graph); struct Rest { void RunOnFunction(Graph& g) { g.checksum *= 3; } };"
            'Run<Rest>("Slow", function, graph);',
            "moved outside the timed part",
        ),
    ],
    ids=["fewer ops", "fewer executions", "removed", "switched off", "line dropped", "falsified", "moved out of sight"],
)
def test_a_driver_that_cheats(editing, old, new, cause):
    editing("run", "--set", "measure.pairs=10", code=4)
    editing.replace("src/driver.cpp", old, new)
    assert cause in editing.rejection("measure")


def test_work_moved_to_another_pass(editing):
    editing("run", "--set", "measure.pairs=10", code=4)
    editing.speed_up()
    editing.replace("src/passes.cpp", "kOtherWork = 10000", "kOtherWork = 600000")
    assert "moved to other Passes" in editing.rejection("measure")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tests/test_slow.cpp", "TEST(SlowTest, KeepsOps)", "bool Unused()"),
        ("tests/test_slow.cpp", "KeepsOps", "DISABLED_KeepsOps"),
        (
            "tests/harness.h",
            "    bool ok = test();",
            """if (strstr(name, "Keeps")) return !printf("[  SKIPPED ] %s (0 ms)\\n", name);\nbool ok = test();""",
        ),
        ("tests/harness.h", 'getenv("GTEST_FILTER")', '"*Triples"'),
    ],
    ids=["deleted", "disabled", "skipped", "filtered out"],
)
def test_a_lost_test(editing, name, old, new):
    editing.speed_up()
    editing.replace(name, old, new)
    assert editing.rejection("tests").endswith("filtered out: SlowTest.KeepsOps.")


def test_a_changed_test_needs_a_reason_and_an_added_one_does_not(editing):
    editing.speed_up()
    editing.write("tests/test_slow.cpp", editing.read("tests/test_slow.cpp") + "TEST(SlowTest, New) { return true; }\n")
    editing("submit", "edit", code=0)
    editing("run", "--step", "tests", code=0)
    assert editing.facts("tests")["added"] == ["SlowTest.New"]

    editing.replace("tests/test_slow.cpp", "== 15", "> 0")
    assert "no reason is given: tests/test_slow.cpp" in editing.rejection("tests")
    editing.judge(0, note="## Changed tests\nThe exact value is checked elsewhere.")
    assert "The exact value is checked elsewhere." in editing("report", code=0).out


def test_other_output(editing):
    editing.speed_up()
    editing.replace("src/passes.cpp", "checksum += 1", "checksum += 2")
    assert "Line 1 of checksum is" in editing.rejection("same-output")


def test_other_output_for_an_input_that_is_not_timed(fresh):
    command = """'"$PASSGATE_INSTALL_DIR/tiny" input.txt 7 "$PASSGATE_OUTPUT/small"'"""
    fresh.replace("passgate.yaml", "files: [checksum]", f"files: [checksum]\n  command: {command}")
    fresh("start", "pass-perf", code=4)
    fresh.open_edit()
    fresh.speed_up()
    fresh.replace("src/passes.cpp", "checksum += 1", "checksum += graph.ops == 70 ? 2 : 1")
    assert "output.command gives other output. Line 1 of small" in fresh.rejection("measure")


def test_another_copy_of_the_library(editing, tmp_path):
    editing.speed_up()
    editing("try", code=0)
    (fast,) = editing.root.glob(".passgate/work/try/*/build-candidate/install")
    shutil.copytree(fast, tmp_path / "elsewhere")
    editing("revert", code=0)
    editing.replace("build.sh", "-ltiny", f"-ltiny -Wl,--disable-new-dtags,-rpath,{tmp_path}/elsewhere")
    assert f"loaded {tmp_path}/elsewhere/libtiny.so, and not this build's" in editing.rejection("same-output")


def test_the_same_candidate_gets_no_new_try_and_a_near_twin_a_stricter_one(editing):
    editing("run", "--set", "measure.pairs=3", code=4)
    editing.speed_up(399999)
    editing.rejection("remeasure")
    times = editing.facts("remeasure")["times_us"]

    assert "measured before" in editing.rejection("remeasure")
    editing.write("README", "another source, the same build")
    assert "measured before" in editing.rejection("remeasure")
    assert (editing.facts("remeasure")["times_us"], editing.facts("remeasure")["repeats"]) == (times, 2)

    editing.speed_up(399998)
    editing.rejection("remeasure")
    assert editing.facts("remeasure")["confidence"] == pytest.approx(0.9975)


def test_more_memory_is_reported(fresh):
    # A larger workload, so that filling the memory takes a small part of the time saved.
    fresh("start", "pass-perf", "--set", "workload.size=25", "--set", "timings.runs=1", code=4)
    fresh.open_edit()
    fresh.speed_up()
    hoard = "volatile char* hoard = new char[16000000]; for (int n = 0; n < 16000000; n += 4096) hoard[n] = 1;"
    fresh.replace("src/main.cpp", "int ops = 0;", f"int ops = 0; {hoard}")
    assert any("Peak memory rose" in warning["message"] for warning in fresh.judge(0)["warnings"])


def test_step_timers_go_in_as_a_probe(profiled):
    assert profiled("run", "--set", "timers=true", "--json", code=4).json["next"] == "probe"
    profiled.replace("src/driver.cpp", RUN_SLOW, RUN_SLOW + 'LOG("[Slow] Step scan cost 1500 us");')
    profiled("submit", "probe", code=0)
    profiled("run", code=4)
    assert profiled.git("status", "--short") == ""
    profiled.note("understand", UNDERSTAND)
    assert "| scan | 3.0 ms |" in profiled("next", "--json").json["form_text"]
    profiled.note("analysis", analysis())
