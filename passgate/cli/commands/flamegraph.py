"""Draw a profile as a flame graph, or with --diff the change between two, as one self-contained SVG."""

from __future__ import annotations

import argparse
import os
from itertools import chain, count
from pathlib import Path

from passgate._util.outputs import Output, check_all
from passgate.analysis.profile.flamegraph import differential, flamegraph
from passgate.analysis.profile.folded import folded_outputs, save_folded, sidecar
from passgate.analysis.profile.selection import Selection, remarks, select
from passgate.cli.output import emit
from passgate.cli.verdicts import add_strict, exit_code
from passgate.language import phrase, t


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=t("perf.data, `perf script` text, gperftools' file or folded stacks"))
    add("--pass", dest="pass_name", metavar="P", help=t("draw only the samples inside this Pass"))
    add("--frame", metavar="RE", help=t("draw only the samples under a function that matches"))
    add("--event", metavar="E", help=t("the event to draw, where several were recorded"))
    add("--diff", type=Path, metavar="BEFORE", help=t("colour by the change since this profile"))
    add("-o", "--output", type=Path, metavar="OUT", help=t("default: a new flamegraph*.svg here"))
    add("--title", metavar="T")
    add("--folded", type=Path, metavar="OUT", help=t("also write folded stacks, and OUT.json beside them"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    output = args.output or _unused_name("diff_flamegraph" if args.diff else "flamegraph")
    graph, inputs = Output(output, phrase("flame graph")), [args.file, *filter(None, [args.diff])]
    stacks = folded_outputs(args.folded) if args.folded else ()
    check_all(graph, *stacks, inputs=(*inputs, *map(sidecar, inputs)))
    chosen = select(args.file, args.pass_name, args.frame, args.event)
    before = select(args.diff, args.pass_name, args.frame, args.event) if args.diff else None
    sides = [(args.file, chosen), *([(args.diff, before)] if before else [])]
    reasons = [f"{path}: {text}" for path, side in sides for text in side.reasons]
    warnings = [f"{path}: {text}" for path, side in sides for text in side.warnings]
    notes = [f"{path}: {text}" for path, side in sides for text in side.profile.notes]
    if before and not reasons and None in (before.profile.seconds, chosen.profile.seconds):
        warnings.append(t("A profile does not say how long a sample is, so both are taken to have the same rate."))

    drawn = bool(chosen.profile.samples or (before and before.profile.samples and chosen.total_samples))
    if drawn:
        graph.write(_draw(args, chosen, before))
        if args.folded:
            save_folded(chosen.profile, args.folded)
    verdict = "inconclusive" if reasons else "warning" if warnings else "pass"
    data = {
        "verdict": verdict,
        "reasons": reasons,
        "warnings": warnings,
        "notes": notes,
        "samples": chosen.profile.samples,
        "seconds": chosen.profile.seconds,
        "output": str(output.absolute()) if drawn else None,
        "folded": str(args.folded.absolute()) if drawn and args.folded else None,
    }
    written = [t("Wrote {}", path) for path in (output, args.folded) if drawn and path]
    emit(args, data, "\n".join([*written, *remarks(notes, warnings, reasons)]))
    return exit_code(args, verdict)


def _draw(args: argparse.Namespace, chosen: Selection, before: Selection | None) -> str:
    title = args.title or args.pass_name or args.frame
    if before:
        names = f"{args.diff.name} → {args.file.name}"
        return differential(before.profile, chosen.profile, title or t("Before and after"), names)
    return flamegraph(chosen.profile, title or t("Flame graph"), args.file.name)


def _unused_name(stem: str) -> Path:
    names = chain([f"{stem}.svg"], (f"{stem}-{number}.svg" for number in count(2)))
    return Path(next(name for name in names if not os.path.lexists(name)))
