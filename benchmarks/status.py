"""Times `status` and `guard` in a large repository with a long run, beside a small one and `git status`.

    python -m benchmarks.status [--quick] [--repeats N] [--keep FOLDER]

The limit is the small repository's time plus three times `git status` in the large one; a miss exits 1. The engine
plays the first and last rounds, with a rejected candidate in the first. The rounds between are copies of the first.
Last, it times `runs` on 500 runs of ten sources, in turns waiting for their edit and finished; the limit is 2 CPU-s.
"""

from __future__ import annotations

import argparse
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from passgate.engine.flow.loader import load_flow
from passgate.engine.source.workspace import Workspace
from passgate.engine.steps.driver import RunDriver
from passgate.engine.steps.intake import submit_text
from passgate.engine.steps.rounds import settle
from passgate.engine.store.run import Run

LIMIT = 3
RUNS, RUNS_LIMIT_SECONDS = 500, 2
FLOW = """
params:
  bytes: {type: int, default: 1}
  floor: {type: int, default: 100}
steps:
  - id: profile
    run: |
      cd "$PASSGATE_OUT"; mkdir stacks
      for part in $(seq 30); do head -c "$PASSGATE_BYTES" /dev/zero > stacks/part-$part.data; done
      echo "{\\"samples\\": 5000, \\"problems\\": [], \\"times\\": [$(seq -s, 0.001 0.001 0.2)]}" > facts.json
    expect:
      - not facts.problems
      - facts.samples >= params.floor
      - facts.times | length > 10
  - {id: cause, await: note, sections: [Cause], require: steps.profile.samples > 0}
  - {id: fix, await: edit}
  - id: test
    run: |
      failed=$(grep -c wrong edited.cpp || true) names=$(seq -s, -f '"Suite.Case%g"' 100)
      echo "{\\"ran\\": 100, \\"failed\\": $failed, \\"names\\": [$names]}" > "$PASSGATE_OUT/facts.json"
    expect:
      - facts.ran > 0
      - {that: facts.failed == 0, message: A test fails., otherwise: reopen}
  - id: measure
    run: |
      echo "{\\"gain\\": 0.1, \\"pairs\\": [$(seq -s, 0.001 0.001 0.1)]}" > "$PASSGATE_OUT/facts.json"
    expect:
      - facts.pairs | length >= 6
      - {that: facts.gain > 0.01 and steps.test.failed == 0, message: No gain., otherwise: reopen}
  - id: again
    loop: {back_to: profile, until: steps.measure.gain > 0.5, at_most: 1000}
"""
_ENTRIES_IN_A_ROUND, _STACKS_IN_A_ROUND = 13, 30
_EDITED = "src/module0/part0/source_file_0.cpp"


@dataclass(frozen=True)
class Size:
    files: int
    entries: int
    evidence_bytes: int

    @property
    def rounds(self) -> int:
        return -(-self.entries // _ENTRIES_IN_A_ROUND)


SMALL, QUICK, LARGE = Size(200, 1, 1 << 20), Size(5_000, 200, 20 << 20), Size(50_000, 2_000, 2 << 30)


class _Silent:
    def began(self, step: str, title: str) -> None: ...
    def tick(self, log: Path) -> None: ...
    def say(self, text: str) -> None: ...
    def ended(self, state: str, summary: str) -> None: ...


def _environment() -> dict[str, str]:
    # passgate gets to keep its bytecode, as it would once installed.
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONDONTWRITE"))}
    return kept | {"GIT_CONFIG_GLOBAL": os.devnull}


def _fill(root: Path, files: int) -> None:
    for number in range(files):
        path = root / f"src/module{number // 1000}/part{number // 20 % 50}/source_file_{number}.cpp"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"int f{number % 1000};\n")
    (root / "edited.cpp").write_text("int base;\n")
    time.sleep(1)  # git reads a file at every look while it is as new as the index
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "-c", "gc.auto=0"]
    for args in (["init"], ["add", "-A"], ["commit", "-qm", "base"]):
        subprocess.run([*git, *args], cwd=root, env=_environment(), check=True, capture_output=True)


def _drive(run: Run, only: str | None = None) -> None:
    driver = RunDriver(settle(run, print), _Silent(), only)
    while (step := driver.next_step()) and not driver.gate(step):
        driver.perform(step)


def _copy_round(run: Run, rounds: int) -> None:
    first = run.journal.entries[1:]
    for number in range(2, rounds + 1):
        folders = {}
        for name in dict.fromkeys(entry["dir"] for entry in first if entry.get("dir")):
            folder = run.new_attempt_folder(name.partition("-")[2])
            shutil.copytree(run.folder / name, folder, dirs_exist_ok=True)
            folders[name] = str(folder.relative_to(run.folder))
        for entry in first:
            fields = {key: value for key, value in entry.items() if key not in ("seq", "time", "kind", "hash")}
            fields |= {"round": number} | ({"dir": folders[entry["dir"]]} if entry.get("dir") else {})
            run.record(entry["kind"], **fields)


def build(root: Path, size: Size) -> None:
    """A repository whose run waits for its edit, with all earlier edits committed."""
    _fill(root, size.files)
    flow, note = root.with_suffix(".yaml"), root.with_suffix(".md")
    flow.write_text(FLOW)
    note.write_text("## Cause\n" + "The loop is quadratic in the number of operations. " * 20)
    each = -(-size.evidence_bytes // (size.rounds * _STACKS_IN_A_ROUND))
    run = Run.create(Workspace(root), load_flow(flow), flow, {"bytes": each})
    with run.writer():
        _drive(run)
        submit_text(run, "cause", note, note.read_text("utf-8"), print)
        for text in ("int wrong;\n", "int right;\n"):
            (root / "edited.cpp").write_text(text)
            submit_text(run, "fix", None, None, print)
            _drive(run, "test")
        _drive(run, "measure")
        _drive(run, "again")
        _copy_round(run, size.rounds)
        _drive(run)
        submit_text(run, "cause", note, note.read_text("utf-8"), print)
    subprocess.run(["git", "add", "-A"], cwd=root, env=_environment(), check=True)


def build_many(root: Path, runs: int) -> None:
    """Ten runs that the engine plays, each on a source of its own, and copies of them."""
    _fill(root, SMALL.files)
    flow, note = root.with_suffix(".yaml"), root.with_suffix(".md")
    flow.write_text(FLOW.replace("gain > 0.5", "gain > 0"))
    note.write_text("## Cause\nThe loop is quadratic in the number of operations.")
    (root / "passgate.yaml").write_text("target: pypto\nfloor: 10\n")
    played = []
    for number in range(10):
        (root / "edited.cpp").write_text(f"int base{number};\n")
        played.append(run := Run.create(Workspace(root), load_flow(flow), flow, {}))
        with run.writer():
            _drive(run)
            submit_text(run, "cause", note, note.read_text("utf-8"), print)
            if number % 2:
                (root / "edited.cpp").write_text(f"int fixed{number};\n")
                submit_text(run, "fix", None, None, print)
                _drive(run)
                settle(run, print)
    for number in range(len(played), runs):
        folder = played[number % len(played)].folder
        shutil.copytree(folder, folder.with_name(f"{number + 1}-copy"))


def describe(root: Path) -> str:
    run = Run.find(Workspace(root))
    sizes = [path.stat().st_size for path in (run.folder / "steps").rglob("*") if path.is_file()]
    return (
        f"{sum(1 for _ in (root / 'src').rglob('*.cpp')):,} files; {len(run.journal.entries):,} journal entries "
        f"({run.journal.path.stat().st_size / 1e6:.1f} MB) in {run.history.rounds['again']} rounds; "
        f"{sum(sizes) / 1e9:.2f} GB of evidence in {len(sizes):,} files"
    )


def _time(root: Path, command: Sequence[str], says: str) -> tuple[float, float]:
    """Wall and CPU seconds, children included."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, cwd=root, env=_environment(), capture_output=True, text=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode or says not in done.stdout:
        sys.exit(f"{' '.join(command)} went wrong, with exit code {done.returncode}:\n{done.stdout}{done.stderr}")
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(small: Path, large: Path, repeats: int) -> dict[tuple[str, str, Path], list[float]]:
    """Median wall and CPU seconds, by state of the tree, command and repository."""
    passgate = [sys.executable, "-m", "passgate"]
    commands = {
        "git status": (["git", "status"], "edited.cpp"),
        "status": ([*passgate, "status"], "waiting at 'fix'"),
        "guard": ([*passgate, "guard", _EDITED], ""),
    }
    turns = [("git status", large), *((name, root) for name in ("status", "guard") for root in (small, large))]
    timings: dict[tuple[str, str, Path], list[tuple[float, float]]] = defaultdict(list)
    order = random.Random(0)
    for tree in ("clean", "just edited"):
        for repeat in range(repeats + 1):  # the first is a warm-up
            for name, root in order.sample(turns, len(turns)):
                if tree != "clean":  # new content each time, so that no cache has seen it
                    (root / _EDITED).write_text(f"int f{os.urandom(4).hex()};\n")
                timing = _time(root, *commands[name])
                timings[tree, name, root] += [timing] if repeat else []
    return {key: list(map(statistics.median, zip(*values, strict=True))) for key, values in timings.items()}


def main(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a tenth of the size, where noise rules: never a miss")
    parser.add_argument("--repeats", type=int, metavar="N", help="default: 11, or 3 with --quick")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the repositories here, and use them again")
    args = parser.parse_args(argv)
    repeats = (3 if args.quick else 11) if args.repeats is None else args.repeats
    if repeats < 1:
        parser.error("--repeats must be at least 1.")
    with tempfile.TemporaryDirectory(prefix="passgate-status-") as scratch:
        small, large = ((args.keep or Path(scratch)).resolve() / name for name in ("small", "large"))
        for root, size in ((small, SMALL), (large, QUICK if args.quick else LARGE)):
            if not root.exists():
                print(f"Making a repository of {size.files:,} files", file=sys.stderr)
                build(root, size)
            (root / _EDITED).write_text("int f0;\n")
        print(f"Large: {describe(large)}. Small: {describe(small)}. Medians of {repeats}.\n")
        medians = measure(small, large, repeats)
        many, runs = small.with_name("many"), RUNS // 10 if args.quick else RUNS
        if not many.exists():
            build_many(many, runs)
        listings = [_time(many, [sys.executable, "-m", "passgate", "runs"], "done")[1] for _ in range(repeats + 1)]
        listing = statistics.median(listings[1:])

    print(f"| Command | Tree | Time | Small, s | Large, s | `git status`, s | Extra / `git status` (limit {LIMIT}) |")
    print("|---|---|---|--:|--:|--:|--:|")
    ratios = []
    for tree, name in dict.fromkeys((tree, name) for tree, name, _ in sorted(medians) if name != "git status"):
        columns = medians[tree, name, small], medians[tree, name, large], medians[tree, "git status", large]
        for clock, few, many, git in zip(("wall", "CPU"), *columns, strict=True):
            ratios.append((many - few) / git)
            print(f"| `{name}` | {tree} | {clock} | {few:.3f} | {many:.3f} | {git:.3f} | {ratios[-1]:.2f} |")
    print(f"\n`runs` on {runs} runs: {listing:.2f} CPU-s (limit {RUNS_LIMIT_SECONDS}); the first: {listings[0]:.2f}.")
    return 0 if args.quick or (max(ratios) <= LIMIT and listing <= RUNS_LIMIT_SECONDS) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
