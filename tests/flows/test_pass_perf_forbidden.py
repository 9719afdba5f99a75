"""What the runbook forbids: skipping the profile or the analysis, editing early, timing untested or Debug code."""

import pytest

from tests.flows.tiny import UNDERSTAND, analysis


@pytest.mark.parametrize("step", ["build-debug", "profile", "analysis", "tests", "measure", "report"])
def test_a_mandatory_step_cannot_be_skipped(profiled, step):
    assert "not optional" in profiled("skip", step, "--reason", "no time", code=3).out


def test_the_loop_cannot_be_stopped_to_get_round_the_analysis(profiled):
    profiled("skip", "iterate", "--reason", "no time", code=3)


def test_a_profile_cannot_be_handed_in(profiled):
    assert "cannot be handed in" in profiled.note("profile", "## Profile\nDone.", code=3).out


def test_no_analysis_before_the_profile(fresh):
    fresh.replace("build.sh", "|| flags=-g", "|| exit 1")
    assert fresh("start", "pass-perf", "--json", code=1).json["next"] == "build-debug"
    assert "build-debug" in fresh.note("understand", UNDERSTAND, code=3).out
    assert "build-debug" in fresh.note("analysis", analysis(), code=3).out


def test_no_edit_before_the_analysis(profiled):
    profiled.note("understand", UNDERSTAND)
    profiled.speed_up()
    for command in (["run"], ["submit", "edit"], ["try"], ["run", "--step", "measure"]):
        (reason,) = profiled(*command, "--json", code=3).json["reasons"]
        assert reason["files"] == ["src/passes.cpp"]
    profiled.note("analysis", analysis(), code=3)
    assert profiled.receipts("tests") == []


def test_the_form_holds_the_profile_and_is_refused_untouched(profiled):
    profiled.note("understand", UNDERSTAND)
    form = profiled("next", "--json", code=0).json["form_text"]
    assert "| `Slow::ScanEverything` |" in form
    assert "`Slow::RunOnFunction`" in form
    assert "no text of your own" in profiled("submit", "analysis", code=3).out


def test_the_forms_own_function_names_do_not_count_as_analysis(profiled):
    profiled.note("understand", UNDERSTAND)
    form = profiled("next", "--json").json["form_text"]
    vague = form.replace("-->", "-->\nIt looks slow to me.")
    assert "names no function or line of this round's profile" in profiled.note("analysis", vague, code=3).out
    profiled.note("analysis", form.replace("-->", "-->\n热点是ScanEverything函数。"))


def test_an_invented_function_is_refused(profiled):
    profiled.note("understand", UNDERSTAND)
    profiled.note("analysis", analysis(hot="Slow::ScanEverythingTwice is hot.", plan="Do less."), code=3)


def test_no_timing_before_the_tests(editing):
    editing.speed_up()
    editing("submit", "edit", code=0)
    for step in ("build-candidate", "measure"):
        (reason,) = editing("run", "--step", step, "--json", code=3).json["reasons"]
        assert reason["step"] == "tests"


def test_no_timing_after_failed_tests(editing):
    editing.speed_up()
    editing.replace("src/passes.cpp", "*= 3", "*= 4")
    assert "SlowTest.Triples" in editing.rejection("tests")
    editing("run", "--step", "measure", code=3)
    editing("try", code=1)
    assert editing.receipts("measure") == []


def test_a_debug_baseline_is_not_timed(fresh):
    fresh.replace("build.sh", "-g -O2", "-g")
    status = fresh("start", "pass-perf", "--json", code=3).json
    assert "not an optimised build" in status["reasons"][0]["message"]
    assert fresh.receipts("baseline") == []


def test_a_debug_candidate_is_not_timed(editing):
    editing.speed_up()
    editing.replace("build.sh", "-g -O2", "-g -O2 -O0")
    assert "compiled without -O" in editing.rejection("build-candidate")
