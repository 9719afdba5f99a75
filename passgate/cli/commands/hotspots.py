"""List the hot functions of a profile: perf.data, the text of `perf script`, gperftools' file, or folded stacks."""

from __future__ import annotations

import argparse
from dataclasses import asdict
from pathlib import Path

from passgate.analysis.profile.advice import advice_text
from passgate.analysis.profile.bound import Bound, bound
from passgate.analysis.profile.hotspots import Function, Hotspot, charged, functions
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.selection import Selection, select
from passgate.cli.output import emit, table
from passgate.cli.verdicts import add_strict
from passgate.errors import Exit, InputError

_EXPLAINED = 5


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--pass", dest="pass_name", metavar="P", help="count only the samples inside this Pass")
    parser.add_argument("--frame", metavar="RE", help="count only the samples under a function that matches")
    parser.add_argument("--event", metavar="E", help="the event to count, where several were recorded")
    parser.add_argument("--top", type=int, default=10, metavar="N", help="rows in each table (10); JSON holds all")
    parser.add_argument(
        "--library",
        action="append",
        default=[],
        metavar="RE",
        help="charge these functions or modules to their callers",
    )
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    if args.top < 1:
        raise InputError(f"--top must be at least 1, not {args.top}.")
    chosen = select(args.file, args.pass_name, args.frame, args.event)
    profile = chosen.profile
    sampled, hotspots = functions(profile), charged(profile, args.library)
    limit = None if chosen.reasons else bound(profile)
    data = {
        "verdict": chosen.verdict,
        "reasons": chosen.reasons,
        "warnings": chosen.warnings,
        "notes": profile.notes,
        "pass": args.pass_name,
        "event": profile.event,
        "samples": profile.samples,
        "total_samples": chosen.total_samples,
        "seconds": profile.seconds,
        "counters": profile.counters,
        "bound": asdict(limit) if limit else None,
        "samples_by_pass": chosen.samples_by_pass,
        "functions": [asdict(function) for function in sampled],
        "charged": [asdict(hotspot) for hotspot in hotspots],
    }
    parts = [_headline(chosen, args.pass_name or args.frame)]
    if profile.samples:
        top = hotspots[: args.top]
        parts += [_charged_table(top), *map(_explain, top[:_EXPLAINED]), _self_table(sampled, args.top)]
    parts.append(_remarks(chosen, limit))
    emit(args, data, "\n\n".join(parts))
    return Exit.REFUSED if chosen.reasons else Exit.FAILED if chosen.warnings and args.strict else Exit.OK


def _headline(chosen: Selection, name: str | None) -> str:
    profile = chosen.profile
    inside = f" of {chosen.total_samples:,} samples are inside {name}" if name else " samples"
    facts = [profile.event, f"{profile.seconds:.2f} s" if profile.seconds else None]
    return f"{profile.samples:,}{inside}" + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")


def _charged_table(hotspots: list[Hotspot]) -> str:
    rows = [(f"{h.share_pct:.1f}%", f"{h.self_pct:.1f}%", f"{h.total_pct:.1f}%", h.short, h.module) for h in hotspots]
    heading = ("Charged", "Self", "Total", "Function", "Module")
    return "With library time charged to its caller:\n" + table([heading, *rows], ">>>")


def _explain(hotspot: Hotspot) -> str:
    lines = [f"{hotspot.short}: {hotspot.cause}"]
    for label, shares in (("called by", hotspot.callers), ("time in", hotspot.leaves)):
        if shares:
            lines.append(f"  {label:<10}" + ", ".join(f"{name} {share:.0f}%" for name, share in shares[:3]))
    return "\n".join([*lines, f"  {'try':<10}{advice_text(hotspot.advice[0])[1]}"])


def _self_table(sampled: list[Function], top: int) -> str:
    rows = [
        (f"{f.self_pct:.1f}%", str(f.self), str(f.total), short_name(f.name), f.module) for f in sampled[:top] if f.self
    ]
    return "As sampled:\n" + table([("Share", "Self", "Total", "Function", "Module"), *rows], ">>>")


def _remarks(chosen: Selection, limit: Bound | None) -> str:
    lines = [f"{'Probably bound' if limit.inferred else 'Bound'} by {limit.kind}: {limit.reason}"] if limit else []
    for label, texts in (
        ("Note", chosen.profile.notes),
        ("Warning", chosen.warnings),
        ("Inconclusive", chosen.reasons),
    ):
        lines += [f"{label}: {text}" for text in texts]
    return "\n".join(lines)
