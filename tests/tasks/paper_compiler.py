"""Real runs of the shipped flows on a compiler that exists only on paper.

Its "build" copies the source, whose `COST_<function>` constants say what the workload's times and samples will be.
Only the running of the workload is replaced, so all the evidence is written by the real tasks.
"""

import contextlib
import hashlib
import random
import re
import shutil
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from unittest import mock

from passgate.tasks._perf.invoking import Job, compile_once
from passgate.tasks._perf.profiling import Recorded
from passgate.tasks._perf.reach import Reach
from passgate.tasks._perf.workload import Trial

from passgate.analysis.profile.model import Profile
from passgate.analysis.profile.perf import PerfSupport
from passgate.analysis.timings.model import Execution, StepTimer, Timings
from passgate.engine.process.children import Outcome
from passgate.errors import ToolError
from tests.support.project import Project

SETTINGS = """
pass: Slow
workload:
  command: [sh, scripts/compile.sh, "{{ install_dir }}", "{{ output }}", "{{ script }}", "{{ args }}"]
  script: scripts/model.txt
corpus: {mutations: 0}
build:
  command: grep -v // src/slow.cpp > "$PASSGATE_INSTALL_DIR/slow.cpp"; ! grep SYNTAX "$PWD/src/slow.cpp"
tests: {command: sh tests/run.sh, filter: "SlowTest.*"}
measure: {pairs: 4, count: false}
"""
SIZED = SETTINGS.replace("model.txt\n", 'model.txt\n  args: ["{{ size }}"]\n  size: 1000\n')
SOURCE = """\
void Slow::FindUsers() {
    const int COST_FindUsers = 600000;
}

void Slow::CopyState() {
    const int COST_CopyState = 300000;
}

void Slow::EmitOps() {
    const int COST_EmitOps = 100000;
}
"""
TESTS = """
name=Works; if grep -q RENAMED src/slow.cpp; then name=Other; fi
echo '[==========] Running 1 test from 1 test suite.'
echo "[ RUN      ] SlowTest.$name"
if grep -q WRONG src/slow.cpp; then echo '[  FAILED  ] SlowTest.Works (0 ms)'
else echo "[       OK ] SlowTest.$name (0 ms)"; fi
echo '[==========] 1 test from 1 test suite ran. (0 ms total)'
"""
COMPILE = """
for size; do :; done
if grep -q GARBLE "$1/slow.cpp" && [ "$size" -gt 100000 ]; then echo garbled; else echo ok; fi > "$2/program"
"""
UNDERSTANDING = ("Purpose", "Main flow", "Data structures", "Algorithms", "Inputs and outputs")
ANALYSIS = ("Hot functions", "Data structures", "Complexity", "Bound", "Plan")
_JITTER = [1.0, 1.02, 0.97, 1.01, 0.99, 1.03, 0.98]
_runs = Counter()
_US_A_SAMPLE = 1000


def _source(context, build):
    return (build.dir / "install/slow.cpp" if build else context.cwd / "src/slow.cpp").read_text()


def _costs(source, scale=1):
    costs = re.findall(r"COST_(\w+) = (\d+)", source)
    return {name: int(us) * scale ** (2 if name == "Square" else 1) for name, us in costs}


def _jitter(context, source, size):
    """A source's nth run at a size always takes as long, whatever ran between and whichever tests came before."""
    key = context.repository.root, source, size
    _runs[key] += 1
    return random.Random(f"{source} {size} {_runs[key]}").choice(_JITTER)


def _run_workload(context, build, folder, size=None, job=None, **_):
    """The costs are those at size 1,000, and grow in proportion; `COST_Square` grows with the square.
    `SETUP` is the same at any size.

    Beyond size 100,000, `CLIFF` is ten times as slow, `CRASH` crashes and `GARBLE` writes other output.
    """
    size = size or (job and job.size)
    source, scale = _source(context, build), (size or 1000) / 1000
    cost = sum(_costs(source, scale).values())
    cost += sum(map(int, re.findall(r"SETUP = (\d+)", source)))
    large = source if scale > 100 else ""
    if "CRASH" in large:
        context.processes.append(asdict(Outcome("crashed", None, "SIGSEGV", [], None, 1, 1, 1)))
        raise ToolError("The workload crashed with SIGSEGV.")
    cost *= 10 if "CLIFF" in large else 1
    noisy = "NOISY" in source and context.step_run.step.id == "measure" and folder.name.startswith("01")
    us = round(cost * _jitter(context, source, size) * (6 if noisy else 1))
    executions = [
        Execution("Slow", "big", us - us // 4),
        Execution("Slow", "small", us // 4),
        Execution("Quick$x$<b>", "big", 900),
    ]
    steps = [StepTimer("Slow", "Emit", us // 2)] if "TIMER" in source else []
    shirks = "SHIRK" in source or ("SKIMP" in source and scale > 1)
    ops = {"big": round((750 if shirks else 1500) * scale), "small": round(500 * scale)}
    if "LOPSIDED" in source:
        ops = {"big": 100, "small": 100_000}
    if "UNCOUNTED" in source:
        ops = {}
    timings = Timings(executions, ops, steps, resolution_us=10_000 if "COARSE" in source else 1)
    seconds, peak = us / 1e6 + 0.05, 90e6 if "HUNGRY" in source else 20e6
    folder.mkdir(parents=True)
    outcome = Outcome("finished", 0, None, [], None, seconds, seconds, int(peak))
    if "GARBLE" in large:
        compiled = compile_once(context, build, Job(size=size), folder / "garbled")
        return Trial(folder, outcome, timings, None, [], {"program": "garbled"}, compiled)
    return Trial(folder, outcome, timings, None, [], {"program": hashlib.sha256(b"ok\n").hexdigest()})


def _record(context, request, *_):
    build = request.build
    costs = _costs(_source(context, build), (request.size or 1000) / 1000)
    stacks = {
        ("main", "Slow::RunOnFunction", f"Slow::{function}", "malloc"): int(us // _US_A_SAMPLE)
        for function, us in costs.items()
        if us >= _US_A_SAMPLE
    }
    profile = Profile(stacks | {("main", "Parse"): 50}, "cpu-clock", _US_A_SAMPLE / 1e6)
    return Recorded(_run_workload(context, build, request.folder / "run-1"), profile, 1000)


@contextlib.contextmanager
def _on_paper():
    with (
        mock.patch("passgate.tasks._perf.paired_runs.run_workload", _run_workload),
        mock.patch("passgate.tasks.time_passes.run_workload", _run_workload),
        mock.patch("passgate.tasks._perf.size_sweeps.run_workload", _run_workload),
        mock.patch("passgate.tasks._perf.large_run.run_workload", _run_workload),
        mock.patch("passgate.tasks.ordinary.run_workload", _run_workload),
        mock.patch("passgate.tasks.ordinary_baseline.run_workload", _run_workload),
        mock.patch.object(Reach, "of", lambda *_: Reach()),
        mock.patch("passgate.tasks._perf.profiling._record", _record),
        mock.patch("passgate.tasks._perf.profiling._probe", lambda: PerfSupport(True, False, "")),
    ):
        yield


class Paper(Project):
    @classmethod
    def new(cls, root, commit=True):
        paper = cls(root)
        files = {"passgate.yaml": SETTINGS, "src/slow.cpp": SOURCE, "tests/run.sh": TESTS, "scripts/model.txt": "x"}
        for name, text in (files | {"scripts/compile.sh": COMPILE}).items():
            paper.write(name, text)
        if commit:
            paper.commit()
        return paper

    def clone(self, root):
        return Paper(Path(shutil.copytree(self.root, root)), git=False)

    def __call__(self, *args, code=None):
        lock = {"PASSGATE_MEASUREMENT_LOCK": str(self.root.parent / "lock")}
        with _on_paper(), mock.patch.dict("os.environ", lock):
            return super().__call__(*args, code=code)

    def begin(self, *settings):
        """Take a run as far as its first edit."""
        self("start", "pass-perf", *(f"--set={setting}" for setting in settings), code=4)
        self.hand_in("understand", dict.fromkeys(UNDERSTANDING, "It is slow."))
        self.analyse("FindUsers")
        return self

    def hand_in(self, step, sections):
        text = "".join(f"## {heading}\n\n{body}\n\n" for heading, body in sections.items())
        self("submit", step, self.write("../note.md", text), code=0)
        return self("run")

    def analyse(self, function):
        self.hand_in("analysis", {heading: f"{heading} of `Slow::{function}`." for heading in ANALYSIS})

    def edit(self, note=None, add="", **costs):
        source = self.read("src/slow.cpp")
        for function, us in costs.items():
            source = re.sub(rf"(COST_{function} = )\d+", rf"\g<1>{us}", source)
        (self.root / "src/slow.cpp").write_text(source + add)
        return self.hand_in("edit", note or {})

    @property
    def report_file(self):
        return Path(self("report", "--json", code=0).json["report"])

    @property
    def report(self):
        return self.report_file.read_text()

    @property
    def facts(self):
        return self.receipts("report")[-1]["facts"]

    def write_report_again(self):
        self.report_file.unlink()
        return self("run", code=0)
