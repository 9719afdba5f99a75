"""The real AddressSanitizer and valgrind, on a program with planted faults."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from passgate.analysis.sanitizer.read import read_sanitizer

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
needs_valgrind = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
SIGNS = "verbosity=1:atexit=1"


def build(folder, *flags):
    source = Path(__file__).with_name("faults.cpp")
    subprocess.run(["g++", "-g", "-w", *flags, source, "-o", folder / "faults"], check=True)
    return str(folder / "faults")


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    return build(tmp_path_factory.mktemp("asan"), "-fsanitize=address", "-fsanitize-recover=address")


@pytest.fixture(scope="module")
def ordinary(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"))


@pytest.fixture
def run(tmp_path):
    def judge(*command, kernel=None, **variables):
        env = {"PATH": os.environ["PATH"], **variables}
        with (tmp_path / "log").open("w") as log:
            code = subprocess.run(command, env=env, cwd=tmp_path, stdout=log, stderr=log).returncode
        return read_sanitizer([tmp_path / "log"], kernel, command, env, code)

    return judge


def place(finding):
    """The address's offset in the legal range, and the range's size."""
    if finding.legal_range is None:
        return None
    start, end = (int(edge, 16) for edge in finding.legal_range)
    return int(finding.address, 16) - start, end - start


@pytest.mark.parametrize(
    ("fault", "kind", "where"),
    [
        ("overrun", "heap-buffer-overflow", (16, 16)),
        ("underrun", "heap-buffer-overflow", (-4, 16)),
        ("freed", "heap-use-after-free", (4, 16)),
        ("twice", "double-free", (0, 16)),
        ("stack", "stack-buffer-overflow", (16, 16)),
        ("global", "global-buffer-overflow", (16, 16)),
        ("null", "SEGV", None),
        ("leak", "leak", None),
    ],
)
def test_asan_findings(run, checked, fault, kind, where):
    result = run(checked, fault, ASAN_OPTIONS=SIGNS)
    (finding,) = result.findings
    assert (result.verdict, result.gaps, result.program_failure) == ("fail", [], None)
    assert (finding.kind, place(finding)) == (kind, where)
    assert finding.site.startswith(f"{fault}_kernel")


@pytest.mark.parametrize(
    ("argument", "options", "gaps"),
    [
        ("none", SIGNS, []),
        ("none", "atexit=1", []),
        ("none", "", ["no-tool"]),
        ("none", "verbosity=1", ["asan-unfinished"]),
        ("none", f"{SIGNS}:detect_leaks=0", ["leaks"]),
        ("none", f"detect_leaks=0:{SIGNS}:detect_leaks=1", []),
        ("overrun", f"{SIGNS}:poison_heap=0", ["check-off"]),
        ("vanish", SIGNS, ["asan-unfinished"]),
        ("abort", SIGNS, ["killed", "asan-unfinished"]),
        ("fail", SIGNS, ["program-exit"]),
    ],
)
def test_a_clean_asan_run_needs_signs(run, checked, argument, options, gaps):
    result = run(checked, argument, ASAN_OPTIONS=options)
    assert (result.verdict, result.gaps, result.findings) == ("inconclusive" if gaps else "pass", gaps, [])


def test_a_program_built_without_asan_does_not_pass(run, ordinary, checked):
    assert run(ordinary, "overrun", ASAN_OPTIONS=SIGNS).gaps == ["no-tool"]
    library = subprocess.check_output(["g++", "-print-file-name=libasan.so"], text=True).strip()
    preloaded = {"ASAN_OPTIONS": f"{SIGNS}:report_globals=2", "LD_PRELOAD": library}
    assert run(ordinary, "overrun", **preloaded).gaps == ["instrumented-program"]
    assert run(checked, **preloaded).verdict == "pass"


def test_one_function_among_asans_reports(run, checked):
    result = run(checked, "overrun", "freed", kernel="freed_kernel", ASAN_OPTIONS="halt_on_error=0")
    assert (result.lead.kind, result.elsewhere) == ("heap-use-after-free", 1)
    assert list(result.lead.related) == ["freed", "allocated"]
    assert run(checked, "overrun", "freed", kernel="freed_kernel").verdict == "inconclusive"


@needs_valgrind
def test_valgrind_findings(run, ordinary):
    faults = ["leak", "overrun", "underrun", "freed", "twice", "unset", "null"]
    result = run("valgrind", "--leak-check=full", "--time-stamp=yes", "-s", ordinary, *faults)
    assert [(f.kind, f.site.partition("_")[0], place(f), f.count) for f in result.findings] == [
        ("invalid write", "overrun", (16, 16), 1),
        ("invalid read", "underrun", (-4, 16), 1),
        ("invalid read", "freed", (4, 16), 1),
        ("invalid free", "twice", (0, 16), 1),
        ("uninitialised value", "unset", None, 1),
        ("invalid write", "null", None, 1),
        ("leak", "leak", None, 1),
    ]
    assert result.program_failure == "killed by signal 11 (SIGSEGV)"


@needs_valgrind
def test_valgrind_passes_a_clean_run_but_not_a_leak_that_it_does_not_count(run, ordinary, tmp_path):
    assert run("valgrind", ordinary).verdict == "pass"
    log = tmp_path / "log"
    log.write_text(log.read_text().partition("HEAP SUMMARY")[0])
    assert read_sanitizer([log]).gaps == ["unfinished"]
    result = run("valgrind", ordinary, "leak")
    assert (result.verdict, result.lead.kind, result.lead.size) == ("fail", "leak", 300)


@needs_valgrind
def test_valgrind_runs_that_check_nothing(run, ordinary):
    assert run("valgrind", "--tool=none", ordinary, "overrun").gaps == ["no-memcheck-banner"]
    assert run("valgrind", "--leak-check=no", "sh", "-c", f"{ordinary} overrun; true").gaps == ["children", "leaks"]
    assert "tool-error" in run("valgrind", "./absent").gaps


@pytest.mark.parametrize(("code", "verdict"), [(0, "warning"), (1, "inconclusive")])
def test_a_mere_warning_does_not_explain_the_programs_failure(tmp_path, code, verdict):
    (tmp_path / "log").write_text(
        "==7==Added Global[0x1]: name=g\n==7==AddressSanitizer Init done\n"
        "a.c:3:5: runtime error: signed integer overflow\n==7==AddressSanitizer exit stats:\n"
    )
    result = read_sanitizer([tmp_path / "log"], exit_code=code)
    assert (result.verdict, result.program_failure) == (verdict, "exit code 1" if code else None)
