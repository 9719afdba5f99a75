"""Whether one process's log is whole.

No line says that the compile is over, and a kill between two Passes leaves start and end lines balanced. So the
proof is the queue: as many functions finished as were queued. Without those lines, it is the last Pass.
"""

from __future__ import annotations

from collections.abc import Iterator

from passgate.analysis.timings._pypto_process import OPENING_PASSES, Function, Process
from passgate.analysis.timings.model import Ending, Problem
from passgate.language import sentences, t

_LAST_PASS = "CodegenPreproc"
_SIDE_PASSES = {"LoopUnroll", "DynAttrToStatic"}  # run outside the pipeline, on functions that get nothing else


def problems(process: Process, ending: Ending) -> Iterator[Problem]:
    where = process.files[-1]
    for name in process.failed:
        yield Problem("failed", t("{}: the Pass {} failed. The ERROR lines there give the cause.", where, name), name)
    for name in process.skipped:
        cause = t("{}: the Pass {} was switched off, so its time means nothing.", where, name)
        yield Problem("skipped", t("{} Remove its `disable_pass` setting.", cause), name)
    if process.starts > 1 and not process.executions:
        yield Problem("empty", t("{}: Passes start, but no time is logged. Switch `dump_pass_time_cost` on.", where))
        return
    if lost := next(_signs_of_loss(process), None):
        way_on = t("PyPTO deletes old log files: run again into a fresh folder, with ASCEND_HOST_LOG_FILE_NUM=1000.")
        if process.pid is None:  # saved output, which any compiler may have written
            way_on = t("Run the workload again, and keep all of its output.")
        yield Problem.lost(process.files[0], lost, way_on)
    if process.failed:
        return  # which explains why the compile went no further
    if cut := next(_signs_of_cut(process, ending), None):
        yield Problem.cut(where, cut, next((started.name for started in process.running.values()), None))
    elif torn := process.torn_lines:
        cause = t("{}: {:# timing line stops|# timing lines stop} short.", where, torn)
        yield Problem("cut", t("{} PyPTO cuts lines at 1024 bytes: shorten the names.", cause))
    elif not (lost or process.queued or ending.clean_exit or _last_pass(process, ending)):
        way_on = t("There are no `Stashed function` lines. Log those lines, or name the last Pass (--last-pass).")
        yield Problem.unproven(where, way_on)


def caveat(process: Process, ending: Ending) -> str | None:
    if process.queued or ending.clean_exit or not (last := _last_pass(process, ending)):
        return None
    rule = t("{} has no `Stashed function` lines. It was judged by each function reaching {}.", process.files[-1], last)
    return sentences([rule, t("A stop between two functions would not show.")])


def _passes(function: Function) -> set[str]:
    return {execution.name for execution in function.executions}


def _in_pipeline(process: Process) -> list[Function]:
    return [function for function in process.functions if _passes(function) - _SIDE_PASSES]


def _signs_of_loss(process: Process) -> Iterator[str]:
    if process.starts:  # a compiler may log end lines only
        for execution in process.never_started:
            yield t("{} ends on {} without having started", execution.name, execution.function)
    for started in process.never_ended:
        if started.name not in process.failed and not process.torn_lines:
            yield t("{} starts on {}, and other Passes follow without it having ended", started.name, started.function)
    if process.finished > process.queued:
        yield t("{} functions finish, but {} were queued", process.finished, process.queued)
    if process.queue_has_holes:
        yield t("the queue holds functions that were never seen to enter it")
    for before, after in process.gaps:
        yield t("{} does not begin where {} ends", after.name, before.name)
    functions = _in_pipeline(process)
    if not process.queued:
        for function in functions:
            if _LAST_PASS in (passes := _passes(function)) and "ExpandFunction" not in passes:
                yield t("{} reaches {} without the first Passes", function.name, _LAST_PASS)
    if len(process.files) > 1 and process.queued == process.finished and _is_pyptos_pipeline(process):
        # All functions get the same Passes, so one with fewer had the others in a file that is gone.
        got = [(function.name, _passes(function)) for function in functions if not function.stopped_on_purpose]
        if not process.queued:  # one that stops short may have been cut, which is judged elsewhere
            got = [(name, passes) for name, passes in got if _LAST_PASS in passes]
        most = max((passes for _, passes in got), key=len, default=set()) | {_LAST_PASS}
        for name, passes in got:
            if passes < most:
                yield t("{} finishes without {}", name, min(most - passes))


def _signs_of_cut(process: Process, ending: Ending) -> Iterator[str]:
    for started in process.running.values():
        yield t("it ends inside {}, on {}", started.name, started.function)
    if process.queued > process.finished:
        yield t("{} of {} queued functions finished compiling", process.finished, process.queued)
    if process.queued or (ending.clean_exit and not ending.last_pass) or not (last := _last_pass(process, ending)):
        return
    functions = _in_pipeline(process)
    if not functions:
        yield t("no function reaches {}", last)
    for function in functions:
        if not function.stopped_on_purpose and last not in _passes(function):
            yield t("{} stops after {}, and never reaches {}", function.name, function.executions[-1].name, last)


def _is_pyptos_pipeline(process: Process) -> bool:
    # Another compiler that borrows the log format borrows ExpandFunction with it, for the op count.
    telling = {_LAST_PASS, "LoopUnroll", *OPENING_PASSES} - {"ExpandFunction"}
    return any(execution.name in telling for execution in process.executions)


def _last_pass(process: Process, ending: Ending) -> str | None:
    """The Pass that ends the pipeline, if anything tells."""
    if ending.last_pass:
        return ending.last_pass
    if _is_pyptos_pipeline(process):
        return _LAST_PASS
    # Elsewhere, a function that its thread left for the next one shows the whole pipeline. One Pass alone does not:
    # that is also how a compiler starts which takes all functions through one Pass at a time.
    match _in_pipeline(process):
        case [first, second, *_] if len(first.executions) > 1:
            done, begun = first.executions[-1], second.executions[0]
            if done.tid == begun.tid and process.executions.index(done) < process.executions.index(begun):
                return done.name
    return None
