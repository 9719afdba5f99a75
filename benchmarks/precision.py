"""Judge real msprobe dumps of healthy and of faulty runs with `passgate compare`, beside `msprobe compare`.

Usage: python -m benchmarks.precision [--msprobe-python PYTHON] [--keep FOLDER] [--only GLOB]

PYTHON has torch, transformers and mindstudio-probe, and makes the cases that FOLDER lacks. Without it, those that are
there are judged. A case is named PART/MODEL/CASE, as in dev/bert/fp16-healthy. Exits 1 if a target is missed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

BLAMED_SHARE = 0.95
PARTS = {"dev": "The architectures that the rules were written on", "held-out": "The architectures set aside"}
_MODULE = re.compile(r"Module\.(.+?)\.\w+\.(forward|backward|parameters_grad)\.\d+")
_CALL = re.compile(r"(\w+\.(\w+)\.\d+)\.(forward|backward)")
_TYPES_DIFFER = "error: The dtype of NPU and Bench are inconsistent."


@dataclass
class Verdict:
    code: int
    first: str | None
    summary: str = ""


class Case:
    def __init__(self, root, answer):
        self.folder, self.name = answer.parent, answer.parent.relative_to(root).as_posix()
        self.answer = json.loads(answer.read_text())
        self.fault = self.answer["fault"]
        self.golden, self.actual = (self.folder / self.answer["golden"]).resolve(), self.folder / "dump"

    def blame(self, name):
        """Whether a name is of the fault's "operator" or "module", in the fault's direction. Else None."""
        operator = ""
        if call := _CALL.match(name or ""):
            # A call that only the golden makes can be blamed too, as one that the actual run lacks.
            trees = (
                json.loads(next(side.glob("*/*/construct.json")).read_text()) for side in (self.actual, self.golden)
            )
            name = next((tree[key] for tree in trees if (key := f"{call[1]}.forward") in tree), None)
            operator = call[2]
        if not (module := _MODULE.match(name or "")):
            return None
        backward = (call[3] if call else module[2]) != "forward"
        path = re.sub(r"^(module\.|_orig_mod\.)+", "", module[1])
        if path not in self.fault["modules"] or backward != self.fault["backward"]:
            return None
        return "operator" if self.fault["operator"] and re.search(self.fault["operator"], operator) else "module"


def passgate(case):
    command = [sys.executable, "-m", "passgate", "compare", case.golden, case.actual, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(f"compare exited with {done.returncode} on {case.name}:\n{done.stdout[:2000]}{done.stderr[-2000:]}")
    found = json.loads(done.stdout)
    return Verdict(done.returncode, found.get("first"), found.get("summary", ""))


def msprobe(case, but=()):
    """A run is flagged if its table has an error or a warning, apart from the messages in `but`."""
    table = case.folder / "msprobe.json"
    if not table.exists():
        return None
    rows = json.loads(table.read_text())["flagged"]
    first = next((name for name, _, notes in rows if set(json.loads(notes)) - set(but)), None)
    return Verdict(int(first is not None), first)


def is_right(case, verdict):
    if not case.fault:
        return verdict.code == 0
    return not case.fault["above_rounding"] or (verdict.code != 0 and bool(case.blame(verdict.first)))


def counts(verdicts):
    """Each row's count, and what it is a count of."""
    healthy = [verdict for case, verdict in verdicts if not case.fault]
    above = [(case, verdict) for case, verdict in verdicts if case.fault and case.fault["above_rounding"]]
    below = [verdict for case, verdict in verdicts if case.fault and not case.fault["above_rounding"]]
    blamed = [(case.fault["kind"], verdict.code != 0 and case.blame(verdict.first)) for case, verdict in above]
    rows = {
        "Healthy runs flagged": [verdict.code != 0 for verdict in healthy],
        "Faults above rounding flagged": [verdict.code != 0 for _, verdict in above],
        "First blame on the right operator or its module": [bool(blame) for _, blame in blamed],
        **{f"- of kind `{kind}`": [bool(b) for k, b in blamed if k == kind] for kind in sorted(dict(blamed))},
        "First blame on the very operator": [blame == "operator" for _, blame in blamed],
        "Faults within rounding flagged": [verdict.code != 0 for verdict in below],
    }
    return {label: (sum(found), len(found)) for label, found in rows.items()}


def report(title, cases):
    """Prints one part, and returns whether it meets the targets."""
    ours = []
    for case in cases:
        ours.append((case, verdict := passgate(case)))
        mark = "ok   " if is_right(case, verdict) else "WRONG"
        print(f"{mark} {case.name}: exit {verdict.code}. {verdict.summary}", file=sys.stderr, flush=True)
    columns = {"`passgate compare`": counts(ours)}
    for heading, but in (
        ("`msprobe compare`", ()),
        ("The same, without its rule that types be equal", [_TYPES_DIFFER]),
    ):
        columns[heading] = counts([(case, verdict) for case in cases if (verdict := msprobe(case, but))])
    print(f"{title}: {', '.join(sorted({case.name.split('/')[1] for case in cases}))}.\n")
    print(f"| | {' | '.join(columns)} |\n|---|--:|--:|--:|")
    for label in counts(ours):
        print(f"| {label} | {' | '.join('{} of {}'.format(*each.get(label, (0, 0))) for each in columns.values())} |")
    print()
    if wrong := [(case, verdict) for case, verdict in ours if not is_right(case, verdict)]:
        print(*(f"- `{case.name}`: exit {found.code}, first `{found.first}`" for case, found in wrong), "", sep="\n")
    (false_alarms, _), (flagged, faults), (blamed, _), *_ = counts(ours).values()
    return not false_alarms and flagged == faults and blamed >= BLAMED_SHARE * faults


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--msprobe-python", type=lambda text: Path(text).absolute())
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the dumps (a temporary folder)")
    parser.add_argument("--only", default="*", metavar="GLOB", help="such as 'dev/*' or 'dev/*backward*'")
    parser.add_argument("--no-limits", action="store_true", help="exit 0 on a miss")
    args = parser.parse_args(argv)
    with tempfile.TemporaryDirectory(prefix="precision-") as temporary:
        root = (args.keep or Path(temporary)).resolve()
        if args.msprobe_python:
            command = [args.msprobe_python, "-m", "benchmarks.precision_cases.make", root, args.only]
            if subprocess.run(command, cwd=Path(__file__).parents[1], stdout=sys.stderr).returncode:
                sys.exit("Some cases could not be made. The causes are above.")
        cases = [Case(root, answer) for answer in sorted(root.glob("*/*/*/answer.json"))]
        if not (cases := [case for case in cases if fnmatchcase(case.name, args.only)]):
            parser.error(f"{root} has no case that matches '{args.only}'. Give --msprobe-python to make them.")
        parts = {title: [case for case in cases if case.name.startswith(part)] for part, title in PARTS.items()}
        met = [report(title, some) for title, some in parts.items() if some]
    return int(not (args.no_limits or all(met)))


if __name__ == "__main__":
    sys.exit(main())
