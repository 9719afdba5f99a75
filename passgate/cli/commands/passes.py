"""Rank the Passes in a compiler's log, against a target that grows with the number of ops."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import astuple, fields
from datetime import UTC, datetime
from pathlib import Path

from passgate._util.columns import table
from passgate.analysis.timings.model import Ending
from passgate.analysis.timings.ranking import Goal, PassRow
from passgate.analysis.timings.read import READERS, read_any
from passgate.analysis.timings.summary import Summary, summarise
from passgate.analysis.timings.units import UNITS, duration
from passgate.cli.output import printable
from passgate.cli.verdicts import add_strict, conclude
from passgate.errors import InputError
from passgate.language import listed, phrase, sentences, t, translated


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG_OR_DIR", help=t("log files, or folders that hold them"))
    add("--compare", action="append", type=Path, metavar="OLD", help=t("an earlier log of the same workload"))
    add("--ops-threshold", type=int, default=Goal.ops, metavar="N", help=t("the target's size (%(default)s)"))
    add("--time-threshold", type=float, default=Goal.seconds, metavar="S", help=t("the target's seconds (%(default)s)"))
    add("--pass", dest="pass_name", metavar="P", help=t("show and judge this Pass alone"))
    add("--last-pass", metavar="P", help=t("the Pass that ends the pipeline, for a log that does not record its end"))
    add("--clean-exit", action="store_true", help=t("the compiler exited with 0: also for such a log"))
    add("--reader", choices=READERS, help=t("the log's format (default: recognised from the log)"))
    add("--pattern", metavar="REGEX", help=t("a timing line: groups name and time, and perhaps unit, function and ops"))
    add("--unit", metavar="U", help=t("the unit of its times, if the line names none: {}", listed(UNITS)))
    add("--ops-pattern", metavar="REGEX", help=t("a line that gives a size: group ops, and perhaps function"))
    add("--csv", type=Path, metavar="FILE", help=t("also write the table to this file"))
    add("--save-in", type=Path, metavar="DIR", help=t("also save the text there, as pass_perf_<time>.log"))
    add("--list-files", action="store_true", help=t("name the files that were read"))
    add_strict(parser)


def main(args: argparse.Namespace) -> int:
    goal = Goal(args.ops_threshold, args.time_threshold)
    how = args.reader, (args.pattern, args.unit, args.ops_pattern), Ending(args.clean_exit, args.last_pass)
    timings, old = read_any(args.logs, *how), args.compare and read_any(args.compare, *how)
    result = summarise(timings, goal, args.pass_name, old)
    files = [*timings.files, *(old.files if old else [])]
    if args.csv:
        from passgate._util.outputs import Output, check_all  # which take a tenth of the time to start
        from passgate.analysis.tables import write_csv

        output = Output(args.csv, phrase("table of Passes"))
        check_all(output, inputs=tuple(files))
        with output.writing() as path:
            write_csv(path, (each.name for each in fields(PassRow)), map(astuple, result.passes), encoding="utf-8-sig")
    listing = ["\n  ".join([t("Files read:"), *map(str, files)])] if args.list_files and files else []
    text = "\n\n".join([*listing, *_sections(result)])
    if args.save_in:
        _save(args.save_in, text)
    return conclude(args, result, text)


def _sections(result: Summary) -> Iterator[str]:
    if result.passes:
        yield from (sentences(_heading(result)), _pass_table(result))
    for name, rows in result.steps.items():
        lines = [(r.step, str(r.count), duration(r.total_us), f"{r.share_pct:.1f}%", duration(r.mean_us)) for r in rows]
        yield table([(t("Timers in {}", name), t("Count"), t("Total"), t("Share"), t("Mean")), *lines], "<>>>>")
    if comparison := result.comparison:
        if comparison.only_old:
            yield t("Only in the old log: {}", listed(comparison.only_old))
        if comparison.only_new:
            yield t("Only in the new log: {}", listed(comparison.only_new))
        if comparison.repeats != 1:
            yield t("The new logs hold {:.3g} times as many runs as the old. The gain is per run.", comparison.repeats)
        elif recounted := [change.in_words() for change in comparison.changes if change.old_count != change.new_count]:
            yield "\n".join(recounted)
        yield comparison.caution
    yield from result.caveats
    yield "\n  ".join([t("Verdict: {}", translated(result.verdict)), *result.reasons])


def _heading(result: Summary) -> Iterator[str]:
    if sizes := sorted(set(result.functions.values())):
        span = t("{:,} to {:,}", sizes[0], sizes[-1]) if sizes[1:] else f"{sizes[0]:,}"
        yield t("{} function(s) of {} ops, in {} file(s).", len(result.functions), span, len(result.files))
        yield t("Target: {:g} s per {:,} ops.", result.goal.seconds, result.goal.ops)
    else:
        yield t("No op count, in {} file(s).", len(result.files))
    if result.resolution_us > 1:
        yield t("Times are logged in steps of {}.", duration(result.resolution_us))
    if sum(row.total_us for row in result.passes) > result.total_us + len(result.passes) * result.resolution_us / 2:
        yield t("A Pass's time includes the Passes inside it. Shares are of {} in all.", duration(result.total_us))


def _pass_table(result: Summary) -> str:
    lines = [["Pass", t("Count"), t("Total"), t("Share"), t("Mean"), t("Min"), t("Max"), t("Target"), t("Status")]]
    statuses = {True: t("met"), False: t("MISSED"), None: "-"}
    for row in result.passes:
        times = ("-" if us is None else duration(us) for us in (row.mean_us, row.min_us, row.max_us, row.target_us))
        share, status = f"{row.share_pct:.1f}%", statuses[row.meets_target]
        lines.append([row.name, str(row.count), duration(row.total_us), share, *times, status])
    if result.comparison:
        changes = {change.name: change for change in result.comparison.changes}
        lines[0] += [t("Old count"), t("Old total"), t("Old mean"), t("Gain")]
        for line in lines[1:]:
            old = changes.get(line[0])
            line += [str(old.old_count), duration(old.old_total_us), duration(old.old_mean_us)] if old else ["-"] * 3
            line.append(f"{old.gain_pct:+.1f}%" if old and old.gain_pct is not None else "-")
    return table(lines, "<>>>>>>><>>>>")


def _save(folder: Path, text: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(t("{} is a file, so the table cannot be saved in it. Name a folder.", folder))
    folder.mkdir(parents=True, exist_ok=True)
    # Appended, so that a second run in the same second keeps the first one's table.
    with (folder / f"pass_perf_{datetime.now(UTC):%Y%m%d_%H%M%S}.log").open("a", encoding="utf-8") as file:
        print(printable(text), file=file)
