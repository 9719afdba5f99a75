"""List the hot functions and lines of a profile: perf.data, `perf script` text, gperftools' file, or folded stacks."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from passgate._util.columns import table, width
from passgate.analysis.profile.advice import advice_text
from passgate.analysis.profile.bound import Bound, bound
from passgate.analysis.profile.hotspots import Function, Hotspot, charged, functions
from passgate.analysis.profile.lines import HotLine, hot_calls, hot_lines, located
from passgate.analysis.profile.names import short_name
from passgate.analysis.profile.selection import Selection, remarks, select
from passgate.analysis.profile.sources import Sources
from passgate.cli.output import emit
from passgate.cli.verdicts import add_strict, exit_code
from passgate.errors import InputError
from passgate.language import listed, phrase, t

_EXPLAINED = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--pass", dest="pass_name", metavar="P", help=t("count only the samples inside this Pass"))
    add("--frame", metavar="RE", help=t("count only the samples under a function that matches"))
    add("--event", metavar="E", help=t("the event to count, where several were recorded"))
    add("--top", type=int, default=10, metavar="N", help=t("rows in each table (10); JSON holds all"))
    add("--library", action="append", default=[], metavar="RE", help=t("charge these functions or modules to callers"))
    add("--source", type=Path, default=Path(), metavar="DIR", help=t("where relative source paths start (here)"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    if args.top < 1:
        raise InputError(t("--top must be at least 1, not {}.", args.top))
    if not args.source.is_dir():
        raise InputError(t("--source must be a folder, and {} is not.", args.source))
    sources = Sources(args.source, args.file.stat().st_mtime)
    chosen = select(args.file, args.pass_name, args.frame, args.event, sources)
    profile = located(chosen.profile, sources, args.library)
    chosen, lines, calls = replace(chosen, profile=profile), hot_lines(profile), hot_calls(profile)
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
        "lines": [asdict(line) for line in lines],
        "calls": [asdict(line) for line in calls],
    }
    parts = [_headline(chosen, args.pass_name or args.frame)]
    if profile.samples:
        top = hotspots[: args.top]
        parts += [_charged_table(top), *_line_table(t("Hot lines:"), lines[: args.top])]
        parts += _line_table(t("Most of the time is under these calls, innermost first:"), calls)
        parts += [*map(_explain, top[:_EXPLAINED]), _self_table(sampled[: args.top])]
    parts.append(_remarks(chosen, limit))
    emit(args, data, "\n\n".join(parts))
    return exit_code(args, chosen.verdict)


def _headline(chosen: Selection, name: str | None) -> str:
    profile = chosen.profile
    inside = t("{:,} of {:,} samples are inside {}", profile.samples, chosen.total_samples, name)
    facts = [profile.event, f"{profile.seconds:.2f} s" if profile.seconds else None]
    count = inside if name else t("{:# sample|# samples}", profile.samples)
    return count + (f" ({', '.join(filter(None, facts))})" if any(facts) else "")


def _table(title: str, first: str, rows: Iterable[Sequence[str]]) -> str:
    return f"{title}\n" + table([(first, t("Self"), t("Total"), t("Function"), t("Module")), *rows], ">>>")


def _charged_table(hotspots: list[Hotspot]) -> str:
    rows = [(f"{h.share_pct:.1f}%", f"{h.self_pct:.1f}%", f"{h.total_pct:.1f}%", h.short, h.module) for h in hotspots]
    return _table(t("With library time charged to its caller:"), t("Charged"), rows)


def _line_table(title: str, lines: list[HotLine]) -> list[str]:
    rows = [(f"{at.share_pct:.1f}%", f"{at.total_pct:.1f}%", at.place, at.function, at.source) for at in lines]
    header = t("Charged"), t("Total"), t("Line"), t("Function"), t("Source")
    return [f"{title}\n" + table([header, *rows], ">>")] if lines else []


def _self_table(sampled: list[Function]) -> str:
    rows = [(f"{f.self_pct:.1f}%", str(f.self), str(f.total), short_name(f.name), f.module) for f in sampled if f.self]
    return _table(t("As sampled:"), t("Share"), rows)


def _explain(hotspot: Hotspot) -> str:
    shares = {t("called by"): hotspot.callers, t("time in"): hotspot.leaves}
    texts = {label: listed(f"{name} {share:.0f}%" for name, share in top[:3]) for label, top in shares.items() if top}
    texts[t("try")] = advice_text(hotspot.advice[0])[1]
    lines = (label + " " * (10 - width(label)) + text for label, text in texts.items())
    return "\n  ".join([f"{hotspot.short}: {hotspot.cause}", *lines])


def _remarks(chosen: Selection, limit: Bound | None) -> str:
    lines = remarks(chosen.profile.notes, chosen.warnings, chosen.reasons)
    if limit:
        kind = {"compute": t("compute"), "memory": t("memory"), "io": t("io")}[limit.kind]
        text = phrase("Probably bound by {}: {}") if limit.inferred else phrase("Bound by {}: {}")
        lines.insert(0, t(text, kind, limit.reason))
    return "\n".join(lines)
