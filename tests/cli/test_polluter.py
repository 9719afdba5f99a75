"""`passgate polluter` on real pytest and unittest processes. Those of unittest are quick to start."""

import os
import subprocess
import sys
import venv
from importlib.util import find_spec

import pytest

from passgate.searches.pollution import pythons
from tests.support.project import Project

real = pytest.mark.real
BOTH = ["unittest", pytest.param("pytest", marks=real)]
PAIR = {"a": "seen.add('a')", "b": "pass", "c": "pass", "d": "seen.add('d')", "v": "assert not {'a', 'd'} <= seen"}
CRASH = "os.kill(os.getpid(), 11)"


class Tests(Project):
    __test__ = False

    def __init__(self, root, runner):
        super().__init__(root, git=False)
        self.runner = runner
        self.write("state.py", "seen = set()")

    def module(self, name, top="", **bodies):
        methods = "".join(f"    def test_{test}(self):\n        {body}\n" for test, body in bodies.items())
        head = f"import os, time, unittest\nfrom state import seen\n{top}\n"
        self.write(f"{name}.py", f"{head}class T(unittest.TestCase):\n{methods or '    pass'}\n")

    def id(self, test, module="test_x"):
        return f"{module}.T.test_{test}" if self.runner == "unittest" else f"{module}.py::T::test_{test}"

    def hunt(self, test, *args, code=0):
        flags = ["--unittest"] * (self.runner == "unittest")
        python = [] if "--python" in args else ["--python", sys.executable]
        return self("polluter", test, "--json", *flags, *python, *args, code=code).json

    def shows(self, result):
        ran = subprocess.run(result["command"], shell=True, cwd=self.root, capture_output=True, text=True)
        return ran.returncode != 0 and "AssertionError" in ran.stdout + ran.stderr


@pytest.fixture(autouse=True)
def _no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(params=BOTH)
def tests(request, tmp_path):
    return Tests(tmp_path, request.param)


@pytest.fixture
def with_pytest(tmp_path):
    return Tests(tmp_path, "pytest")


def test_pytest_names_its_polluter_and_leaves_nothing_behind(with_pytest, tmp_path):
    with_pytest.module("test_x", a="seen.add(1)", b="pass", v="assert not seen")
    result = with_pytest.hunt(with_pytest.id("v"))
    assert (result["verdict"], result["polluters"]) == ("pass", [with_pytest.id("a")])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["state.py", "test_x.py"]
    assert with_pytest.shows(result)


def test_two_polluters_that_are_needed_together(tests, tmp_path):
    tests.module("test_x", **PAIR)
    result = tests.hunt(tests.id("v"))
    assert (result["verdict"], result["polluters"]) == ("pass", [tests.id("a"), tests.id("d")])
    assert len(result["reasons"]) == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["state.py", "test_x.py"]
    assert tests.shows(result)


@real
def test_one_polluter_among_a_thousand(with_pytest):
    for file in range(20):
        bodies = {f"{n:02}": "seen.add(1)" if (file, n) == (13, 27) else "pass" for n in range(50)}
        with_pytest.module(f"test_{file:02}", **bodies)
    with_pytest.module("test_x", v="assert not seen")
    with_pytest.write("conftest.py", "with open('starts', 'a') as file: file.write('.')")
    result = with_pytest.hunt(with_pytest.id("v"))
    assert result["polluters"] == [with_pytest.id("27", "test_13")]
    assert result["runs"] == len(with_pytest.read("starts")) <= 25


@pytest.mark.parametrize(
    ("bodies", "words"),
    [
        ({"a": "pass", "v": "assert False"}, "fails alone"),
        ({"a": "pass", "v": "pass"}, "never failed"),
        ({"a": "pass", "v": "self.skipTest('no device')"}, "is skipped"),
        pytest.param({"a": "seen.add(1)", "b": "pass", "v": "assert seen"}, "passes only after", marks=real),
        ({"a": "open('left', 'w').close()", "v": "assert not os.path.exists('left')"}, "outside the process"),
    ],
)
def test_no_polluter(tests, bodies, words):
    tests.module("test_x", **bodies)
    result = tests.hunt(tests.id("v"), code=3)
    assert (result["verdict"], result["polluters"]) == ("inconclusive", [])
    assert words in result["reasons"][0]


def test_bad_input(tests):
    tests.module("test_x", victim="pass", other="pass")
    tests.module("test_y", "import missing_package", v="pass")
    assert f"Did you mean '{tests.id('victim')}'" in tests.hunt(tests.id("victm"), code=2)["error"]
    assert "names 2 tests" in tests.hunt(tests.id("").rpartition("T")[0] + "T", code=2)["error"]
    error = tests.hunt(tests.id("v", "test_y"), code=2)["error"]
    assert "cannot be imported: ModuleNotFoundError: No module named 'missing_package'" in error
    assert "--bogus" in tests.hunt(tests.id("victim"), "--", "--bogus", code=2)["error"]
    assert "is not found" in tests.hunt(tests.id("victim"), "--python", "no/python", code=2)["error"]


def test_an_import_pollutes_from_a_later_module_beside_a_broken_one(tests):
    tests.module("test_broken", "def (")
    tests.module("test_x", a="pass", v="assert not seen")
    tests.module("test_z", "seen.add(1)", a="seen.clear()")
    result = tests.hunt(tests.id("v"))
    assert result["polluters"] == ["test_z" if tests.runner == "unittest" else "test_z.py"]
    assert len(result["reasons"]) == 2
    assert "SyntaxError" in result["reasons"][1]
    assert tests.shows(result)


@real
def test_an_import_breaks_the_import_of_the_victim(tests):
    tests.module("test_a", "seen.add(1)")
    tests.module("test_x", "assert not seen", v="pass")
    assert [name[:6] for name in tests.hunt(tests.id("v"))["polluters"]] == ["test_a"]


def test_a_crash_is_a_failure_of_the_victim_and_leaves_out_any_other_test(tests):
    tests.module("test_x", a="os._exit(0)", b="seen.add(1)", c="pass", v=f"seen and {CRASH}")
    result = tests.hunt(tests.id("v"))
    assert (result["polluters"], result["failure"]) == ([tests.id("b")], "Python crashed with SIGSEGV")
    assert f"exited with code 0 in {tests.id('a')}" in result["reasons"][1]


@real
def test_hangs(tests):
    tests.module("test_x", a="time.sleep(99)", b="seen.add(1)", v="seen and time.sleep(99)")
    result = tests.hunt(tests.id("v"), "--timeout", "1s")
    assert (result["polluters"], result["failure"]) == ([tests.id("b")], "a hang of over 1 s")
    assert f"hung in {tests.id('a')}" in result["reasons"][1]


@real
def test_the_same_failure_is_the_same_line_whatever_values_it_shows(tests):
    victim = "assert 'x' not in seen or 'b' in seen\n        self.assertEqual(len(seen), 0)"
    tests.module("test_x", a="seen.add('x')", b="seen.add('b')", c="seen.add('c')", v=victim)
    assert tests.hunt(tests.id("v"))["polluters"] in ([tests.id("b")], [tests.id("c")])


@real
@pytest.mark.parametrize("victim", ["pass\n    @classmethod\n    def setUpClass(cls): 1 / (not seen)", "SUB"])
def test_a_failure_in_a_class_set_up_or_a_subtest(tests, victim):
    tests.module("test_a", a="seen.add(1); os.chdir('/')", b="pass")
    tests.module("test_x", v=victim.replace("SUB", "with self.subTest(1): assert not seen"))
    assert tests.hunt(tests.id("v"))["polluters"] == [tests.id("a", "test_a")]


@real
def test_several_paths_odd_ids_and_options_that_cut_a_run_short(with_pytest):
    with_pytest.write("pytest.ini", "[pytest]\naddopts = -x --sw --junitxml=report.xml")
    with_pytest.write(
        "one/test_a.py",
        """
        import pytest
        from state import seen
        def test_fails(): assert False
        @pytest.mark.parametrize("word", ["x", "a b::c/'$(d)' [é]", "y"])
        def test_p(word): len(word) > 1 and seen.add(1)
        """,
    )
    with_pytest.module("two/test_x", v="assert not seen")
    result = with_pytest.hunt("./two/test_x.py::T::test_v", "--", "-q", "one", "two", "-k", "two or one", "-k", "test")
    assert result["polluters"] == ["one/test_a.py::test_p[a b::c/'$(d)' [\\xe9]]"]
    assert not (with_pytest.root / "report.xml").exists()
    assert len(result["reasons"]) == 1
    assert with_pytest.shows(result)


@real
@pytest.mark.skipif(not find_spec("xdist"), reason="needs pytest-xdist")
def test_xdist_is_switched_off_and_any_test_may_have_come_first(with_pytest):
    with_pytest.write("pytest.ini", "[pytest]\naddopts = -p xdist.plugin -n 2")
    with_pytest.module("test_x", a="pass", v="assert not seen", z="seen.add(1)")
    result = with_pytest.hunt(with_pytest.id("v"))
    assert result["polluters"] == [with_pytest.id("z")]
    assert with_pytest.shows(result)


@real
def test_more_ids_than_a_command_line_holds(tests):
    long = "x" * 1000
    tests.module("test_x", **{f"{n:04}{long}": "pass" for n in range(2500)}, u="seen.add(1)", v="assert not seen")
    assert tests.hunt(tests.id("v"))["polluters"] == [tests.id("u")]


def test_a_class_that_another_module_imports_runs_again_there(tmp_path):
    tests = Tests(tmp_path, "unittest")
    tests.module("test_x", v="assert not seen")
    tests.module("test_y", "from test_x import T as Twin", a="seen.add(1)")
    assert tests.hunt(tests.id("v"))["polluters"] == [tests.id("a", "test_y")]


@real
def test_the_seed_of_a_shuffling_plugin_is_kept(with_pytest):
    with_pytest.write(
        "conftest.py",
        """
        import os
        def pytest_addoption(parser):
            parser.addoption("--randomly-seed", default=os.getpid())
            parser.addoption("--randomly-dont-reorganize", action="store_true")
        def pytest_collection_modifyitems(config, items):
            with open("seeds", "a") as file:
                print(config.option.randomly_seed, file=file)
            if not config.option.randomly_dont_reorganize:
                items.reverse()
        """,
    )
    with_pytest.module("test_x", a="seen.add(1)", b="pass", v="assert not seen")
    result = with_pytest.hunt(with_pytest.id("v"))
    assert result["polluters"] == [with_pytest.id("a")]
    assert with_pytest.shows(result)
    assert len(set(with_pytest.read("seeds").split())) == 1


def test_the_environment_on_path_runs_unittest_without_pytest_or_passgate(tmp_path, monkeypatch):
    venv.create(tmp_path / "env", symlinks=True)
    python = str(tmp_path / "env/bin/python")
    monkeypatch.setenv("PATH", f"{tmp_path}/env/bin:{os.environ['PATH']}")
    assert pythons(None) == [python, sys.executable]
    tests = Tests(tmp_path / "repo", "pytest")
    tests.module("legacy/test_x", a="seen.add(1)", v="assert not seen")
    result = tests("polluter", "T.test_v", "--unittest", "--json", "--", "discover", "-s", "legacy", code=0).json
    assert result["polluters"] == ["test_x.T.test_a"]
    assert python in result["command"]
    assert tests.shows(result)
    assert "pytest is not installed in" in tests.hunt("test_v", "--python", python, code=2)["error"]


def test_passgates_own_python_comes_before_the_systems(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(sys.executable)
    assert pythons(str(tmp_path / "bin")) == [sys.executable, str(tmp_path / "bin/python3")]
