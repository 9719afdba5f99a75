"""What the readers of plain text output share: its files, its lines, and its missing end."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from passgate._util.colours import uncoloured
from passgate.analysis.timings.model import Ending, Problem, StepTimer, Timings
from passgate.language import listed, sentences, t

LINE_CHARS = 4096


def files(paths: Sequence[Path]) -> list[Path]:
    """The user names these files, so a folder's are all read, whatever their suffix."""
    found = (file for path in paths for file in (_visible(path) if path.is_dir() else [path]))
    return list({file.resolve(): file for file in found}.values())


def _visible(folder: Path) -> list[Path]:
    # An editor's swap file or backup would count every timing twice.
    return sorted(file for file in folder.rglob("[!.]*") if file.is_file() and not file.name.endswith("~"))


def lines(path: Path, steps: list[StepTimer]) -> Iterator[str]:
    """Each line with its newline, if it has one. A very long line comes in pieces, which bounds memory and regexes.

    Step timers look the same in every format, and are added to `steps` on the way, since a pipe is read only once.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(LINE_CHARS):
            line = uncoloured(line).replace("\xa0", " ")  # as a terminal or a web page leaves them
            if "] Step " in line and (timer := re.search(StepTimer.LINE, line)):
                steps.append(StepTimer.of(timer))
            yield line


def empty(paths: Sequence[Path], wanted: str, way_on: str) -> Problem:
    return Problem("empty", t("{}: no {}, read as UTF-8 text. {}", listed(paths), wanted, way_on))


def judge_end(path: Path, pipelines: list[list[str]], noun: str, ending: Ending, timings: Timings) -> None:
    """Add what is wrong with, or unknown about, a log's end. `pipelines` holds the Passes that each `noun` got."""
    if not (last := ending.last_pass):
        if not ending.clean_exit:
            way_on = t("Say that the compiler exited with 0 (--clean-exit), or name its last Pass (--last-pass).")
            timings.problems.append(Problem.unproven(path, way_on))
    elif short := [names for names in pipelines if names[-1:] != [last]]:
        stop = t("after {}", short[0][-1]) if short[0] else t("before its first Pass")
        timings.problems.append(Problem.cut(path, t("a {} stops {}, and does not end with {}", noun, stop, last)))
    elif not ending.clean_exit:
        rule = t("{} was judged by every {} ending with {}.", path, noun, last)
        limit = t("A stop between two {}s, or just after an earlier run of that Pass, would not show.", noun)
        timings.caveats.append(sentences([rule, limit]))


def numbered(word: str, number: int) -> str:
    return word if number == 1 else f"{word} #{number}"
