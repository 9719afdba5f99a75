"""Say where the time goes in the output of msprof, torch_npu.profiler or msOpProf, and compare it with a baseline."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate._util.outputs import Output, check_all, optional
from passgate.analysis.npu.analyse import analyse
from passgate.analysis.npu.model import NpuProfile, Share
from passgate.analysis.npu.snapshot import snapshot_output, write_snapshot
from passgate.analysis.timings.units import duration
from passgate.cli.output import say, table
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import InputError

_OPERATORS, _ROWS = 10, 3


def percentage(text: str) -> float:
    return float(text.removesuffix("%")) / 100


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a profiler's folder, at any level, or a CSV from it")
    parser.add_argument("--baseline", type=Path, metavar="SNAPSHOT_OR_PROFILE", help="exit 1 if slower than this")
    parser.add_argument("--max-slowdown", type=percentage, metavar="PCT", help="the slowdown allowed, in percent (5)")
    parser.add_argument("--snapshot", type=Path, metavar="OUT", help="write a snapshot for later comparisons")
    parser.add_argument("--timeline", type=Path, metavar="SVG", help="draw the timeline")
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    if args.max_slowdown is not None and not args.baseline:
        raise InputError("--max-slowdown has nothing to compare with. Add --baseline SNAPSHOT_OR_PROFILE.")
    timeline = optional(args.timeline, "timeline")
    check_all(args.snapshot and snapshot_output(args.snapshot), timeline, inputs=(args.path,))
    result = analyse(args.path, args.baseline, 0.05 if args.max_slowdown is None else args.max_slowdown)
    if result.pace:
        _write(args, result, timeline)
    elif args.snapshot or args.timeline:
        say("The profile is empty, so no snapshot or timeline was written.")
    return conclude(args, result, "\n\n".join(filter(None, _sections(result))))


def _write(args: argparse.Namespace, result: NpuProfile, timeline: Output | None) -> None:
    if args.snapshot:
        is_baseline = args.baseline and args.snapshot.resolve() == args.baseline.resolve()
        # Otherwise a build that failed would pass when it is run again.
        if is_baseline and result.verdict in ("fail", "inconclusive"):
            say(f"{args.snapshot} is kept, since the comparison with it did not pass.")
        else:
            write_snapshot(result, args.snapshot)
    if timeline:
        from passgate.analysis.npu.timeline import draw

        with timeline.writing() as path:
            draw(result, path)


def _sections(result: NpuProfile) -> Iterator[str]:
    yield f"{result.verdict}: {result.summary}"
    yield _times(result)
    yield _table(
        ("Operator", "Count", "Time", "Share", "", "Busiest pipe"),
        [
            (
                each.type,
                str(each.count),
                duration(each.total_us),
                f"{each.share_pct:.1f}%",
                "hot" if each.hot else "",
                f"{each.busiest_pipe} {each.busiest_ratio or 0:.2f}" if each.busiest_pipe else "",
            )
            for each in result.operators[:_OPERATORS]
        ],
        "<>>>",
    )
    yield _shares("Gaps gather at (share of idle)", result.gaps.places if result.gaps else [])
    yield _shares("Format conversion", result.conversions)
    yield _shares("On AI CPU", result.ai_cpu)
    yield _shares("Fusion candidate", result.fusion)
    yield _shares("Second-stream candidate", result.second_stream)
    if len(result.devices) > 1:
        yield _table(
            ("Timeline", "Span", "Compute", "Communication", "Idle"),
            [
                (each.label, *map(duration, (each.span_us, each.compute_us, each.communication_us, each.idle_us)))
                for each in result.devices
            ],
        )
    if comparison := result.comparison:
        yield _table(
            ("Against the baseline", "Before", "Now", "Change"),
            [
                (
                    c.name,
                    duration(c.old_us),
                    duration(c.new_us),
                    "new" if c.change_pct is None else f"{c.change_pct:+.1f}%",
                )
                for c in dict.fromkeys(comparison.measures + comparison.operators[:_ROWS])
            ],
        )
    reasons = [reason for reason in result.reasons if reason not in result.summary]
    for title, lines in (("Findings", reasons), ("Notes", result.notes), ("Try", result.advice)):
        yield "\n  - ".join([f"{title}:", *lines]) if lines else ""


def _times(result: NpuProfile) -> str:
    rows = [("Span", result.span_us), ("Computing", result.compute_busy_us)]
    if result.communication and result.communication.count:
        rows.append(("Communication, not overlapped", result.communication.exposed_us))
    rows.append(("Idle", result.idle_us))
    cells = [(name, duration(us), f"{100 * us / (result.span_us or 1):.1f}%") for name, us in rows if us is not None]
    if host := result.host:
        copies = [us for us in (host.transfer_us, host.device_transfer_us) if us is not None]
        for name, times in (("Host API calls", list(host.api_us.values())), ("Transfers", copies)):
            cells.append((name, duration(max(times)) if times else "not recorded", ""))
    if result.cores and result.cores.cube_utilisation_pct:
        cells.append(("Cube utilisation", "", f"{result.cores.cube_utilisation_pct:.1f}%"))
    return table(cells, "<>>")


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], align: str = "<>>>>") -> str:
    return table([head, *rows], align) if rows else ""


def _shares(title: str, shares: Sequence[Share]) -> str:
    rows = [(each.name, str(each.count), duration(each.total_us), f"{each.share_pct:.1f}%") for each in shares[:_ROWS]]
    return _table((title, "Count", "Time", "Share"), rows)
