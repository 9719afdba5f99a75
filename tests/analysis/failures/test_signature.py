import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import asdict
from pathlib import Path

import pytest

from passgate.analysis.failures.lines import PIECE
from passgate.analysis.failures.signature import Failure, compile_pattern, failure_of
from passgate.errors import InputError
from passgate.language import speaking


@pytest.fixture
def of(tmp_path):
    def of(text, code=1, signal=None, timed_out=False, **options):
        log = tmp_path / "log"
        log.write_bytes(text if isinstance(text, bytes) else text.encode())
        return failure_of(log, exit_code=code, signal=signal, timed_out=timed_out, **options)

    return of


@pytest.fixture
def run(tmp_path_factory, of):
    """Runs a shell command on one source file, in a new folder each time."""

    def run(command, name, source):
        root = tmp_path_factory.mktemp("checkout")
        (root / name).write_text(source)
        env = os.environ | {"PY": sys.executable, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, shell=True, cwd=root, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return of(done.stdout, done.returncode, roots=[root])

    return run


def raised(message):
    return f'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\n{message}\n'


SAME = [
    ("lost 266 of 2000 updates", "lost 1,031 of 2000 updates"),
    ("loss is nan at step 12", "loss is nan at step 9071"),
    ("got -0.25.", "got 1.5e-07."),
    ("max error 0.25", "max error 3.5"),
    ("bad rows [1, 5, 9]", "bad rows [2]"),
    ("bad value '0.53321'", "bad value '0.91177'"),
    ("<Foo object at 0x7f3a2c001d90>", "<Foo object at 0x55d0c0ffee00>"),
    ("at 2026-01-02T03:04:05.678Z after 12ms", "at 2026-11-30T23:00:00.001Z after 1m3.5s"),
    ("on Mon Jan  5 03:04:05 2026", "on Fri Dec 25 19:07:55 2026"),
    ("no '/tmp/tmpab_d9xyz/in.txt'", "no '/tmp/tmpqqqqwert/in.txt'"),
    ("no '/tmp/pytest-of-a/pytest-3/test_x0/in.txt'", "no '/tmp/pytest-of-a/pytest-14/test_x0/in.txt'"),
    ("job 123e4567-e89b-12d3-a456-426614174000", "job 00000000-aaaa-4bbb-8ccc-dddddddddddd"),
    ("pid 41 in Thread-3 on gw0", "pid 52001 in Thread-12 on gw1"),
    ("(InvalidArgument) bad (at phi/one_hot.cu:89)", "(InvalidArgument) bad (at phi/one_hot.cu:104)"),
    ("op=add, tensor=generated_tensor_12", "op=add, tensor=generated_tensor_7"),
    ("tried to allocate 512.00 MiB", "tried to allocate 1.50 GiB"),
]
OTHER = [
    ("CUDA error(9)", "CUDA error(700)"),
    ("[Errno 2] failed", "[Errno 13] failed"),
    ("returned exit status 1.", "returned exit status 2."),
    ("error code: 507015", "error code: 107002"),
    ("status 0x1f", "status 0x20"),
    ("in [op=sqrt_grad]", "in [op=log_grad]"),
    ("no kernel for float16", "no kernel for float32"),
    ("got '300.0 Bytes'", "got '1.0 Byte'"),
    ("no '/tmp/tmpab_d9xyz/in.txt'", "no '/tmp/tmpab_d9xyz/out.txt'"),
]


@pytest.mark.parametrize(("one", "two"), SAME)
def test_what_varies_between_runs_is_ignored(of, one, two):
    assert of(raised(f"ValueError: {one}")) == of(raised(f"ValueError: {two}"))


@pytest.mark.parametrize(("one", "two"), OTHER)
def test_what_names_a_bug_is_kept(of, one, two):
    assert of(raised(f"ValueError: {one}")) != of(raised(f"ValueError: {two}"))


FORMS = [
    ("F1225 14:03:{n}.106931  99{n} a.cc:{n}] Check failed: {bug} > 0 ({n} vs. 0)", 134),
    ("app: /src/a.c:{n}: main: Assertion `{bug} > 0' failed.", 134),
    ("terminate called after throwing an instance of 'std::runtime_error'\n  what():  {bug} {n}", 134),
    ("=={n}==ERROR: AddressSanitizer: {bug} on address 0x6020000000{n} at pc 0x{n}\n  #0 0x{n} in f a.c:{n}", 1),
    ("=={n}==ERROR: AddressSanitizer: SEGV on unknown address 0x{n}\n  #0 0x{n} in {bug}(int) a.c:{n}", 1),
    ("thread 'main' panicked at src/main.rs:{n}:5:\n{bug} is {n}\nnote: run with `RUST_BACKTRACE=1`", 101),
    ("thread 'main' panicked at '{bug} is {n}', src/main.rs:{n}:5", 101),
    ("panic: runtime error: {bug} [{n}] with length 3\n\ngoroutine {n} [running]:", 2),
    ("--- FAIL: Test{bug} (0.{n}s)\nFAIL\tpkg\t0.{n}s", 1),
    (
        'Fatal Python error: Aborted\n\nCurrent thread 0x{n} (most recent call first):\n  File "a", line {n} in {bug}',
        134,
    ),
    ("a.c:{n}:3: error: '{bug}' undeclared\nmake: *** [Makefile:{n}: all] Error 1", 2),
    ("2026-01-02 03:04:{n},123 ERROR root: {bug} lost {n}", 1),
    ("FAIL: {bug} is {n}", 1),
    ('[rank{n}]: Traceback (most recent call last):\n[rank{n}]:   File "a", line 1\n[rank{n}]: app.Stop: {bug}', 1),
    (raised("OSError: \n\n-----\nError Message Summary:\n-----\nExternalError: {bug} (at a.cu:{n})"), 1),
    (raised("AssertionError: \nNot equal in {bug}\n\nMismatched elements: {n} / 100"), 1),
    (raised("KeyError: '{bug}'") + raised("subprocess.CalledProcessError: Command 'x' returned exit status 1."), 1),
    (raised("KeyError: '{bug}'") + "Exception ignored in: <f>\n" + raised("OSError: closed"), 1),
    ("[ RUN      ] A.B\na.cc:{n}: Failure\nValue of: {bug}\n  Actual: false\n[  FAILED  ] A.B ({n} ms)", 1),
    ("FAILED t.py::test_{bug} - ValueError: step {n}\n=== 1 failed, {n} passed in 0.{n}s ===", 1),
]


@pytest.mark.parametrize(("form", "code"), FORMS)
def test_each_form_keeps_its_bug_and_drops_its_noise(of, form, code):
    first = of(form.format(bug="alpha", n=11), code)
    noisy = f"step 5\nerror: 0.25\nprobe x=3\n\x1b[31m{form.format(bug='alpha', n=42)}\x1b[0m\nprobe done\n"
    assert "alpha" in first.text
    assert first == of(b"\xff\x00\n" + noisy.replace("\n", "\r\n").encode(), code)
    assert first != of(form.format(bug="beta", n=11), code)
    assert Failure(**json.loads(json.dumps(asdict(first)))).id == first.id


def test_python_in_another_folder_with_probes(run):
    def script(body):
        return run('"$PY" "$PWD/a.py"', "a.py", f"import os, random, traceback\nn = random.random()\n{body}\n")

    probes = "print('probe', n)\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\n\n"
    missing = "open(os.path.abspath('data/x'))"
    assert script(missing) == script(probes + missing)
    assert script(missing).describe().endswith("FileNotFoundError: [Errno 2] No such file or directory: 'data/x'")
    assert script("assert n > 1, n") == script(probes + "assert n > 1, n") != script("assert n > 2, n")
    chained = "try: {}\nexcept Exception as e: raise RuntimeError('failed') from e"
    assert script(chained.format("1 / 0")) != script(chained.format("[][0]"))


@pytest.mark.parametrize(
    "style", ["-v", *(pytest.param(f"--tb={tb}", marks=pytest.mark.real) for tb in ("short", "native"))]
)
def test_pytest(run, style):
    def tests(*bodies):
        source = "import random\n" + "".join(f"def test_{body}\n" for body in bodies)
        return run(f'"$PY" -m pytest {style}', "test_a.py", source)

    a, b = "a():\n    assert random.random() > 1", "b(tmp_path):\n    assert str(tmp_path) == 'x'"
    first = tests(a, b)
    assert first.describe().startswith("exit code 1: test_a: ")
    assert first == tests("ok(): pass", b, a.replace("\n", "\n    print('ERROR: probe')\n"))
    assert first != tests(a.replace("> 1", "> 2"), b)


def test_unittest(run):
    def tests(*bodies):
        head = "import random, unittest\nclass T(unittest.TestCase):\n"
        return run('"$PY" -m unittest', "test_a.py", head + "".join(f" def test_{body}\n" for body in bodies))

    bad = "a(self):\n  self.assertEqual(random.random(), 2)"
    assert tests(bad) == tests("ok(self): print(1)", bad)
    assert tests(bad) not in (tests("b" + bad[1:]), tests(bad.replace("2)", "3)")))


NATIVE = [
    pytest.param("cc a.c", "a.c", "#include <assert.h>\nint main(int n, char **v) {{ assert(n == {}); }}", id="assert"),
    pytest.param(
        "cc -g -fsanitize=address a.c",
        "a.c",
        "#include <stdlib.h>\nint main() {{ char *p = malloc(6); if ({} == 5) free(p); return p[5] + p[6]; }}",
        id="asan",
    ),
    pytest.param(
        "c++ a.cc -lgtest -lgtest_main -pthread",
        "a.cc",
        "#include <gtest/gtest.h>\n#include <unistd.h>\nTEST(A, B) {{ EXPECT_EQ(getpid(), -{}); }}",
        id="gtest",
        marks=pytest.mark.real,
    ),
    pytest.param(
        "rustc a.rs -o a.out",
        "a.rs",
        'fn main() {{ panic!("stage{} in {{}}", std::process::id()); }}',
        id="rust",
        marks=pytest.mark.real,
    ),
]


@pytest.mark.parametrize(("build", "name", "source"), NATIVE)
def test_native_programs(run, build, name, source):
    if not shutil.which(build.split()[0]):
        pytest.skip("no compiler")
    one, moved, other = (
        run(f"{build} && ./a.out", name, text)
        for text in (source.format(5), "\n\n" + source.format(5), source.format(7))
    )
    assert one == moved != other


def test_a_script_without_an_error_line_is_known_by_its_exit_code(of):
    assert of("got 17\n", 3) == of("hello\n0 errors, 0 failed\n", 3) == Failure("exit", "3", "") != of("got 17\n", 4)
    assert of(raised("ValueError: caught"), 0) is None


def test_a_shell_reports_the_same_signal(of):
    direct = of("", None, "SIGSEGV")
    assert direct == of("Segmentation fault (core dumped)\n", 139) == of(raised("KeyError: caught"), -11)
    assert of("", 134) == Failure("signal", "SIGABRT", "")
    assert of("", 255).kind == of("", 128).kind == "exit"


def test_a_hang_is_the_same_wherever_the_output_stops(of):
    assert of("step 1", None, "SIGKILL", True) == of("ERROR: slow", None, "SIGTERM", True) == Failure("hang", "", "")


def test_a_pattern_names_the_bug_however_the_run_ends(of):
    seen = of("grad [nan]\n", 0, pattern="nan")
    assert seen == of("probe nan\ngrad [nan]\n", 1, pattern="nan") == of("nan", None, None, True, pattern="nan")
    assert seen.describe() == "the pattern: nan"
    assert of("fine\n", 0, pattern="nan") is None
    assert of(raised("ImportError: x"), pattern="nan").kind == "exit"
    assert of("op=a 1", 0, pattern=r"op=\w+ \d") == of("op=a 2", 0, pattern=r"op=\w+ \d")
    assert of("op=a", 0, pattern=r"op=\w+") != of("op=b", 0, pattern=r"op=\w+")


@pytest.mark.parametrize("pattern", ["(", "a{99999999999}", "nan|", ".*"])
def test_a_useless_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="The pattern"):
        compile_pattern(pattern)


def test_a_root_is_a_whole_folder(of):
    def missing(path, root):
        return of(raised(f"OSError: {path}"), roots=[Path(root)])

    assert missing("/a/repo/x", "/a/repo") == missing("/b/tree/x", "/b/tree")
    assert missing("/a/repository/x", "/a/repo").text == "OSError: /a/repository/x"


def test_many_failing_tests_count_in_any_order(of):
    failed = [f"FAILED t.py::test_{n}\n" for n in range(100)]
    assert of("".join(failed)) == of("".join(reversed(failed))) != of("".join(failed[:-1]))
    assert len(of("".join(failed)).text.splitlines()) == 21


def test_a_huge_line_takes_little_memory_and_hides_nothing(tmp_path):
    log = tmp_path / "log"
    log.write_text("x" * (PIECE * 100 - 3) + "needle\n" + raised("KeyError: 'k'"))
    tracemalloc.start()
    found = [failure_of(log, exit_code=1, signal=None, timed_out=False, pattern=p).text for p in ("needle", "")]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == ["needle", "KeyError: 'k'"]
    assert peak < 2_000_000


def test_a_signature_is_the_same_in_both_languages(tmp_path):
    log = tmp_path / "cut.log"
    log.write_text('Traceback (most recent call last):\n  File "a.py", line 1, in f\n')
    english = failure_of(log, exit_code=1, signal=None, timed_out=False)
    with speaking("zh"):
        chinese = failure_of(log, exit_code=1, signal=None, timed_out=False)
        assert chinese.describe() == "退出码 1：被截断的 Python 调用栈"
    assert (chinese, chinese.id) == (english, english.id)
