import shutil
import subprocess
import sys

import pytest

from passgate.analysis.unittests.results import Results, read_results
from passgate.errors import InputError

TEXT = """\
[==========] Running 5 tests from 3 test suites.
[ RUN      ] Fold.Adds
no newline[       OK ] Fold.Adds (0 ms)
[ RUN      ] Fold.Later
[  SKIPPED ] Fold.Later (0 ms)
[ DISABLED ] Fold.DISABLED_Off
[ RUN      ] Typed/1.Zero
[  FAILED  ] Typed/1.Zero, where TypeParam = float (0 ms)
[ RUN      ] Small/Sized.Fits/0
[       OK ] Small/Sized.Fits/0 (0 ms)
[ RUN      ] Small/Sized.Fits/1
[  FAILED  ] Small/Sized.Fits/1, where GetParam() = 16 (0 ms)
[==========] 5 tests from 3 test suites ran. (0 ms total)
[  PASSED  ] 2 tests.
[  SKIPPED ] 1 test, listed below:
[  SKIPPED ] Fold.Later
[  FAILED  ] 2 tests, listed below:
[  FAILED  ] Typed/1.Zero, where TypeParam = float
[  FAILED  ] Small/Sized.Fits/1, where GetParam() = 16
"""
XML = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="AllTests"><testsuite name="Fold">
<testcase name="Adds" status="run" result="completed" classname="Fold"/>
<testcase name="Later" status="run" result="skipped" classname="Fold"/>
<testcase name="DISABLED_Off" status="notrun" result="suppressed" classname="Fold"/>
<testcase name="Zero" status="run" classname="Typed/1"><failure/></testcase>
<testcase name="Fits/0" status="run" classname="Small/Sized"/>
<testcase name="Fits/1" status="run" classname="Small/Sized"><failure/></testcase>
</testsuite></testsuites>"""
EXPECTED = Results(
    ("Fold.Adds", "Small/Sized.Fits/0"), ("Small/Sized.Fits/1", "Typed/1.Zero"), ("Fold.DISABLED_Off", "Fold.Later")
)


@pytest.fixture
def read(tmp_path):
    def run(*texts):
        paths = [tmp_path / f"report{index}" for index in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text.encode())
        return read_results(paths)

    return run


def ctest(name, status, output="", inner=""):
    case = f'<testcase name="{name}" classname="{name}" status="{status}">'
    return f"<testsuite>{case}{inner}<system-out>{output}</system-out></testcase></testsuite>"


def test_text_and_xml_agree_and_count_once(read):
    assert read(TEXT) == read(XML) == read("\ufeff" + XML) == read(TEXT, XML) == EXPECTED
    assert EXPECTED.ran == 4


def test_prefixes_colours_and_crlf(read):
    lines = (f"[ 98%] 3: \x1b[0;32m{line}".replace(" ] ", " ] \x1b[m") for line in TEXT.splitlines())
    assert read("\ufeff" + "\r\n".join(lines)) == EXPECTED


def test_interleaved_processes_of_which_one_crashes(read):
    results = read(
        "[==========] Running 3 tests from 1 test suite.\n[==========] Running 1 test from 1 test suite.\n"
        "[ RUN      ] A.Dies\n[ RUN      ] B.Fine\nSegmentation fault\n[       OK ] B.Fine\n[  PASSED  ] 1 test.\n"
    )
    assert (results.passed, results.failed) == (("B.Fine",), ("A.Dies",))
    assert "2 of 4 tests never started" in results.problems[0]


def test_the_worst_outcome_wins(read):
    crash = "[ RUN      ] Fold.Adds\n"
    assert "Fold.Adds" in read(TEXT + crash).failed
    assert "Fold.Adds" in read(crash, XML).failed


def test_a_failed_suite_set_up_is_a_failure(read):
    text = "[  FAILED  ] Bad: SetUpTestSuite or TearDownTestSuite\n"
    xml = '<testsuite name="Bad"><testcase name="" classname=""><failure/></testcase></testsuite>'
    assert read(text).failed == read(xml).failed == ("Bad.SetUpOrTearDown",)


def test_what_ran_nothing_counts_nothing(read):
    nothing = "[==========] Running 0 tests from 0 test suites.\n[  PASSED  ] 0 tests.\n"
    listing = '<testsuites><testsuite name="A"><testcase name="B" file="t.cpp" line="3"/></testsuite></testsuites>'
    older_listing = (
        '<testsuites tests="1" name="AllTests"><testsuite name="A"><testcase name="B"/></testsuite></testsuites>'
    )
    assert read(nothing, listing, older_listing, ctest("all", "run", nothing), "") == Results()


def test_passes_without_names_need_xml(read):
    assert "--gtest_brief" in read("[  PASSED  ] 2 tests.\n").problems[0]
    assert read("[  PASSED  ] 2 tests.\n", XML) == EXPECTED


def test_cut_xml_keeps_what_it_has_and_says_so(read):
    results = read(XML[: XML.index("Later")])
    assert results.passed == ("Fold.Adds",)
    assert "cut or damaged" in results.problems[0]


def test_ctest_names_give_way_to_gtests(read):
    reports = (
        ctest("Small/Sized.Fits/16", "fail", "[ RUN      ] Small/Sized.Fits/1\n", "<failure/>"),
        ctest("Fold.Off", "disabled"),
        ctest("Fold.Adds", "run"),
        ctest("Fold.Later", "notrun", inner='<skipped message="SKIP_RETURN_CODE=4"/>'),
        ctest("long", "run", "[ RUN      ] Fold.Adds\n...\nThe rest of the test output was removed"),
    )
    assert read(XML, *reports) == EXPECTED


def test_ctest_failures_outside_any_test(read):
    assert read(ctest("leak", "fail", "[ RUN      ] A.B\n[       OK ] A.B\n")).failed == ("A.B",)
    absent = read(ctest("unit", "notrun", inner='<skipped message="Unable to find executable"/>'))
    assert (absent.ran, "could not start unit" in absent.problems[0]) == (0, True)


def test_a_folder_with_pytests_own_xml(tmp_path):
    (tmp_path / "test_a.py").write_text(
        "import pytest\ndef test_ok(): pass\ndef test_bad(): 1/0\ndef test_error(absent): pass\n"
        "def test_skip(): pytest.skip()\n"
    )
    command = [sys.executable, "-m", "pytest", "--junit-xml=out/deep/r.xml"]
    subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
    expected = Results(("test_a.test_ok",), ("test_a.test_bad", "test_a.test_error"), ("test_a.test_skip",))
    assert read_results([tmp_path / "out"]) == expected


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_results([tmp_path / "absent"])


@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CTest")
def test_a_failing_ctest_command_is_seen_beside_a_failing_gtest(read, tmp_path):
    (tmp_path / "unit").write_text("[ RUN      ] A.Old\n[  FAILED  ] A.Old\n[ RUN      ] A.Fine\n[       OK ] A.Fine\n")
    (tmp_path / "leak").write_text("[ RUN      ] B.Fine\n[       OK ] B.Fine\n")
    (tmp_path / "CTestTestfile.cmake").write_text(
        'add_test(unit sh -c "cat unit; exit 1")\nadd_test(leak sh -c "cat leak; exit 1")\n'
        'add_test(script false)\nadd_test(crash sh -c "kill -SEGV $$")\nadd_test(lint true)\n'
    )
    results = read(subprocess.run(["ctest", "--verbose"], cwd=tmp_path, capture_output=True, text=True).stdout)
    assert results == Results(("A.Fine", "B.Fine"), ("A.Old", "crash", "leak", "script"))
    assert results.passed_commands == ("lint",)
