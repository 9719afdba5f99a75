"""Find the nodes to keep in fp32 for real language models, and judge each list on inputs that the search did not use.

Usage: python -m benchmarks.cure --python PYTHON [--folder FOLDER] [--only NAME]

PYTHON has torch, transformers and onnx, and exports the models. Exports that FOLDER already holds are used again.
Exits 1 if a model gets no list, or if its list fails on most of the other inputs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from passgate.analysis.models.dry_run import HEADROOM, dry_run
from passgate.analysis.models.keep_dtype import FILE, read_list, write_list
from passgate.analysis.models.samples import read_sampled

MODELS = {
    "flan-t5-small": "google/flan-t5-small",
    "SmolLM2-135M": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "t5-small": "google-t5/t5-small",
}
CASES = [("flan-t5-small", 1), *((name, HEADROOM) for name in MODELS)]


def worst(result):
    errors = [each.rel_l2 if each.compared == each.elements else float("nan") for each in result.outputs.values()]
    return max(errors, default=float("nan"))


def row(name, headroom, folder, python):
    """The table's row, and whether the list held."""
    if not (folder / "model.onnx").exists():
        script = Path(__file__).with_name("_export_onnx.py")
        subprocess.run([python, script, MODELS[name], folder], check=True, stdout=sys.stderr)
    sample, *others = sorted(folder.glob("*.npz"))
    model = read_sampled(folder / "model.onnx", {}, {}, lambda: sample)
    began = time.process_time()
    plain = dry_run(model, sample, headroom=headroom)
    seconds = time.process_time() - began
    if not (cure := plain.cure):
        return f"| {name} | {worst(plain):.2g} | {headroom:g} | no list | | | {seconds:.0f} s |", False
    print(name, *plain.reasons, cure.summary, cure.operators, sep="\n  ", file=sys.stderr)
    write_list(cure.nodes, folder / FILE)
    unseen = [dry_run(model, other, keep=read_list(model, folder / FILE), search_seconds=0) for other in others]
    print(
        *(f"  {other.name}: {each.verdict} {worst(each):.2g}" for other, each in zip(others, unseen, strict=True)),
        file=sys.stderr,
    )
    held = sum(each.verdict in ("pass", "warning") for each in unseen)
    kept = f"{len(cure.nodes)} of {cure.model_nodes:,} ({len(cure.nodes) / cure.model_nodes:.1%})"
    elsewhere = f"{held} of {len(unseen)}; {max(map(worst, unseen)):.2g}"
    cells = name, f"{worst(plain):.2g}", f"{headroom:g}", kept, f"{cure.rel_l2:.2g}", elsewhere, f"{seconds:.0f} s"
    return f"| {' | '.join(cells)} |", held > len(unseen) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python", required=True)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--only", choices=MODELS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="cure-") as scratch:
        folder, cases = args.folder or Path(scratch), [case for case in CASES if args.only in (None, case[0])]
        rows = [row(name, headroom, folder / name, args.python) for name, headroom in cases]
    print("Relative L2 errors of the logits against fp32; the tolerance is 0.02.\n")
    print("| Model | All in fp16 | Headroom | Nodes kept | With them | Other texts within it; the worst | CPU time |")
    print("|---|--:|--:|--:|--:|--:|--:|", *(text for text, _ in rows), sep="\n")
    return int(not all(held for _, held in rows))


if __name__ == "__main__":
    sys.exit(main())
