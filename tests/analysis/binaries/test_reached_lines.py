"""Line tables and the tracer, on small real programs."""

import shutil
import signal
import subprocess
import time

import pytest

from passgate.analysis.binaries import tracer
from passgate.analysis.binaries.line_tables import find_lines
from passgate.analysis.binaries.recorded_paths import RecordedPaths
from passgate.errors import InputError

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")

SOURCES = {
    "src/twice.h": """\
template <class T> T twice(T x) {
    if (x > 100)
        return x;  // never
    return x + x;  // ran
}
template <class T> T unused(T x) { return x; }  // no code
""",
    "src/pass.cpp": """\
#include "twice.h"
int declared(int);  // no code
static int start = twice(1);  // ran
extern "C" void *run(void *) {
    start += twice(2L);  // ran
    if (0)
        start = 7;  // no code
    return 0;  // ran
}
int uncalled() { return twice(1.0); }  // never
__attribute__((visibility("hidden"))) int discarded() { return 3; }  // no code
int last;  // gcc puts the code that initialises a file on its last line
""",
    "src/main.c": """\
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words) {
    pthread_t threads[8];
    void *run = dlsym(dlopen(words[1], RTLD_NOW), "run");  // ran
    for (int n = 0; n < 8; n++) pthread_create(threads + n, 0, run, 0);
    for (int n = 0; n < 8; n++) pthread_join(threads[n], 0);
    if (!fork())
        _exit(0);  // ran
    wait(0);
    if (count > 2 && *words[2] == 'c')
        *(volatile int *)0 = 1;  // never
    if (count > 2 && *words[2] == 't')
        raise(SIGTRAP);  // never
    if (count > 2)
        pause();  // never
    return 5;  // ran
}
""",
}


def marked(*marks):
    return {
        f"{name}:{number}"
        for name, text in SOURCES.items()
        for number, line in enumerate(text.splitlines(), 1)
        if line.endswith(marks)
    }


def build(root, *flags):
    """In a folder that is then deleted, with relative paths, as a wheel is built."""
    for name, text in SOURCES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    (folder := root / "a" / "b").mkdir(parents=True)
    library = ["g++", "-shared", "-fPIC", "-ffunction-sections", "-Wl,--gc-sections", "../../src/pass.cpp"]
    subprocess.run([*library, *flags, "-o", root / "libpass.so"], cwd=folder, check=True)
    program = ["gcc", "-no-pie", "../../src/main.c", "-ldl", "-pthread"]
    subprocess.run([*program, *flags, "-o", root / "main"], cwd=folder, check=True)
    shutil.rmtree(root / "a")
    wanted = {name: set() for name in SOURCES}
    for line in marked("ran", "never", "no code"):
        wanted[line.split(":")[0]].add(int(line.split(":")[1]))
    source_of = RecordedPaths(root, SOURCES, wanted).source_of
    return {root / name: find_lines(root / name, wanted, source_of).places for name in ("main", "libpass.so")}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return tracer.prepare(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    return root, build(root, "-g")


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4 -gz -Wl,--build-id=none,-z,noseparate-code"])
def test_lines_are_seen_through_a_shell_a_loaded_library_threads_and_a_fork(program, tmp_path, flags):
    sites = build(tmp_path, *flags.split())
    assert {line for places in sites.values() for lines in places.values() for line in lines} == marked("ran", "never")
    with tracer.watching(program, sites, tmp_path / "watch") as watch:
        done = subprocess.run([*watch.under, "sh", "-c", "./main ./libpass.so; echo $?"], cwd=tmp_path, stdout=-1)
    assert (done.stdout, watch.hit) == (b"5\n", marked("ran"))
    assert not list((tmp_path / "watch").iterdir())


@pytest.mark.parametrize(
    ("words", "code", "line"), [([], 5, 20), (["crash"], -signal.SIGSEGV, 15), (["trap"], -signal.SIGTRAP, 17)]
)
def test_the_command_ends_as_it_would_alone(program, built, tmp_path, words, code, line):
    root, sites = built
    with tracer.watching(program, sites, tmp_path) as watch:
        assert subprocess.run([*watch.under, root / "main", root / "libpass.so", *words]).returncode == code
    assert f"src/main.c:{line}" in watch.hit


def test_lines_show_while_the_command_runs_and_in_a_copy_of_the_library(program, built, tmp_path):
    root, sites = built
    copy = shutil.copy(root / "libpass.so", tmp_path)
    with tracer.watching(program, sites, tmp_path) as watch:
        child = subprocess.Popen([*watch.under, root / "main", copy, "wait"])
        deadline = time.monotonic() + 60
        while not watch.has_hit(["src/main.c:19"]) and time.monotonic() < deadline:
            time.sleep(0.01)
        child.kill()
        child.wait()
    assert {"src/main.c:19", "src/pass.cpp:5"} <= watch.hit


def test_a_damaged_file_is_named(built, tmp_path):
    (tmp_path / "cut.so").write_bytes((built[0] / "libpass.so").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"line tables of cut\.so cannot be read"):
        find_lines(tmp_path / "cut.so", {}, str)


@pytest.mark.parametrize(
    ("recorded", "meant"),
    [
        ("/gone/x/../../../../lib/src/util.h", "lib/src/util.h"),
        ("/gone/src/util.h", "src/util.h"),
        ("../other/util.h", "deep/other/util.h"),
        ("util.h", None),
        ("/gone/third/util.h", None),
        ("{root}/src/../lib/src/util.h", "lib/src/util.h"),
        ("{root}/build/include/util.h", "src/util.h"),
        ("/usr/include/stdio.h", None),
    ],
)
def test_a_recorded_path_is_told_from_its_namesakes(tmp_path, recorded, meant):
    files = ["src/util.h", "lib/src/util.h", "deep/other/util.h", "stdio.h"]
    for name, text in [*zip(files, files, strict=True), ("build/include/util.h", "src/util.h")]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert RecordedPaths(tmp_path, files, files).source_of(recorded.format(root=tmp_path)) == meant
