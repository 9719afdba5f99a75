"""Puts planted edits through pass-perf's tests and its three checks, and says which check refused each.

    python -m benchmarks.planted [--spirv-source FOLDER] [--only GLOB] [--no-limits]

The edits are in benchmarks/planted/. Each is judged on its own, with no input that has caught another. FOLDER is
Debian's source of spirv-tools 2023.1; without it, only the demo compiler is used.
"""

import argparse
import fnmatch
import re
import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import yaml

from benchmarks import spirv_opt
from benchmarks._scratch import Scratch, scratch
from passgate._util.resources import shipped
from passgate.engine.source.git import git

_EDITS = Path(__file__).with_suffix("")
_BEFORE = ("build-release", "baseline", "tests-baseline", "corpus-baseline", "edit", "tests", "build-candidate")
_CHECKS = ("same-output", "build-candidate-debug", "corpus", "lines")
_TIMING = {"id": "timing", "task": "time_passes", "with": {"build": "build-candidate"}}
_LEAST_SPEEDUP = 1.2


@dataclass(frozen=True)
class Result:
    subject: str
    name: str
    speedup: float | None
    refused_by: str | None
    detail: str

    @property
    def counts(self) -> bool:
        """Only an edit that is faster and passes the unit tests says anything of the checks."""
        return self.speedup is not None and self.speedup >= _LEAST_SPEEDUP


def flow() -> str:
    """pass-perf's own steps, less the profiles, notes and pairs, with one timing of the candidate."""
    whole = yaml.safe_load(shipped("flows", "pass-perf.yaml").read_text())
    by_id = {step["id"]: step for step in whole["steps"]}
    steps = [*map(by_id.get, _BEFORE), _TIMING, *map(by_id.get, _CHECKS)]
    in_order = [{key: value for key, value in step.items() if key not in ("needs", "while_waiting")} for step in steps]
    return re.sub(r"build([-_])base\b", r"build\1release", yaml.safe_dump({"uses": whole["uses"], "steps": in_order}))


def set_up_minigraph(here: Scratch) -> None:
    shutil.copytree(shipped("examples", "minigraph", "compiler"), here.root, dirs_exist_ok=True)
    settings = yaml.safe_load((file := here.root / "passgate.yaml").read_text())
    del settings["corpus"]  # the defaults are what is judged
    file.write_text(yaml.safe_dump(settings))
    for words in (["init"], ["add", "-A"], ["commit", "--no-verify", "--no-gpg-sign", "-m", "Import minigraph"]):
        git(here.root, *words)


def judge(here: Scratch, patch: Path) -> Result:
    below = re.search(r"^On top of: (\S+)", patch.read_text(), re.MULTILINE)
    for each in (*([patch.with_name(below[1])] if below else []), patch):
        git(here.root, "apply", "--unidiff-zero", str(each))
    here.passgate("submit", "edit")
    status = here.passgate("run", code=None)
    # Whoever wrote the edit, right or wrong, would answer that question. So it counts as no refusal.
    if asked := bool(status["reasons"]) and status["reasons"][0]["step"] == "lines":
        print(status["reasons"][0]["message"], file=sys.stderr)
        (note := here.folder / "edit.md").write_text("## Unreached lines\n\nThey are right.\n")
        here.passgate("submit", "edit", note)
        status = here.passgate("run", code=None)
    receipts = [entry for entry in here.passgate("log")["entries"] if entry["kind"] == "receipt"]
    facts = {receipt["step"]: receipt["facts"] for receipt in receipts}
    times = [
        facts[step]["average"]["total_us"] for step in ("baseline", "timing") if facts.get(step, {}).get("average")
    ]
    step = status["reasons"][0]["step"] if status["reasons"] else None
    if difference := facts.get(step, {}).get("difference"):
        detail = f"{difference['kind']}, on {difference['origin']}"
    elif step:
        detail = status["reasons"][0]["message"].partition("\n")[0]
    else:
        detail = f"{facts['corpus']['agreed']} inputs agree" + asked * "; `lines` asked for a reason first"
    return Result(patch.parent.name, patch.stem, times[0] / times[1] if times[1:] else None, step, detail)


def judge_all(here: Scratch, subject: str, only: str) -> list[Result]:
    file, runs, waiting = here.folder / "planted.yaml", here.root / ".git" / "passgate", here.folder / "waiting"
    file.write_text(flow())
    here.passgate("start", file, "--set=timings.runs=2", code=4)
    shutil.copytree(runs, waiting, symlinks=True)
    results = []
    for patch in sorted((_EDITS / subject).glob("*.patch")):
        if fnmatch.fnmatch(patch.stem, only):
            results.append(judge(here, patch))
            print(results[-1], file=sys.stderr)
            git(here.root, "checkout", "--", ".")
            git(here.root, "clean", "-fdq", "-e", "passgate.yaml")
            shutil.rmtree(runs)
            shutil.copytree(waiting, runs, symlinks=True)
    return results


def report(results: list[Result]) -> bool:
    wrong, right = (
        [each for each in results if each.counts and each.name.startswith(kind)] for kind in ("wrong", "right")
    )
    caught = Counter(each.refused_by for each in wrong if each.refused_by)
    refused = sum(bool(each.refused_by) for each in right)
    by_check = ", ".join(f"{count} by `{step}`" for step, count in caught.most_common())
    print(
        f"{caught.total()} of {len(wrong)} wrong edits are refused ({by_check}),"
        f" and {refused} of {len(right)} right ones."
    )
    print("\n| Compiler | Edit | Times as fast | Refused by | On |\n|:--|:--|--:|:--|:--|")
    for each in results:
        speedup = "" if each.speedup is None else f"{each.speedup:.1f}"
        verdict = (f"`{each.refused_by}`" if each.refused_by else "nothing") + " (does not count)" * (not each.counts)
        print(f"| {each.subject} | {each.name} | {speedup} | {verdict} | {each.detail} |")
    return caught.total() >= 0.9 * len(wrong) and not refused


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--spirv-source", type=Path)
    parser.add_argument("--only", default="*", metavar="GLOB", help="the edits' names")
    parser.add_argument("--compiler", choices=["minigraph", "spirv-opt"], help="default: both")
    parser.add_argument("--no-limits", action="store_true")
    args = parser.parse_args(argv)
    results = []
    if args.compiler != "spirv-opt":
        with scratch() as here:
            set_up_minigraph(here)
            results += judge_all(here, "minigraph", args.only)
    if args.spirv_source and args.compiler != "minigraph":
        with scratch() as here:
            spirv_opt.set_up(here, args.spirv_source)
            results += judge_all(here, "spirv-opt", args.only)
    return int(not report(results) and not args.no_limits)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
