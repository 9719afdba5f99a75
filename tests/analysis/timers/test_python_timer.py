"""The programs sleep inside the function and outside it. A sleep never takes less, so only lower bounds are held."""

import os
import sys
from pathlib import Path

import pytest

PASSES = '''
import os, sys, time
REGISTRY, seen = {}, 0

def register(function):
    REGISTRY[function.__name__] = function

@register
def fold(depth, then=None):
    """Folds."""
    global seen
    seen += 1
    if depth:
        return REGISTRY["fold"](depth - 1, then) + 1
    time.sleep(0.03)
    return then() if then else len(locals())

class Cse:
    def apply(self):
        return self.visit() + sum(self.walk())

    @staticmethod
    def visit():
        time.sleep(0.03)
        return 1

    def walk(self):
        for n in range(2):
            time.sleep(0.015)
            yield n

    async def later(self):
        return self.visit()

class Other:
    def apply(self):
        pass
'''
START = "import os, sys, time\nfrom mycc.passes import *\nfold = REGISTRY['fold']\n"


@pytest.fixture(params=os.environ.get("PASSGATE_TEST_PYTHONS", sys.executable).split(os.pathsep))
def python(request, timed, tmp_path):
    (tmp_path / "mycc").mkdir()
    (tmp_path / "mycc" / "__init__.py").touch()
    (tmp_path / "mycc" / "passes.py").write_text(PASSES)

    def run(function, script, *how, **options):
        (tmp_path / "main.py").write_text(START + script + "\ntime.sleep(0.05)\n")
        return timed(function, [request.param, *(how or ["main.py"])], cwd=tmp_path, **options)

    return run


@pytest.mark.parametrize("name", ["fold", "passes.fold", "mycc.passes:fold"])
def test_recursion_counts_once_and_takes_no_more_frames(python, name):
    run = python(name, "print(fold(900), fold.__doc__, sys.modules['mycc.passes'].seen)")
    assert (run.problem, run.caveats, run.calls, run.out) == ("", "", 1, "902 Folds. 901\n")
    assert run.ms >= 30 and run.outside_ms >= 50 and run.execution.cpu_us <= run.execution.us - 25_000


def test_a_class_is_all_of_its_methods(python):
    run = python("Cse", "print(Cse().apply())", "-m", "main")
    assert (run.problem, run.calls, run.out) == ("", 1, "2\n") and run.ms >= 60 and run.outside_ms >= 50


def test_a_generator_or_coroutine_is_timed_only_while_it_runs(python):
    run = python("Cse.walk", "for n in Cse().walk():\n    time.sleep(0.05)")
    assert not run.problem and run.ms >= 30 and run.outside_ms >= 150
    run = python("later", "try:\n    Cse().later().send(None)\nexcept StopIteration as end:\n    print(end.value)")
    assert (run.problem, run.out) == ("", "1\n") and run.ms >= 30


def test_exceptions_and_exits_end_the_call(python):
    run = python("fold", "try:\n    fold(3, lambda: 1 / 0)\nexcept ZeroDivisionError:\n    fold(0)")
    assert (run.problem, run.calls) == ("", 2) and run.ms >= 60 and run.outside_ms >= 50
    for leave in ("sys.exit", "lambda: os._exit(0)"):
        run = python("fold", f"fold(3, {leave})")
        assert (run.problem, run.calls) == ("", 1) and run.ms >= 30


def test_threads_that_overlap_count_once(python):
    threads = "import threading\nall = [threading.Thread(target=fold, args=[1]) for _ in range(6)]\n"
    run = python("fold", threads + "[each.start() for each in all], [each.join() for each in all]")
    assert not run.problem and run.ms >= 30 and run.outside_ms >= 50


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_function_of_the_script_itself_in_worker_processes(python, method):
    script = f"""
import multiprocessing
def own(n):
    time.sleep(0.03)
    return n
if __name__ == "__main__":
    with multiprocessing.get_context("{method}").Pool(1) as pool:
        print(own(1), pool.map(own, [2, 3]))"""
    run = python("own", script)
    assert (run.problem, run.calls, run.out) == ("", 3, "1 [2, 3]\n") and run.ms >= 90


def test_the_users_sitecustomize_and_modules_are_not_hidden(python, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("mine = 1")
    (tmp_path / "ast.py").write_text("mine = 2")
    script = "import ast, sitecustomize\nprint(sitecustomize.mine, ast.mine, fold(0), sys.path[1])"
    run = python("fold", script, env={"PYTHONPATH": str(tmp_path / "site")})
    assert (run.calls, run.out) == (1, f"1 2 2 {tmp_path / 'site'}\n")


def test_no_timer_is_left_in_cached_bytecode(python, tmp_path):
    assert [python("fold", "fold(0)", env={"PYTHONDONTWRITEBYTECODE": ""}).calls for _ in range(2)] == [1, 1]
    cached = list(map(Path.read_bytes, tmp_path.rglob("passes.*.pyc")))
    assert cached and not any(b"__passgate" in each for each in cached)


def test_names_that_say_too_little_or_nothing(python):
    assert "stands for mycc.passes.Cse.apply, mycc.passes.Other.apply" in python("apply", "Other().apply()").caveats
    assert "No function or class is named 'cse'. Near names: Cse." in python("cse", "").problem
    assert "mycc.passes.fold was never called" in python("fold", "").problem
    assert "No function or class is named 'dedent'" in python("dedent", "import textwrap; textwrap.dedent('')").problem
    assert "without -I, -E or -S" in python("fold", "fold(0)", "-E", "main.py").problem
