"""Tests that were selected and never started, and whether the way on in each message works."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from passgate.analysis.unittests.results import read_results
from tests.support.project import Project

SOURCE = """#include <gtest/gtest.h>
#include <cstdlib>
struct Device : testing::Environment { void SetUp() override { if (getenv("NO_DEVICE")) GTEST_SKIP() << "none"; } };
struct Late : testing::Test { static void SetUpTestSuite() { ASSERT_FALSE(getenv("BAD_SUITE")); } };
TEST(Fold, First) {}
TEST(Fold, Bad) { if (getenv("CRASH")) abort(); ASSERT_FALSE(getenv("FAIL")); }
TEST(Fold, Next) { if (getenv("SKIP")) GTEST_SKIP(); }
TEST_F(Late, Last) { if (getenv("SKIP")) GTEST_SKIP() << "later"; }
int main(int c, char** v) {
  testing::InitGoogleTest(&c, v); testing::AddGlobalTestEnvironment(new Device); return RUN_ALL_TESTS();
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("gtest") / "tests"
    command = ["g++", "-x", "c++", "-", "-lgtest", "-pthread", "-o", path]
    if not shutil.which("g++") or subprocess.run(command, input=SOURCE, text=True, capture_output=True).returncode:
        pytest.skip("needs g++ and GoogleTest")
    return path


@pytest.fixture
def run(tmp_path):
    def results(*command, env=(), selection="*", read=("log",)):
        with (tmp_path / "log").open("w") as log:
            variables = dict.fromkeys(env, "1") | {"GTEST_FILTER": selection, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
            subprocess.run(command, cwd=tmp_path, env=variables, stdout=log, stderr=log)
        return read_results([tmp_path / name for name in read], selection)

    return results


def proposed(problem):
    return shlex.split(re.search(r"`(passgate run .*)`", problem)[1])[-1].removeprefix("tests.filter=")


FORMS = pytest.mark.parametrize("read", [["log"], ["r.xml"], ["log", "r.xml"]], ids="+".join)


@FORMS
def test_a_skip_in_the_global_set_up(run, program, read):
    results = run(program, "--gtest_output=xml:r.xml", env=["NO_DEVICE"], read=read)
    assert results.ran == 0
    assert results.problems
    assert all("never started" in problem and "a set-up skipped them" in problem for problem in results.problems)


@pytest.mark.parametrize(
    ("read", "env", "said"),
    [
        *((read, ["FAIL", "GTEST_FAIL_FAST"], "2 test(s) never") for read in (["log"], ["r.xml"], ["log", "r.xml"])),
        *((read, ["BAD_SUITE"], "set-up failed") for read in (["log"], ["log", "r.xml"])),
    ],
)
def test_skips_that_a_failure_caused(run, program, read, env, said):
    (problem,) = run(program, "--gtest_output=xml:r.xml", env=env, read=read).problems
    assert said in problem
    again = run(program, "--gtest_output=xml:r.xml", env=env, read=read, selection=proposed(problem))
    assert (len(again.passed), again.problems) == (3, ())


@FORMS
def test_a_tests_own_skip_after_a_failure_is_no_problem(run, program, read):
    results = run(program, "--gtest_output=xml:r.xml", env=["FAIL", "SKIP"], read=read)
    assert (results.failed, results.skipped, results.problems) == (("Fold.Bad",), ("Fold.Next", "Late.Last"), ())


def test_a_crash(run, program):
    (problem,) = run(program, env=["CRASH"], selection="Fold.*:Late.*-Fold.First").problems
    again = run(program, env=["CRASH"], selection=proposed(problem))
    assert (again.passed, again.problems) == (("Fold.Next", "Late.Last"), ())


@pytest.mark.parametrize("date", ["1970-01-01T08:00:00.000", "1969-12-31T16:00:00"])
def test_the_epoch_in_any_time_zone(tmp_path, date):
    case = f'<testcase name="A" status="run" result="completed" timestamp="{date}" classname="S"/>'
    (tmp_path / "r.xml").write_text(f'<testsuites name="AllTests"><testsuite name="S">{case}</testsuite></testsuites>')
    results = read_results([tmp_path])
    assert (results.ran, len(results.problems)) == (0, 1)


@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CTest")
@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--stop-on-failure"], "3 of CTest's 5 tests never started"),
        ([], "could not start absent"),
        (["-E", "absent"], None),
        (["-E", "absent", "-V", "-j2", "--repeat", "until-pass:2"], None),
    ],
)
def test_ctest(run, tmp_path, options, said):
    tests = {"a": "/bin/true", "b": "/bin/false", "c": "/bin/true", "absent": "/no/such", "off": "/bin/true"}
    lines = [f"add_test({name} {path})" for name, path in tests.items()]
    (tmp_path / "CTestTestfile.cmake").write_text(
        "\n".join([*lines, "set_tests_properties(off PROPERTIES DISABLED 1)"])
    )
    problems = run(shutil.which("ctest"), *options).problems
    assert [said in problem for problem in problems] == [True] if said else not problems


def test_pytest_that_stops_at_a_failure(run, tmp_path):
    (tmp_path / "test_a.py").write_text("def test_a(): pass\ndef test_b(): assert 0\ndef test_c(): pass\n")
    command = sys.executable, "-m", "pytest", "-qx", "--junit-xml=r.xml"
    (problem,) = run(*command, read=["log", "r.xml"]).problems
    assert "--maxfail=0" in problem
    again = run(*command, "--maxfail=0", read=["log", "r.xml"])
    assert (again.ran, again.problems) == (3, ())


def test_a_file_that_pytest_cannot_load(tmp_path):
    case = '<testcase classname="" name="test_a"><error message="collection failure"/></testcase>'
    (tmp_path / "r.xml").write_text(f"<testsuite>{case}</testsuite>")
    assert "test_a never started" in read_results([tmp_path]).problems[0]


# Like PyPTO's: a process for each part of the filter, or for each test, until one fails.
HALTING = """import fnmatch, os, sys
tests, failing = [f"{suite}.T{n}" for suite in ("FoldTest", "TestFoldPass") for n in range(10)], sys.argv[1:]
parts = tests if os.environ["GTEST_FILTER"] == "*" else os.environ["GTEST_FILTER"].split(":")
for done, part in enumerate(parts, 1):
    wanted, _, unwanted = part.partition("-")
    chosen = [test for test in fnmatch.filter(tests, wanted) if not fnmatch.fnmatch(test, unwanted)]
    for test in chosen:
        print(f"[ RUN      ] {test}\\n[{'  FAILED  ' if test in failing else '       OK '}] {test} (0 ms)")
    if bad := int(not chosen or not set(chosen).isdisjoint(failing)):
        break
print("| Total | Success | Failed | Terminate | Remaining |\\n+=======+=========+========+===========+===========+")
print(f"| {len(parts)}    | {done - bad}       | {bad}      | 0         | {len(parts) - done}        |")
sys.exit(bad)
"""


@pytest.mark.parametrize(
    ("selection", "failing", "passes"),
    [
        ("*", ["FoldTest.T1"], 19),
        ("FoldTest.*:TestFoldPass.*", ["FoldTest.T1"], 19),
        ("FoldTest.*:TestFoldPass.*", ["FoldTest.T1", "FoldTest.T5", "TestFoldPass.T2"], 17),
        ("FoldTest.T0:FoldTest.T1:FoldTest.T2", ["FoldTest.T1"], 2),
        ("*.T1:*.T2", ["FoldTest.T1", "TestFoldPass.T1"], 2),
    ],
)
def test_a_runner_that_halts(run, selection, failing, passes):
    command = sys.executable, "-S", "-c", HALTING, *failing
    (problem,) = run(*command, selection=selection).problems
    assert "the runner halts at the first failure" in problem
    again = run(*command, selection=proposed(problem))
    assert (len(again.passed), again.problems) == (passes, ())


def test_the_gate_shuts_on_the_baseline_and_its_way_on_opens_it(tmp_path, monkeypatch):
    project = Project(tmp_path / "repo")
    monkeypatch.chdir(project.root)
    project.write("runner.py", HALTING)
    project.write(
        "passgate.yaml",
        "pass: Fold\nworkload: {command: 'true'}\nbuild: {command: 'true', install: 'true'}\n"
        f"tests: {{filter: '*', files: [runner.py], command: [{sys.executable}, runner.py, FoldTest.T1]}}\n",
    )
    project.write(
        "flow.yaml",
        "name: t\nuses: [workload, optimising]\nsteps:\n  - id: tests\n    task: unit_tests\n"
        "    expect: [{that: not facts.problems, message: \"{{ facts.problems | join(' ') }}\"}]\n",
    )
    project.commit()
    project("start", "flow.yaml", code=3)
    (problem,) = project.receipts("tests")[-1]["facts"]["problems"]
    assert "18 of 20" in problem
    project("run", "--set", f"tests.filter={proposed(problem)}", code=0)
    assert project.receipts("tests")[-1]["facts"]["passed"] == 19
