"""The text of pytest, lit, cargo, TAP and Automake, from the real programs where they are installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from passgate.analysis.unittests.files import find_test_files
from passgate.analysis.unittests.pattern import checked_pattern
from passgate.analysis.unittests.results import read_results
from passgate.errors import InputError

LIT = shutil.which("lit") or next(map(str, Path("/usr/lib").glob("llvm-*/build/utils/lit/lit.py")), None)
PYTEST = f"{sys.executable} -m pytest -p no:cacheprovider"


def needs(program):
    return pytest.mark.skipif(not program or not shutil.which(program), reason=f"{program or 'lit'} is not installed")


@pytest.fixture
def printed(tmp_path):
    def run(command, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, shell=True, cwd=tmp_path, env=env, check=False, **options).stdout

    return run


@pytest.fixture
def read(tmp_path):
    def of(text, *others, **options):
        (tmp_path / "log").write_text(text)
        return read_results([tmp_path / "log", *others], **options)

    return of


def holds_up(read, text, last):
    """The same behind prefixes and with CRLF; and no part that ends before `last` passes."""
    whole, lines = read(text), text.splitlines(keepends=True)
    assert not whole.problems
    assert read("".join(f"2026-03-03T10:05:11.123Z 3: {line}" for line in lines)) == whole
    assert read("\ufeff" + text.replace("\n", "\r\n")) == whole
    for end in range(next(number for number, line in enumerate(lines) if last in line) + 1):
        part = read("".join(lines[:end]))
        assert part.problems or not part.ran, lines[:end]
    return whole


PYTHON_TESTS = """
import pytest
def test_ok(): print("ok 1 - printed")
def test_bad():
    print("a.py::test_printed PASSED\\n1..1\\nok 1 - printed")
    assert 1 == 2, "a - b"
@pytest.mark.parametrize("x", ["a b", "c - d"])
def test_p(x): assert x == "a b"
@pytest.mark.xfail
def test_expected(): assert 0
@pytest.fixture
def broken():
    yield
    raise RuntimeError
def test_tear_down(broken): pass
"""


@pytest.mark.parametrize("options", ["-v --color=yes", "-q -rpfExX", "-v -s -rA"])
def test_pytest(printed, read, options):
    found = holds_up(read, printed(f"{PYTEST} {options}", {"test_a.py": PYTHON_TESTS}), "1 xfailed")
    assert found.passed == ("test_a.py::test_ok", "test_a.py::test_p[a b]")
    assert found.failed == ("test_a.py::test_bad", "test_a.py::test_p[c - d]", "test_a.py::test_tear_down")
    assert found.skipped == ("test_a.py::test_expected",)


def test_pytest_must_name_its_tests_unless_its_xml_does(printed, read, tmp_path):
    text = printed(f"{PYTEST} -q --junitxml=r.xml", {"test_a.py": PYTHON_TESTS})
    assert "does not name 3 tests" in read(text).problems[0]
    found = read(text, tmp_path / "r.xml")
    assert (found.ran, found.problems) == (5, ())


@needs(LIT)
def test_lit(printed, read):
    config = "import lit.formats\nconfig.name='s'\nconfig.test_format=lit.formats.ShTest()\nconfig.suffixes=['.t']"
    files = {"lit.cfg": config, "ok.t": "RUN: true", "b ad.t": "RUN: echo 1..1\nRUN: false"}
    files |= {"xf.t": "XFAIL: *\nRUN: false", "xp.t": "XFAIL: *\nRUN: true"}
    lit = f"{LIT if LIT.endswith('lit') else f'{sys.executable} {LIT}'} -j1 ."
    found = holds_up(read, printed(f"{lit} -v", files), "  Unexpectedly Passed")
    assert (found.passed, found.failed, found.skipped) == (("s :: ok.t",), ("s :: b ad.t", "s :: xp.t"), ("s :: xf.t",))
    brief = read(printed(f"{lit} -sv --show-pass --show-xfail --filter-out xp.t"))
    assert (brief.passed, brief.failed, brief.skipped, brief.problems) == (
        found.passed,
        found.failed[:1],
        found.skipped,
        (),
    )
    assert "--show-pass" in read(printed(f"{lit} -s")).problems[0]
    assert "--max-failures" in read(printed(f"{lit} --max-failures 1")).problems[0]


RUST_TESTS = """
/// ```
/// assert!(true);
/// ```
pub fn f() {}
#[test] fn fine() { println!("hello"); }
#[test] fn bad() { panic!() }
#[test] #[ignore = "slow"] fn slow() {}
#[test] #[should_panic] fn panics() { panic!() }
"""


@pytest.mark.real
@needs("cargo")
def test_cargo(printed, read):
    manifest = '[package]\nname = "r"\nversion = "0.1.0"\nedition = "2021"'
    files = {"Cargo.toml": manifest, "src/lib.rs": RUST_TESTS, "tests/it.rs": "#[test] fn fine() {}"}
    text = printed("cargo test --offline --no-fail-fast --color always", files)
    found = holds_up(read, text, "test result")
    assert found.passed == ("it/tests/it.rs::fine", "r/src/lib.rs::fine", "r/src/lib.rs::panics", "src/lib.rs - f")
    assert (found.failed, found.skipped) == (("r/src/lib.rs::bad",), ("r/src/lib.rs::slow",))
    assert read(printed("cargo test --offline --no-fail-fast -- --nocapture --test-threads=1")) == found
    assert "--no-fail-fast" in read(printed("cargo test --offline --lib")).problems[0]
    assert "--quiet" in read(printed("cargo test --offline --no-fail-fast -q --lib")).problems[0]


def test_a_rust_example_keeps_its_name_when_its_line_moves(read):
    def text(good, bad):
        return (
            f"running 2 tests\ntest a.rs - f (line {bad}) ... FAILED\ntest a.rs - f (line {good}) ... ok\n\n"
            f"failures:\n    a.rs - f (line {bad})\n\ntest result: FAILED. 1 passed; 1 failed; 0 ignored\n"
        )

    found = holds_up(read, text(3, 9), "test result")
    assert (found.passed, found.failed) == (("a.rs - f",), ("a.rs - f (2)",))
    assert read(text(9, 15)) == found


PERL_TESTS = """use Test::More; ok(1, 'same'); ok(0, 'same'); ok(1); SKIP: { skip 'no', 1 }
TODO: { local $TODO = 'later'; ok(0, 'to do') } subtest outer => sub { ok(1, 'inner'); done_testing }; done_testing;"""


@needs("prove")
def test_tap(printed, read):
    found = holds_up(read, printed("perl t/a.t", {"t/a.t": PERL_TESTS}).replace("    1..1\n", ""), "1..6")
    assert found.passed == ("#3", "outer", "outer > inner", "same")
    assert (found.failed, found.skipped) == (("same (2)",), ("#4", "to do"))
    files = {"t/b.t": "use Test::More tests => 1; ok(1, 'one');", "t/c.t": "use Test::More tests => 1; ok(1); exit 3"}
    found = read(printed("prove -v", files))
    assert (found.ran, found.failed, found.problems) == (8, ("t/a.t: same (2)", "t/c.t"), ())
    dies = {"t/b.t": "use Test::More tests => 2; ok(1); die;"}
    assert "t/b.t planned 2 tests and ran 1" in read(printed("prove -v t/b.t", dies)).problems[0]


@pytest.mark.real
@needs("automake")
def test_automake(printed, read):
    files = {"configure.ac": "AC_INIT(a,1)\nAM_INIT_AUTOMAKE(foreign)\nAC_CONFIG_FILES(Makefile)\nAC_OUTPUT"}
    files |= {"Makefile.am": "TESTS = a b c\nLOG_COMPILER = sh\n", "a": "true", "b": "false", "c": "exit 77"}
    found = holds_up(read, printed("(autoreconf -i && ./configure) >/dev/null; make check", files), "# TOTAL")
    assert (found.passed, found.failed, found.skipped) == (("a",), ("b",), ("c",))


@pytest.mark.parametrize("text", ["", "ok\nok\n", "ok 1 thing\n", "running 3 tests\n", "ERROR: x\n", "a.c ...\nok\n"])
def test_text_that_only_looks_like_a_runner_is_not_counted(read, text):
    found = read(text)
    assert (found.ran, found.problems, found.known_runner) == (0, (), False)


def test_several_runners_in_one_command(read):
    found = read("PASS: a\n# TOTAL: 1\n1..1\nok 1 b\nok 1 c\n1..1\nok 1 d\n")
    assert found.passed == ("a", "b", "c", "d")
    assert "ends before its summary" in found.problems[0]


def test_a_users_pattern(read):
    line = r"^(?P<name>\w+) \| (?:(?P<passed>good)|(?P<skipped>later)|\w+)"
    text, total = "a | good\nb | later\nc | crashed\n", checked_pattern(line + r"|^(?P<total>\d+) cases")
    found = read(text + "3 cases\n", pattern=total, succeeded=False)
    assert (found.passed, found.skipped, found.failed, found.problems) == (("a",), ("b",), ("c",), ())
    assert "ends before" in read(text, pattern=total).problems[0]
    assert "a total of 5" in read(text + "5 cases\n", pattern=total).problems[0]
    assert "may have stopped" in read(text, pattern=checked_pattern(line), succeeded=False).problems[0]
    assert "no test's line matches" in read("", pattern=total).problems[0]
    with pytest.raises(InputError, match="lacks a named group"):
        checked_pattern("(?P<name>.+)")


def test_the_files_of_a_pass(printed, tmp_path):
    files = {
        "tests/test_dead_code.py": "pass",
        "tests/test_all.py": "from passes import DeadCodePass",
        "tests/test_other.py": "undead_code = 1",
        "tests/a.mlir": "// RUN: opt -p cse,dead-code %s",
        "tests/b.mlir": "// RUN: opt -p cse %s\n// dead-code",
    }
    printed("true", files)
    found = [find_test_files(tmp_path, runner, "dead-code", ["tests/"], list(files)) for runner in ("pytest", "lit")]
    assert found == [["tests/test_all.py", "tests/test_dead_code.py"], ["tests/a.mlir"]]
