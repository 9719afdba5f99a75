"""The programs sleep inside the function and outside it. A sleep never takes less, so only lower bounds are held."""

import shutil
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures" / "timers"
pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("g++", "objdump"))), reason="needs g++ and binutils")


def build(folder, compiler, source, name, *flags):
    subprocess.run([compiler, FIXTURES / source, "-o", folder / name, *flags], check=True)
    return folder / name


@pytest.fixture(scope="module")
def mycc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build(folder, "gcc", "plugin.c", "libplugin.so", "-O2", "-shared", "-fPIC", "-Wl,--build-id=none")
    return build(folder, "g++", "mycc.cpp", "mycc", "-O2", "-pthread", "-ldl", "-Wl,-rpath,$ORIGIN")


@pytest.mark.parametrize(
    ("mode", "calls", "least_ms", "out"),
    [
        ("plain", 2, 60, "45.5 0\n45.5 1\n"),
        ("throw", 2, 60, "thrown 2\nthrown 3\n"),
        ("backtrace", 2, 60, "1\n45.5 0\n1\n45.5 1\n"),
        ("threads", 4, 30, ""),
    ],
)
def test_a_function_is_timed_and_behaves_as_before(timed, mycc, mode, calls, least_ms, out):
    run = timed("work", [mycc, mode], [mycc])
    assert (run.problem, run.caveats, run.calls, run.out) == ("", "", calls, out)
    assert run.ms >= least_ms and run.outside_ms >= 100


@pytest.mark.parametrize("name", ["Fold", "mycc::Fold", "Fold::run", "Fold.run", "Fold::run(int)"])
def test_recursion_and_nested_methods_count_once(timed, mycc, name):
    run = timed(name, [mycc, "class"], [mycc])
    assert (run.problem, run.calls, run.out) == ("", 1, "1000\n")
    assert run.reading.records[0].nested == (500 if "run" in name else 1000)
    assert run.ms >= 30 and run.outside_ms >= 100


@pytest.mark.parametrize("mode", ["exit", "_exit"])
def test_an_exit_inside_ends_the_call(timed, mycc, mode):
    run = timed("work", [mycc, mode], [mycc])
    assert (run.problem, run.calls) == ("", 1) and run.ms >= 30


@pytest.mark.parametrize(("mode", "why"), [("longjmp", "was left by longjmp"), ("exec", "replaced by exec")])
def test_a_call_with_no_known_end_is_refused(timed, mycc, mode, why):
    assert why in timed("work", [mycc, mode], [mycc]).problem


def test_child_processes_add_up_and_a_fork_inside_counts_once(timed, mycc):
    run = timed("work", ["sh", "-c", '"$0" fork && "$0" plain', mycc], [mycc])
    assert (run.problem, run.calls) == ("", 4) and run.ms >= 120 and run.outside_ms >= 300
    inside = timed("work", [mycc, "fork-inside"], [mycc])
    assert (inside.problem, inside.calls) == ("", 3)  # the first child goes on to make a call of its own


def test_a_library_that_is_opened_later_by_its_callers_path(timed, mycc):
    run = timed("from_plugin", [mycc, "dlopen"], [mycc, mycc.with_name("libplugin.so")])
    assert (run.problem, run.calls, run.out) == ("", 1, "7\n") and run.ms >= 30


def test_cpu_time_leaves_out_sleep(timed, mycc):
    execution = timed("work", [mycc, "spin"], [mycc]).execution
    assert 39_000 <= execution.cpu_us <= execution.us - 55_000


def test_a_million_calls_are_counted_and_their_cost_is_told(timed, mycc):
    run = timed("tiny", [mycc, "million"], [mycc])
    assert (run.calls, run.out) == (1_000_000, "1500002500000\n")
    assert run.execution.timer_us > 0 and run.execution.us < run.reading.records[0].wall / 1000
    assert "tiny is called 1,000,000 times" in run.caveats


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie"]])
def test_every_kind_of_first_instruction_is_moved(timed, tmp_path, flags):
    program = build(tmp_path, "gcc", "starts.c", "starts", *flags)
    run = timed("Odd", [program], [program])
    assert (run.problem, run.calls, run.out) == ("", 16, "40 1 9 0 0 1 1 0\n44 1 7 8 10 9 9 4\n")
    assert "cannot attach to Odd.cannot" in run.caveats
    assert "Name a function that calls it" in timed("cannot", [program], [program]).problem


def test_what_cannot_be_timed_has_a_way_on(timed, mycc, tmp_path):
    def problem(name, program=mycc, *before):
        return timed(name, [*before, program, "nothing"], [program]).problem

    assert "No function or class is named 'fold_pass'. Near names: Fold" in problem("fold_pass")
    assert "it was inlined: name a function that calls it" in problem("inlined_away")
    described = build(tmp_path, "g++", "mycc.cpp", "described", "-O2", "-g", "-pthread", "-ldl")
    assert "inlined_away was inlined into main, so" in problem("inlined_away", described)
    assert "mycc::work was never called" in problem("work")
    assert "and keep LD_PRELOAD" in problem("work", mycc, "env", "-i")
    subprocess.run(["strip", mycc, "-o", tmp_path / "bare"], check=True)
    assert "stripped from bare" in problem("work", tmp_path / "bare")


@pytest.mark.real
@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_traits_modules_and_panics(timed, tmp_path, flags):
    program = build(tmp_path, "rustc", "mycc.rs", "mycc", "-O", *flags)
    for name, calls in (("Fold", 1), ("Fold::run", 1), ("fold", 2), ("mycc::passes", 2)):
        run = timed(name, [program], [program])
        assert (run.problem, run.caveats, run.calls, run.out) == ("", "", calls, "true 50\n")
        assert run.ms >= 30 * calls and run.outside_ms >= 100
