import os
import signal
import struct
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from passgate.analysis.profile import cpuprofile, gperftools, perf
from passgate.analysis.profile.attribution import focus
from passgate.analysis.profile.hotspots import charged
from passgate.analysis.profile.model import Profile, pooled
from passgate.analysis.profile.profilers import choose
from passgate.analysis.profile.read import read_profile
from passgate.cli.main import main
from passgate.errors import InputError, ToolError

LIBRARY = r"""
#include <ctime>
#define KEPT __attribute__((noinline))
static KEPT void Hidden() {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 8; clock() < end;) for (volatile int i = 0; i < 200000; i = i + 1) {}
}
namespace cc {
template <class T> KEPT T Spin(T depth) {
  volatile T kept = depth;
  if (depth) Spin(depth - 1); else Hidden();
  return kept;
}
struct Slow { int RunOnFunction(int); };
int Slow::RunOnFunction(int depth) { return Spin(depth) + 1; }
}
"""
PROGRAM = r"""
#include <csignal>
#include <string>
#include <thread>
#include <sys/wait.h>
#include <unistd.h>
namespace cc { struct Slow { int RunOnFunction(int); }; }
int main(int, char** argv) {
  std::string how = argv[1];
  auto work = [&] { cc::Slow().RunOnFunction(how == "deep" ? 400 : 0); };
  try { throw 1; } catch (int) {}
  if (how == "thread") std::thread(work).join(); else work();
  if (how == "fork") { if (fork()) wait(nullptr); else work(); }
  if (how == "_exit") _exit(0);
  if (int number = atoi(argv[1])) raise(number);
}
"""
ONE_RUN = 1 / 8
BUSY = "import os, time\nend = time.process_time() + 0.1\nwhile time.process_time() < end: pass\n"


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    """A program whose Pass lies in a stripped library, and takes a known CPU time."""
    if why := gperftools.failure():
        pytest.skip(why)
    folder = tmp_path_factory.mktemp("a compiler")
    library = folder / "libslow.so"
    for source, rest in ((LIBRARY, ["-shared", "-s", "-o", library]), (PROGRAM, [library, "-o", folder / "cc"])):
        command = ["c++", "-O1", "-fPIC", "-pthread", "-xc++", "-", "-xnone", *rest]
        subprocess.run(command, input=source, text=True, check=True)
    return folder / "cc"


@pytest.fixture
def record(tmp_path, compiler):
    def record(*command, code=0):
        with gperftools.recording(tmp_path / "cpu.prof", 999) as under:
            done = subprocess.run([*under, *command], capture_output=True, cwd=tmp_path, timeout=60)
        assert done.returncode == code, done.stderr
        assert b"PROFILE" not in done.stderr
        return read_profile(tmp_path / "cpu.prof")

    return record


def seconds_inside(profile):
    inside = focus(profile, "Slow")
    assert inside.problems(min_samples=5) == []
    return inside.profile.seconds


@pytest.mark.parametrize(
    ("how", "code", "runs"),
    [("thread", 0, 1), ("fork", 0, 2), ("_exit", 0, 1), ("2", -signal.SIGINT, 1), ("15", -signal.SIGTERM, 1)],
)
def test_all_cpu_time_is_sampled_once(record, compiler, how, code, runs):
    assert seconds_inside(record(compiler, how, code=code)) == pytest.approx(runs * ONE_RUN, rel=0.3)


def test_a_stripped_library_gives_its_exported_names_and_no_wrong_ones(record, compiler, tmp_path):
    inside = focus(record(compiler, "plain"), "Slow").profile
    assert max(inside.stacks, key=inside.stacks.get) == ("cc::Slow::RunOnFunction", "cc::Spin<int>", "[libslow.so]")
    assert (charged(inside)[0].short, charged(inside)[0].module) == ("cc::Spin", "libslow.so")
    data = str(tmp_path / "cpu.prof")
    assert main(["hotspots", data, "--pass", "Slow"]) == 0
    assert main(["flamegraph", data, "--pass", "Slow", "-o", str(tmp_path / "out.svg")]) == 0
    assert "Spin" in (tmp_path / "out.svg").read_text()


@pytest.mark.real
def test_names_are_those_of_perf(record, program, tmp_path):
    if not (support := perf.probe()).usable:
        pytest.skip(support.why)
    subprocess.run([*perf.record_command(tmp_path / "perf.data", "dwarf", 499, False), program, "long"], check=True)
    tops = [charged(focus(p, "Fill").profile)[0] for p in (read_profile(tmp_path / "perf.data"), record(program, "x"))]
    assert (tops[0].name, tops[0].module) == (tops[1].name, tops[1].module)


def test_a_shell_wrapper_keeps_its_descriptors_and_every_child_is_sampled(record, compiler, tmp_path):
    script = 'exec 3>three 4>four 5>five; "$0" a; i=0; while [ $((i += 1)) -lt 9999 ]; do :; done; exec env "$0" b'
    assert seconds_inside(record("sh", "-c", script, compiler)) == pytest.approx(2 * ONE_RUN, rel=0.3)
    assert [(tmp_path / name).read_bytes() for name in ("three", "four", "five")] == [b""] * 3


def test_python_still_gets_its_keyboard_interrupt(record, tmp_path):
    script = f"{BUSY}try: os.kill(os.getpid(), 2); time.sleep(9)\nfinally: os.mkdir('tidied')"
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    try:
        assert record(sys.executable, "-ISc", script, code=-signal.SIGINT).seconds > 0.07
    finally:
        signal.signal(signal.SIGINT, previous)
    assert (tmp_path / "tidied").exists()


def test_what_is_lost_is_said(record, compiler):
    killed = record(compiler, "9", code=-signal.SIGKILL)
    assert not killed.samples and "SIGKILL" in killed.notes[0]
    deep = record(compiler, "deep")
    assert not focus(deep, "Slow").profile.samples and "limit of 254 frames" in deep.notes[0]
    assert "Spin" in focus(deep, "Slow").problems()[-1]
    assert focus(deep, "Slow", "Spin").profile.samples > 5


def test_a_recording_by_libprofiler_alone_gets_the_real_rate(compiler, tmp_path):
    env = {"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": str(tmp_path / "own"), "CPUPROFILE_FREQUENCY": "4000"}
    subprocess.run([compiler, "plain"], env=os.environ | env, check=True)
    profile = read_profile(tmp_path / "own")
    assert profile.seconds_per_sample == pytest.approx(cpuprofile.tick_seconds())
    assert "4000 samples a second were asked for" in profile.notes[0]
    assert focus(profile, "Slow").profile.samples


WORDS = struct.pack("<12Q", 0, 3, 0, 10_000, 0, 7, 2, 0x1010, 0x9000, 0, 1, 0)
GONE = WORDS + b"1000-2000 r-xp 00000000 08:01 12 /no such/libgone.so\n"


def test_joined_profiles_of_a_library_that_is_gone(tmp_path):
    (tmp_path / "p").write_bytes(GONE * 2)
    profile = read_profile(tmp_path / "p")
    assert (profile.stacks, profile.seconds) == ({("[unknown]", "[libgone.so]"): 14}, pytest.approx(0.14))
    assert "/no such/libgone.so is gone" in profile.notes[0]


@pytest.mark.parametrize("length", [24, 40, 60, 72, len(WORDS)])
def test_a_cut_file_is_refused(tmp_path, length):
    (tmp_path / "p").write_bytes(GONE[:length])
    with pytest.raises(InputError, match="cut short"):
        read_profile(tmp_path / "p")


@given(at=st.integers(24, len(GONE)), junk=st.binary(max_size=9))
def test_damage_is_never_a_traceback(tmp_path_factory, at, junk):
    path = tmp_path_factory.getbasetemp() / "damaged.prof"
    path.write_bytes(GONE[:at] + junk + GONE[at + len(junk) :])
    try:
        assert read_profile(path).samples >= 0
    except InputError as error:
        assert str(path) in str(error)


def test_pooled_runs_take_the_time_of_one():
    both = pooled([Profile({("a",): 10}, "e", 0.01), Profile({("a",): 20, ("b",): 10}, "e", 0.01)])
    assert (both.stacks, both.seconds) == ({("a",): 30, ("b",): 10}, pytest.approx(0.2))
    counted = [Profile({("a",): 1}, counter_stacks={"cycles": {("a",): cycles}}) for cycles in (100, 300)]
    assert pooled(counted).counters == {"cycles": 200}


def test_the_choice():
    works, fails = (lambda: perf.PerfSupport(True, True, "")), (lambda: perf.PerfSupport(False, False, "No perf."))
    assert choose("auto", works, str).name == "perf"
    assert choose("gperftools", works, str).name == "gperftools"
    second = choose("auto", fails, str)
    assert (second.name, second.counters) == ("gperftools", False) and "No perf." in second.description
    with pytest.raises(ToolError, match=r"No perf\. Or set profile\.tool"):
        choose("perf", fails, str)
    with pytest.raises(ToolError, match=r"No perf\..*No library\."):
        choose("auto", fails, lambda: "No library.")
