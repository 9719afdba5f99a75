"""Draw a profile as a flame graph, or with --diff the change between two, as one self-contained SVG."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from passgate._util.outputs import Output, check_all
from passgate.analysis.profile.flamegraph import differential, flamegraph
from passgate.analysis.profile.folded import folded_outputs, save_folded, sidecar
from passgate.analysis.profile.selection import Selection, select
from passgate.cli.output import emit
from passgate.cli.verdicts import add_strict
from passgate.errors import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="perf.data, `perf script` text, gperftools' file or folded stacks"
    )
    parser.add_argument("--pass", dest="pass_name", metavar="P", help="draw only the samples inside this Pass")
    parser.add_argument("--frame", metavar="RE", help="draw only the samples under a function that matches")
    parser.add_argument("--event", metavar="E", help="the event to draw, where several were recorded")
    parser.add_argument("--diff", type=Path, metavar="BEFORE", help="colour by the change since this profile")
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help="default: a new flamegraph*.svg here")
    parser.add_argument("--title", metavar="T")
    parser.add_argument("--folded", type=Path, metavar="OUT", help="also write folded stacks, and OUT.json beside them")
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    output = args.output or _unused_name("diff_flamegraph" if args.diff else "flamegraph")
    graph, inputs = Output(output, "flame graph"), [args.file, *filter(None, [args.diff])]
    stacks = folded_outputs(args.folded) if args.folded else ()
    check_all(graph, *stacks, inputs=(*inputs, *map(sidecar, inputs)))
    chosen = select(args.file, args.pass_name, args.frame, args.event)
    before = select(args.diff, args.pass_name, args.frame, args.event) if args.diff else None
    sides = [(args.file, chosen), *([(args.diff, before)] if before else [])]
    reasons = [f"{path}: {text}" for path, side in sides for text in side.reasons]
    warnings = [f"{path}: {text}" for path, side in sides for text in side.warnings]
    notes = [f"{path}: {text}" for path, side in sides for text in side.profile.notes]
    if before and not reasons and None in (before.profile.seconds, chosen.profile.seconds):
        warnings.append("A profile does not say how long a sample is, so both are taken to have the same rate.")

    written = []
    drawn = bool(chosen.profile.samples or (before and before.profile.samples and chosen.total_samples))
    if drawn:
        graph.write(_draw(args, chosen, before))
        written.append(output)
        if args.folded:
            save_folded(chosen.profile, args.folded)
            written.append(args.folded)
    data = {
        "verdict": "inconclusive" if reasons else "warning" if warnings else "pass",
        "reasons": reasons,
        "warnings": warnings,
        "notes": notes,
        "samples": chosen.profile.samples,
        "seconds": chosen.profile.seconds,
        "output": str(output.absolute()) if drawn else None,
        "folded": str(args.folded.absolute()) if drawn and args.folded else None,
    }
    lines = {"Wrote": [str(path) for path in written], "Note:": notes, "Warning:": warnings, "Inconclusive:": reasons}
    emit(args, data, "\n".join(f"{label} {text}" for label, texts in lines.items() for text in texts))
    return Exit.REFUSED if reasons else Exit.FAILED if warnings and args.strict else Exit.OK


def _draw(args: argparse.Namespace, chosen: Selection, before: Selection | None) -> str:
    title = args.title or args.pass_name or args.frame
    if before:
        return differential(
            before.profile, chosen.profile, title or "Before and after", f"{args.diff.name} → {args.file.name}"
        )
    return flamegraph(chosen.profile, title or "Flame graph", args.file.name)


def _unused_name(stem: str) -> Path:
    path, number = Path(f"{stem}.svg"), 1
    while os.path.lexists(path):
        number += 1
        path = Path(f"{stem}-{number}.svg")
    return path
