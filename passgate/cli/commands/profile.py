"""Say where the time goes in the output of msprof, torch_npu.profiler or msOpProf, and compare it with a baseline."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from passgate._util.columns import table
from passgate._util.outputs import check_all, optional
from passgate.analysis.npu.analyse import analyse
from passgate.analysis.npu.model import NpuProfile, Operator, Share
from passgate.analysis.npu.snapshot import snapshot_output, write_snapshot
from passgate.analysis.timings.units import duration
from passgate.cli.output import say
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import InputError
from passgate.language import joined, phrase, t, translated

_OPERATORS, _ROWS = 10, 3


def percentage(text: str) -> float:
    return float(text.removesuffix("%")) / 100


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="PATH", help=t("a profiler's folder, at any level, or a CSV from it"))
    add("--baseline", type=Path, metavar="SNAPSHOT_OR_PROFILE", help=t("exit 1 if slower than this"))
    add("--max-slowdown", type=percentage, metavar="PCT", help=t("the slowdown allowed, in percent (5)"))
    add("--snapshot", type=Path, metavar="OUT", help=t("write a snapshot for later comparisons"))
    add("--timeline", type=Path, metavar="SVG", help=t("draw the timeline"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    if args.max_slowdown is not None and not args.baseline:
        raise InputError(t("--max-slowdown has nothing to compare with. Add --baseline SNAPSHOT_OR_PROFILE."))
    timeline = optional(args.timeline, phrase("timeline"))
    check_all(args.snapshot and snapshot_output(args.snapshot), timeline, inputs=(args.path,))
    result = analyse(args.path, args.baseline, 0.05 if args.max_slowdown is None else args.max_slowdown)
    if not result.pace and (args.snapshot or timeline):
        say(t("The profile is empty, so no snapshot or timeline was written."))
    if result.pace and args.snapshot and not write_snapshot(result, args.snapshot):
        say(t("{} is kept, since the comparison with it did not pass.", args.snapshot))
    if result.pace and timeline:
        from passgate.analysis.npu.timeline import draw

        with timeline.writing() as path:
            draw(result, path)
    return conclude(args, result, "\n\n".join(filter(None, _sections(result))))


def _sections(result: NpuProfile) -> Iterator[str]:
    yield joined([translated(result.verdict), result.summary], ": ", "：")
    yield _times(result)
    operators = []
    for each in result.operators[:_OPERATORS]:
        pipe = f"{each.busiest_pipe} {each.busiest_ratio or 0:.2f}" if each.busiest_pipe else ""
        operators.append((each.type, *_figures(each), t("hot") if each.hot else "", pipe))
    yield _table((t("Operator"), t("Count"), t("Time"), t("Share"), "", t("Busiest pipe")), operators, "<>>>")
    for title, shares in (
        (t("Gaps gather at (share of idle)"), result.gaps.places if result.gaps else []),
        (t("Format conversion"), result.conversions),
        (t("On AI CPU"), result.ai_cpu),
        (t("Fusion candidate"), result.fusion),
        (t("Second-stream candidate"), result.second_stream),
    ):
        yield _table((title, t("Count"), t("Time"), t("Share")), [(one.name, *_figures(one)) for one in shares[:_ROWS]])
    if len(result.devices) > 1:
        spent = attrgetter("span_us", "compute_us", "communication_us", "idle_us")
        times = [(device.label, *map(duration, spent(device))) for device in result.devices]
        yield _table((t("Timeline"), t("Span"), t("Compute"), t("Communication"), t("Idle")), times)
    if comparison := result.comparison:
        changes = []
        for c in dict.fromkeys(comparison.measures + comparison.operators[:_ROWS]):
            name = translated(c.name) if c in comparison.measures and result.kind != "kernel" else c.name
            change = t("new") if c.change_pct is None else f"{c.change_pct:+.1f}%"
            changes.append((name, duration(c.old_us), duration(c.new_us), change))
        yield _table((t("Against the baseline"), t("Before"), t("Now"), t("Change")), changes)
    reasons = result.reasons[bool(result.pace) :]  # the summary holds the first
    for title, lines in ((t("Findings:"), reasons), (t("Notes:"), result.notes), (t("Try:"), result.advice)):
        yield "\n  - ".join([title, *lines]) if lines else ""


def _times(result: NpuProfile) -> str:
    rows = [(t("Span"), result.span_us), (t("Computing"), result.compute_busy_us)]
    if result.communication and result.communication.count:
        rows.append((t("Communication, not overlapped"), result.communication.exposed_us))
    rows.append((t("Idle"), result.idle_us))
    cells = [(name, duration(us), f"{100 * us / (result.span_us or 1):.1f}%") for name, us in rows if us is not None]
    if host := result.host:
        copies = [us for us in (host.transfer_us, host.device_transfer_us) if us is not None]
        for name, times in ((t("Host API calls"), list(host.api_us.values())), (t("Transfers"), copies)):
            cells.append((name, duration(max(times)) if times else t("not recorded"), ""))
    if result.cores and result.cores.cube_utilisation_pct:
        cells.append((t("Cube utilisation"), "", f"{result.cores.cube_utilisation_pct:.1f}%"))
    return table(cells, "<>>")


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], align: str = "<>>>>") -> str:
    return table([head, *rows], align) if rows else ""


def _figures(each: Operator | Share) -> tuple[str, str, str]:
    return str(each.count), duration(each.total_us), f"{each.share_pct:.1f}%"
