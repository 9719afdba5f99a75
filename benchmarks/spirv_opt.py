"""Takes `pass-perf` through the job of docs/tutorial/spirv-tools.md again, with that run's own notes and patch.

    python -m benchmarks.spirv_opt --source FOLDER [--no-build]

FOLDER is Debian's source of spirv-tools 2023.1, which is copied. --no-build checks the set-up and that the patch
applies, and surveys the installed spirv-opt on a small shader.
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmarks._scratch import Scratch, scratch, settings
from passgate._util.resources import shipped
from passgate.analysis.timings.units import duration
from passgate.engine.source.git import git

PASS = "redundancy-elimination"
_RECORD = Path(__file__).resolve().parents[1] / "docs" / "tutorial" / "spirv-tools"
_PATCH = str(_RECORD / "round-1" / "change.diff")


def set_up(here: Scratch, source: Path) -> None:
    shutil.copytree(source, here.root, symlinks=True, dirs_exist_ok=True)
    shutil.copytree(shipped("examples", "spirv-tools"), here.root / "passgate")
    for words in (["init"], ["add", "-A"], ["commit", "--no-verify", "--no-gpg-sign", "-m", "Import spirv-tools"]):
        git(here.root, *words)
    (here.root / "passgate.yaml").write_text(f"target: passgate/target.yaml\npass: {PASS}\ngoal: {{gain: 80%}}\n")
    git(here.root, "apply", "--check", _PATCH)
    here.passgate("doctor", "pass-perf")


def survey(here: Scratch) -> str:
    # It is refused after its timings, at the profile, since Debian's binary is stripped.
    here.passgate("start", "pass-survey", *settings("workload.size=500", "scale.enabled=false"), code=3)
    mean = duration(here.facts("timings")["average"]["mean_us"])
    return f"Nothing was built. The patch applies, and the installed `spirv-opt` spends {mean} in `{PASS}` at size 500."


def optimise(here: Scratch) -> str:
    here.passgate("start", "pass-perf", *settings("scale.enabled=false"), code=4)
    for step, note in (("understand", _RECORD / "understand.md"), ("analysis", _RECORD / "round-1" / "analysis.md")):
        here.passgate("submit", step, note)
        here.passgate("run", code=4)
    git(here.root, "apply", _PATCH)
    here.passgate("submit", "edit")
    here.passgate("run")
    facts = here.facts("measure")
    facts = facts if facts["verdict"] == "faster" else here.facts("remeasure")
    before, after = (facts[side]["peak_bytes"] / 1e6 for side in ("before", "after"))
    return (
        f"`{PASS}` in [this job](spirv-tools.md): {facts['result']}\n"
        f"The output is the baseline's on the workload and {here.facts('corpus')['agreed']} other inputs, and "
        f"{here.facts('tests')['passed']} unit tests pass. Peak memory went from {before:.0f} MB to {after:.0f} MB."
    )


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--no-build", action="store_true")
    args = parser.parse_args(argv)
    with scratch() as here:
        set_up(here, args.source)
        print(survey(here) if args.no_build else optimise(here))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
