"""The demo's compiler and its prepared patches, built and run for real."""

import os
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from passgate._util.resources import shipped

COMPILER = shipped("examples", "minigraph", "compiler")
PREPARED = shipped("examples", "minigraph", "prepared")
MODEL = COMPILER / "workloads" / "model.mg"
PREFIX = r"\[(INFO |WARN )\] PYPTO\(\d+\):\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} \[\w+\.cpp:\d+\]\[[A-Z_]+\]:"


def run(*command, cwd=None, **variables):
    return subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, check=False)


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Stages:
    """One build folder, taken from patch to patch."""

    def __init__(self, root):
        self.root, self.source, self.build = root, shutil.copytree(COMPILER, root / "source"), root / "build"
        succeed("git", "init", self.source)
        # Unoptimised and in a few large pieces, which is quickest. The demo's test builds it as a user does.
        succeed("cmake", "-S", self.source, "-B", self.build, "-DCMAKE_BUILD_TYPE=", "-DCMAKE_UNITY_BUILD=ON")

    def stage(self, name, *patch):
        """Its installed program, and what its unit tests said."""
        if patch:
            succeed("git", "apply", *patch, cwd=self.source)
        succeed("cmake", "--build", self.build, "--parallel", "2", "--target", "all", "minigraph_tests")
        succeed("cmake", "--install", self.build, "--prefix", self.root / name)
        return SimpleNamespace(program=self.root / name / "bin/minigraph", tests=run("ctest", "-V", cwd=self.build))


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    stages = Stages(tmp_path_factory.mktemp("minigraph"))
    built = stages.stage("base")
    shutil.rmtree(stages.build)  # an installed program must not lean on its build folder
    return built


@pytest.fixture(scope="module")
def patched(tmp_path_factory):
    """For `real` tests only: the demo's test puts the same patches through the unit tests and the output's check."""
    stages = Stages(tmp_path_factory.mktemp("patched"))
    wrong = stages.stage("wrong", PREPARED / "1-wrong.patch")
    succeed("git", "apply", "--reverse", PREPARED / "1-wrong.patch", cwd=stages.source)
    first = stages.stage("first", PREPARED / "2-first.patch")
    return {"wrong": wrong, "first": first, "second": stages.stage("second", PREPARED / "4-second.patch")}


def compile_model(build, folder, size, **variables):
    """The compiled program and the log."""
    logging = {"ASCEND_GLOBAL_LOG_LEVEL": "1", "ASCEND_PROCESS_LOG_PATH": str(folder)}
    succeed(build.program, MODEL, "--size", str(size), "-o", folder / "program.txt", **logging, **variables)
    (log,) = (folder / "debug/plog").iterdir()
    assert re.fullmatch(r"pypto-log-\d+_\d{17}\.log", log.name)
    return (folder / "program.txt").read_text(), log.read_text()


def test_unit_tests_pass(base):
    assert base.tests.returncode == 0
    assert "[  PASSED  ] 21 tests." in base.tests.stdout


@pytest.mark.real
@pytest.mark.parametrize("stage", ["first", "second"])
def test_good_patches_pass_the_unit_tests(patched, stage):
    assert patched[stage].tests.returncode == 0
    assert "[  PASSED  ] 21 tests." in patched[stage].tests.stdout


@pytest.mark.real
def test_wrong_patch_fails_the_tests_of_its_pass(patched):
    assert patched["wrong"].tests.returncode != 0
    assert set(re.findall(r"\[  FAILED  \] (\w+\.\w+)", patched["wrong"].tests.stdout)) == {
        "ScheduleMemoryTest.SquaringATensorFreesIt",
        "ScheduleMemoryTest.AReaderCountsOnceHoweverManyOperandsItHas",
    }


@pytest.mark.real
@pytest.mark.parametrize("size", [1, 5, 12])
def test_good_patches_keep_the_program(base, patched, tmp_path, size):
    program = compile_model(base, tmp_path / "base", size)[0]
    assert program.count("store") == 4 * size
    assert [compile_model(patched[s], tmp_path / s, size)[0] for s in ("first", "second")] == [program] * 2


def test_log_has_pyptos_lines(base, tmp_path):
    _, log = compile_model(base, tmp_path, 2)
    assert all(re.match(PREFIX, line) for line in log.splitlines())
    assert re.findall(r"Function operation size is: (\d+) after expansion\.", log) == ["52", "26"]
    started = re.findall(r"Apply pass <(\w+)> on function: (\w+)\.", log)
    assert started == re.findall(r"The Runtime of pass (\w+) for program  function (\w+) is \d+ us\.", log)
    assert (len(started), started[-1]) == (14, ("CodegenPreproc", "gate"))
    assert log.count("push function: ") == log.count("idx:0 finish compile. \n") == 2
    assert " Step " not in log


@pytest.mark.real
def test_last_patch_adds_step_timers(patched, tmp_path):
    _, log = compile_model(patched["second"], tmp_path, 2)
    assert re.findall(r"\[MemorySchedule\] Step (\w+) cost \d+ us", log) == ["IssueAll", "Reorder"] * 2


def test_disabled_pass_is_skipped_and_still_timed(base, tmp_path):
    program, log = compile_model(base, tmp_path / "off", 2, MINIGRAPH_DISABLE_PASS="MemorySchedule")
    assert log.count("Pass [MemorySchedule] is skipped.") == log.count("The Runtime of pass MemorySchedule") == 2
    assert program != compile_model(base, tmp_path / "on", 2)[0]


def test_bad_input_names_file_and_line(base, tmp_path):
    (tmp_path / "bad.mg").write_text("function f\ny = exp x\n")
    result = run(base.program, "bad.mg", "-o", "program.txt", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (1, "minigraph: bad.mg: line 2: 'x' is not defined\n")


def test_harness_filters_skips_and_disables_like_gtest(tmp_path):
    (tmp_path / "sample.cpp").write_text("""
        #include "harness.h"
        TEST(A, Passes) { EXPECT_EQ(1, 1); }
        TEST(A, Skips) { SKIP_TEST("no device"); EXPECT_EQ(1, 2); }
        TEST(A, DISABLED_Fails) { EXPECT_EQ(1, 2); }
        TEST(B, Fails) { EXPECT_EQ(1, 2); }
    """)
    harness, program = COMPILER / "tests/harness", tmp_path / "sample"
    succeed("g++", "-std=c++17", "-I", harness, harness / "harness.cpp", tmp_path / "sample.cpp", "-o", program)

    only_a = succeed(program, GTEST_FILTER="-B.*")
    assert "[  PASSED  ] 1 test.\n[  SKIPPED ] 1 test, listed below:\n[  SKIPPED ] A.Skips\n" in only_a
    assert "YOU HAVE 1 DISABLED TEST\n" in only_a
    assert "[  PASSED  ] 0 tests." in succeed(program, "--gtest_filter=C.*", GTEST_FILTER="B.*")
    both = run(program, "--gtest_filter=A.P*:B.*")
    assert both.returncode == 1
    assert both.stdout.endswith("[  FAILED  ] 1 test, listed below:\n[  FAILED  ] B.Fails\n\n 1 FAILED TEST\n")
