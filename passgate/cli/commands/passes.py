"""Rank the Passes in a compiler's log, against a target that grows with the number of ops."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from dataclasses import asdict, astuple, fields
from datetime import UTC, datetime
from pathlib import Path

from passgate._util.outputs import Output, check_all
from passgate.analysis.tables import write_csv
from passgate.analysis.timings import regex
from passgate.analysis.timings.compare import Change, Comparison, compare
from passgate.analysis.timings.model import Timings
from passgate.analysis.timings.ranking import Goal, PassRow, StepRow, rank, step_totals
from passgate.analysis.timings.read import READERS, read_timings, recognise
from passgate.analysis.timings.units import duration
from passgate.cli.output import emit, printable, table
from passgate.errors import Exit, Inconclusive, InputError

_STATUS = {True: "met", False: "MISSED", None: "-"}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("logs", nargs="+", type=Path, metavar="LOG_OR_DIR", help="log files, or folders that hold them")
    add("--compare", action="append", type=Path, metavar="OLD", help="an earlier log of the same workload")
    add("--ops-threshold", type=int, default=Goal.ops, metavar="N", help="the target's size (default: %(default)s)")
    add("--time-threshold", type=float, default=Goal.seconds, metavar="S", help="its seconds (default: %(default)s)")
    add("--pass", dest="pass_name", metavar="P", help="show and judge this Pass alone")
    add("--last-pass", metavar="P", help="the Pass that ends the pipeline, for a log that does not record its end")
    add("--clean-exit", action="store_true", help="the compiler exited with 0: also for such a log")
    add("--reader", choices=READERS, help="the log's format (default: recognised from the log)")
    add("--pattern", metavar="REGEX", help="a timing line: groups name and time, and perhaps unit, function and ops")
    add("--unit", metavar="U", help=f"the unit of its times, if the line names none: {', '.join(regex.UNITS)}")
    add("--ops-pattern", metavar="REGEX", help="a line that gives a size: group ops, and perhaps function")
    add("--csv", type=Path, metavar="FILE", help="also write the table to this file")
    add("--save-in", type=Path, metavar="DIR", help="also save the text there, as pass_perf_<time>.log")
    add("--list-files", action="store_true", help="name the files that were read")
    add("--strict", action="store_true", help="exit 1 on a warning")


def main(args: argparse.Namespace) -> int:
    goal = Goal(args.ops_threshold, args.time_threshold)
    timings = _read(args, args.logs)
    old = _read(args, args.compare) if args.compare else None
    rows = [row for row in rank(timings, goal) if args.pass_name in (None, row.name)]
    timed_inside = sorted({timer.pass_name for timer in timings.steps if args.pass_name in (None, timer.pass_name)})
    steps = {name: step_totals(timings, name) for name in timed_inside}
    problems = timings.problems if args.pass_name is None else timings.problems_for(args.pass_name)

    refusals = [problem.message for problem in problems]
    comparison = None
    try:
        comparison = compare(old, timings) if old else None
    except Inconclusive as refusal:
        refusals.append(str(refusal))
    warnings = [] if problems else _warnings(rows)
    if comparison and comparison.only_old and not args.pass_name:
        warnings.append(f"Timed in the old log and not in the new: {', '.join(comparison.only_old)}.")
    verdict = "inconclusive" if refusals else "warning" if warnings else "pass"

    files = [*timings.files, *(old.files if old else [])]
    if args.csv:
        _write_csv(args.csv, rows, files)
    data = {
        "verdict": verdict,
        "reasons": refusals + warnings,
        "complete": timings.complete,
        "problems": [asdict(problem) for problem in problems],
        "caveats": timings.caveats,
        "skipped": timings.skipped,
        "goal": asdict(goal),
        "functions": timings.functions,
        "resolution_us": timings.resolution_us,
        "total_us": sum(execution.us for execution in timings.executions),
        "passes": [asdict(row) for row in rows],
        "steps": {name: [asdict(row) for row in totals] for name, totals in steps.items()},
        "comparison": asdict(comparison) if comparison else None,
        "files": [str(file) for file in timings.files],
    }
    parts = ["\n".join(["Files read:", *(f"  {file}" for file in files)])] if args.list_files and files else []
    parts += [_heading(timings, goal), _pass_table(rows, comparison)] if rows else []
    parts += [_step_table(name, totals) for name, totals in steps.items()]
    parts += _comparison_notes(comparison) if comparison else []
    parts += [*timings.caveats, "\n".join([f"Verdict: {verdict}", *(f"  {text}" for text in refusals + warnings)])]
    text = "\n\n".join(parts)
    if args.save_in:
        _save(args.save_in, text)
    emit(args, data, text)
    return Exit.REFUSED if refusals else Exit.FAILED if warnings and args.strict else Exit.OK


def _read(args: argparse.Namespace, logs: Sequence[Path]) -> Timings:
    settings = (args.pattern, args.unit, args.ops_pattern)
    if any(settings) and args.reader not in (None, "regex"):
        raise InputError(
            f"--reader {args.reader} takes no --pattern, --unit or --ops-pattern. Leave one or the other out."
        )
    reader = args.reader or ("regex" if any(settings) else recognise(logs))
    patterns = regex.patterns(*settings) if reader == "regex" else None
    timings = read_timings(
        logs, reader or "pypto", clean_exit=args.clean_exit, last_pass=args.last_pass, patterns=patterns
    )
    if not reader and not timings.executions:
        timings.caveats.append("No known format was recognised. For another compiler, give --reader or --pattern.")
    return timings


def _warnings(rows: Sequence[PassRow]) -> list[str]:
    if all(row.meets_target is None for row in rows):
        return ["The log gives no op count for these timings, so they were not judged against a target."]
    missed = [row.name for row in rows if row.meets_target is False]
    return ([f"Over the target: {', '.join(missed)}."] if missed else []) + [
        f"{row.name} meets the target on average, but took {duration(row.worst_us)} on {row.worst_function} "
        f"({row.worst_ops:,} ops, target {duration(row.worst_target_us or 0)})."
        for row in rows
        if row.hides_a_miss
    ]


def _heading(timings: Timings, goal: Goal) -> str:
    sizes = sorted(set(timings.functions.values()))
    span = "" if not sizes else f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
    functions = f"{len(timings.functions)} function(s) of {span} ops" if sizes else "No op count"
    target = f" Target: {goal.seconds:g} s per {goal.ops:,} ops." if sizes else ""
    steps = f" Times are logged in steps of {duration(timings.resolution_us)}." if timings.resolution_us > 1 else ""
    return f"{functions}, in {len(timings.files)} file(s).{target}{steps}"


def _pass_table(rows: Sequence[PassRow], comparison: Comparison | None) -> str:
    lines = [["Pass", "Count", "Total", "Share", "Mean", "Min", "Max", "Target", "Status"]]
    for row in rows:
        times = map(duration, (row.mean_us, row.min_us, row.max_us))
        target = "-" if row.target_us is None else duration(row.target_us)
        share = f"{row.share_pct:.1f}%"
        lines.append(
            [row.name, str(row.count), duration(row.total_us), share, *times, target, _STATUS[row.meets_target]]
        )
    if comparison:
        changes = {change.name: change for change in comparison.changes}
        lines[0] += ["Old count", "Old total", "Old mean", "Gain"]
        for line in lines[1:]:
            change = changes.get(line[0])
            if change:
                line += [str(change.old_count), duration(change.old_total_us), duration(change.old_mean_us)]
            else:
                line += ["-"] * 3
            line.append(f"{change.gain_pct:+.1f}%" if change and change.gain_pct is not None else "-")
    return table(lines, "<>>>>>>><>>>>")


def _step_table(pass_name: str, rows: Sequence[StepRow]) -> str:
    lines = [(r.step, str(r.count), duration(r.total_us), f"{r.share_pct:.1f}%", duration(r.mean_us)) for r in rows]
    return table([(f"Timers in {pass_name}", "Count", "Total", "Share", "Mean"), *lines], "<>>>>")


def _comparison_notes(comparison: Comparison) -> list[str]:
    sides = (("old", comparison.only_old), ("new", comparison.only_new))
    notes = [f"Only in the {side} log: {', '.join(names)}" for side, names in sides if names]
    if comparison.repeats != 1:
        notes.append(f"The new logs hold {comparison.repeats:.3g} times as many runs as the old. The gain is per run.")
    elif recounted := [_recount(change) for change in comparison.changes if change.old_count != change.new_count]:
        notes.append("\n".join(recounted))
    return [*notes, comparison.caution]


def _recount(change: Change) -> str:
    old, new = change.old_total_us, change.new_total_us
    return (
        f"{change.name} ran {change.old_count} time(s) before and {change.new_count} now. In all it went from "
        f"{duration(old)} to {duration(new)}: {'slower' if new > old else 'faster' if new < old else 'no change'}."
    )


def _save(folder: Path, text: str) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, so the table cannot be saved in it. Name a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    # Appended, so that a second run in the same second keeps the first one's table.
    with (folder / f"pass_perf_{datetime.now(UTC):%Y%m%d_%H%M%S}.log").open("a", encoding="utf-8") as file:
        print(printable(text), file=file)


def _write_csv(path: Path, rows: Sequence[PassRow], logs: Sequence[Path]) -> None:
    output = Output(path, "table of Passes")
    check_all(output, inputs=tuple(logs))
    with output.writing():
        write_csv(path, (field.name for field in fields(PassRow)), map(astuple, rows), encoding="utf-8-sig")
