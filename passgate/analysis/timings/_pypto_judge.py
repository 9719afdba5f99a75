"""Whether one process's log is whole.

No line says that the compile is over, and a kill between two Passes leaves start and end lines balanced. So the
proof is the queue: as many functions finished as were queued. Without those lines, it is the last Pass.
"""

from __future__ import annotations

from collections.abc import Iterator

from passgate.analysis.timings._pypto_process import OPENING_PASSES, Function, Process
from passgate.analysis.timings.model import Ending, Problem

_LAST_PASS = "CodegenPreproc"
_SIDE_PASSES = {"LoopUnroll", "DynAttrToStatic"}  # run outside the pipeline, on functions that get nothing else
_IF_CUT = "If a time limit stopped the workload, raise it; then run the workload again."
_IF_LOST = "PyPTO deletes old log files: run again into a fresh folder, with ASCEND_HOST_LOG_FILE_NUM=1000."


def problems(process: Process, ending: Ending) -> Iterator[Problem]:
    where = process.files[-1]
    for name in process.failed:
        yield Problem("failed", f"{where}: the Pass {name} failed. See the ERROR lines there for the cause.", name)
    for name in process.skipped:
        message = f"the Pass {name} was switched off, so its time means nothing. Remove its `disable_pass` setting."
        yield Problem("skipped", f"{where}: {message}", name)
    if process.starts > 1 and not process.executions:
        yield Problem("empty", f"{where}: Passes start, but no time is logged. Switch `dump_pass_time_cost` on.")
        return
    lost = next(_signs_of_loss(process), None)
    if lost:
        yield Problem("lost", f"{process.files[0]}: part of the log is missing: {lost}. {_IF_LOST}")
    if process.failed:
        return  # which explains why the compile went no further
    if cut := next(_signs_of_cut(process, ending), None):
        inside = next((started.name for started in process.running.values()), None)
        yield Problem("cut", f"{where}: the log is cut: {cut}. {_IF_CUT}", inside)
    elif process.torn_lines:
        message = f"{process.torn_lines} timing line(s) stop short. PyPTO cuts lines at 1024 bytes: shorten the names."
        yield Problem("cut", f"{where}: {message}")
    elif not (lost or process.queued or ending.clean_exit or _last_pass(process, ending)):
        message = (
            "nothing shows that the compile reached its end: there are no `Stashed function` lines, and the last Pass "
            "is not known. Log those lines, or name the last Pass (--last-pass)."
        )
        yield Problem("unproven", f"{where}: {message}")


def caveat(process: Process, ending: Ending) -> str | None:
    if process.queued or ending.clean_exit or not (last := _last_pass(process, ending)):
        return None
    return (
        f"{process.files[-1]} has no `Stashed function` lines, so it was judged by every function reaching {last}. "
        "A stop between two functions would not show."
    )


def _passes(function: Function) -> set[str]:
    return {execution.name for execution in function.executions}


def _in_pipeline(process: Process) -> list[Function]:
    return [function for function in process.functions if _passes(function) - _SIDE_PASSES]


def _signs_of_loss(process: Process) -> Iterator[str]:
    if process.starts:  # a compiler may log end lines only
        for execution in process.never_started:
            yield f"{execution.name} ends on {execution.function} without having started"
    for started in process.never_ended:
        if started.name not in process.failed and not process.torn_lines:
            yield f"{started.name} starts on {started.function}, and other Passes follow without it having ended"
    if process.finished > process.queued:
        yield f"{process.finished} functions finish, but {process.queued} were queued"
    if process.queue_has_holes:
        yield "the queue holds functions that were never seen to enter it"
    for before, after in process.gaps:
        yield f"{after.name} does not begin where {before.name} ends"
    functions = _in_pipeline(process)
    if not process.queued:
        for function in functions:
            if _LAST_PASS in (passes := _passes(function)) and "ExpandFunction" not in passes:
                yield f"{function.name} reaches {_LAST_PASS} without the first Passes"
    if len(process.files) > 1 and process.queued == process.finished and _is_pyptos_pipeline(process):
        # All functions get the same Passes, so one with fewer had the others in a file that is gone.
        got = [(function.name, _passes(function)) for function in functions if not function.stopped_on_purpose]
        if not process.queued:  # one that stops short may have been cut, which is judged elsewhere
            got = [(name, passes) for name, passes in got if _LAST_PASS in passes]
        most = max((passes for _, passes in got), key=len, default=set()) | {_LAST_PASS}
        for name, passes in got:
            if passes < most:
                yield f"{name} finishes without {min(most - passes)}"


def _signs_of_cut(process: Process, ending: Ending) -> Iterator[str]:
    for started in process.running.values():
        yield f"it ends inside {started.name}, on {started.function}"
    if process.queued > process.finished:
        yield f"{process.finished} of {process.queued} queued functions finished compiling"
    if process.queued or (ending.clean_exit and not ending.last_pass) or not (last := _last_pass(process, ending)):
        return
    functions = _in_pipeline(process)
    if not functions:
        yield f"no function reaches {last}"
    for function in functions:
        if not function.stopped_on_purpose and last not in _passes(function):
            yield f"{function.name} stops after {function.executions[-1].name}, and never reaches {last}"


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
