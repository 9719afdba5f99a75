"""The reader for PyPTO's log, and for any compiler that writes its lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.analysis.prefixes import Prefixes
from passgate.analysis.timings import _pypto_judge
from passgate.analysis.timings._pypto_files import Series, files_under, into_series, is_rotated, with_siblings
from passgate.analysis.timings._pypto_process import WORDS, Process, stamp
from passgate.analysis.timings._scan import LINE_BYTES, Scanner
from passgate.analysis.timings.model import Ending, Execution, Problem, Timings
from passgate.language import listed, t

_FULL_BYTES = 10 << 20  # the smallest size at which any version starts a new file
_LONGEST_ROTATION = timedelta(seconds=2)
_FIRST_WORDS = ("Start to parse op_json_file", "Register pass:")  # not a message: at level 1, and with PASS=1 alone


def read(paths: Sequence[Path], ending: Ending, *, is_named: bool = False) -> Timings:
    """This reader is also the default, so PyPTO's advice is given only if it `is_named`, or the files are its own."""
    named = [file for path in paths if not path.is_dir() for file in with_siblings(path)]
    folders = [files_under(path) for path in paths if path.is_dir()]
    processes = _processes([*named, *filter(is_rotated, chain(*folders))])
    # Saved stdout and r0.1.x's files have no fixed name. Beside proper logs, other text is at best a copy of them.
    timed = {file for process in processes if process.active for file in process.files}
    read_already = {file for process in processes for file in process.files}
    processes += _processes(f for files in folders if timed.isdisjoint(files) for f in files if f not in read_already)

    timings = Timings(files=list(dict.fromkeys(file for process in processes for file in process.files)))
    sizes: dict[str, dict[int, str]] = defaultdict(dict)
    for process in _without_copies([process for process in processes if process.active]):
        _add(timings, process, sizes)
        problems = list(_pypto_judge.problems(process, ending))
        timings.problems.extend(problems)
        if not problems and (caveat := _pypto_judge.caveat(process, ending)):
            timings.caveats.append(caveat)
    if not timings.executions and not timings.problems:
        timings.problems.append(_empty(paths, timings.files, is_named))
    return timings


def _empty(paths: Sequence[Path], files: Sequence[Path], is_named: bool) -> Problem:
    found = t("no Pass timing in {:# file|# files}, read as UTF-8 text", len(files)) if files else t("no log file")
    way_on = t(
        "Run a workload that compiles something, with ASCEND_GLOBAL_LOG_LEVEL=1 and ASCEND_PROCESS_LOG_PATH set, and "
        "ASCEND_MODULE_LOG_LEVEL unset (before PyPTO 0.2: set GLOBAL_LOG_LEVEL=1 and save stdout). "
        "If the compiler is not PyPTO, name its log's format with timings.reader (--reader)."
    )
    if not is_named and not any(is_rotated(file) or (file.is_file() and _has_own_lines(file)) for file in files):
        way_on = t(
            "Switch the compiler's timing on, and name its format with timings.reader (--reader), "
            "or its lines with timings.pattern (--pattern)."
        )
    return Problem("empty", t("{}: {}. {}", listed(paths), found, way_on))


def _processes(files: Iterable[Path]) -> list[Process]:
    return [
        process
        for series in into_series(files)
        for process in (_replay_output(series.files) if series.pid is None else _replay(series))
    ]


def _replay_output(files: Sequence[Path]) -> list[Process]:
    """Saved output, in which a launcher may have mixed several processes and put a prefix before their lines."""
    processes = {"": Process(None, list(files))}
    split = Prefixes().split

    def feed(line: str) -> None:
        stream, _ = split(uncoloured(line).lstrip("\ufeff"))
        if stream not in processes:
            processes[stream] = Process(None, list(files))
        processes[stream].feed(line)  # whole, since r0.1.x begins with a time stamp of its own

    for path in files:
        for text in Scanner(path, WORDS).all_text():
            processes[""].feed_all(text, feed)
    for process in processes.values():
        process.close()
    return list(processes.values())


def _replay(series: Series) -> Iterator[Process]:
    process = Process(series.pid)
    for path in series.files:
        if process.files:
            before = process.files[-1]
            if before.stat().st_size >= _FULL_BYTES:
                if _time_is_missing(before, path):
                    process.gaps.append((before, path))
            elif process.drained or _opens_a_log(path):  # the pid was used again
                process.close()
                yield process
                process = Process(series.pid)
        process.files.append(path)
        for text in Scanner(path, WORDS, never_shrinks=True).all_text():  # rotation only adds and deletes files
            process.feed_all(text)
    process.close()
    yield process


def _lines_at(path: Path, offset: int) -> list[str]:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(LINE_BYTES).decode(errors="replace").split("\n")


def _has_own_lines(path: Path) -> bool:
    return any("] PYPTO" in line for line in _lines_at(path, 0))


def _opens_a_log(path: Path) -> bool:
    first = _lines_at(path, 0)[0]
    return any(words in first for words in _FIRST_WORDS)


def _time_is_missing(before: Path, after: Path) -> bool:
    """A file that was lost from inside one Pass leaves no other trace than a jump in time.

    A silence that begins on the very line that fills a file looks the same, but a file has over 100,000 lines.
    """
    tail = _lines_at(before, before.stat().st_size - LINE_BYTES)
    closed = next((when for line in reversed(tail) if (when := stamp(line)[1])), None)
    opened = next((when for line in _lines_at(after, 0) if (when := stamp(line)[1])), None)
    return bool(closed and opened and opened - closed > _LONGEST_ROTATION)


def _without_copies(processes: Sequence[Process]) -> Iterator[Process]:
    """Saved stdout may repeat another file. The same microseconds at the same millisecond are the same work."""
    if len(processes) < 2 or all(process.pid is not None for process in processes):
        yield from processes
        return
    seen: dict[object, Path] = {}
    for process in sorted(processes, key=lambda process: process.pid is None):
        work = {(execution.name, execution.us, execution.end) for execution in process.executions}
        own = process.files[0]
        if process.pid is not None or not work or any(seen.get(item, own) == own for item in work):
            yield process
        seen |= dict.fromkeys((item for item in work if item not in seen), own)


def _add(timings: Timings, process: Process, sizes: dict[str, dict[int, str]]) -> None:
    """`sizes` holds the label that each function name has got for each op count."""
    relabelled: dict[int, Execution] = {}
    for function in process.functions:
        if function.ops is not None:
            labels = sizes[function.name]
            label = labels.setdefault(function.ops, f"{function.name} #{len(labels) + 1}" if labels else function.name)
            timings.functions[label] = function.ops
            if label != function.name:
                relabelled |= {id(execution): replace(execution, function=label) for execution in function.executions}
    timings.executions.extend(relabelled.get(id(execution), execution) for execution in process.executions)
    timings.steps.extend(process.steps)
    timings.unfinished.update({started.name: started.when for started in process.running.values() if started.when})


class CompileWatch:
    """Follows a log folder that is being written, to tell when the rest of the workload is of no interest.

    It cannot know that a script will compile a second kernel later. Without queue lines it never says yes.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._scanners: dict[Path, Scanner] = {}
        self._processes: dict[tuple[Path, int | None], Process] = {}

    def finished(self) -> bool:
        """Whether a Pass has run, and every process has finished all the functions that it queued."""
        self._catch_up()
        active = [process for process in self._processes.values() if process.active]
        return any(process.executions for process in active) and all(process.drained for process in active)

    def _catch_up(self) -> None:
        try:
            for series in into_series(filter(is_rotated, files_under(self._folder))):
                process = self._processes.setdefault((series.files[0].parent, series.pid), Process(series.pid))
                for path in series.files:
                    for text in self._scanners.setdefault(path, Scanner(path, WORDS)).new_text():
                        process.feed_all(text)
        except FileNotFoundError:
            self._catch_up()  # rotation deleted a file between the listing and the read
