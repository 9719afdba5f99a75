"""The logs beside a debug report: each that it links to, or an excerpt of one that is large."""

from __future__ import annotations

import shutil
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote

from passgate._util.templating import cell
from passgate.analysis.failures.lines import lines
from passgate.task import LOG, StepRun

WHOLE_BYTES = 1_000_000
_ENDS, _AROUND, _WIDTH = 100, 10, 500


class LinkedLogs:
    def __init__(self, logs: Mapping[str, Path]) -> None:
        self.logs = logs
        self.cited: dict[str, set[int]] = {}

    def is_large(self, name: str) -> bool:
        return self.logs[name].stat().st_size > WHOLE_BYTES

    def link(self, place: str) -> str:
        """Markdown for NAME or NAME:LINE."""
        name, _, line = place.partition(":")
        if name not in self.logs:
            return cell(place)
        self.cited.setdefault(name, set()).update([int(line)] if line else [])
        anchor = f"#L{line}" if line and not self.is_large(name) else ""
        return f"[{cell(place)}]({quote(self._target(name))}{anchor})"

    def link_to(self, step_run: StepRun) -> str:
        """Markdown for the log that is named after the step, or else for its commands' output."""
        names = {path.name: name for name, path in self.logs.items() if path.parent == step_run.dir}
        return self.link(names.get(f"{step_run.step.id}.log") or names.get(LOG, "–"))

    def write(self, folder: Path) -> None:
        for name, cited in self.cited.items():
            target = folder / self._target(name)
            target.parent.mkdir(parents=True, exist_ok=True)
            if self.is_large(name):
                target.write_text(_excerpt(self.logs[name], cited), encoding="utf-8")
            else:
                shutil.copyfile(self.logs[name], target)

    def _target(self, name: str) -> str:
        return f"logs/{name}.excerpt.txt" if self.is_large(name) else f"logs/{name}"


def _excerpt(log: Path, cited: Iterable[int]) -> str:
    """Both ends and what is around each cited line, under the log's own line numbers."""
    wanted = {near for line in cited for near in range(line - _AROUND, line + _AROUND + 1)}
    kept: dict[int, str] = {}
    last: deque[tuple[int, str]] = deque(maxlen=_ENDS)
    for number, text in lines(log):
        if last and last[-1][0] == number:  # a later piece of a very long line
            continue
        last.append((number, text[:_WIDTH] + "…" if len(text) > _WIDTH else text))
        if number <= _ENDS or number in wanted:
            kept[number] = last[-1][1]
    kept.update(last)
    return "".join(
        ("" if number == 1 or number - 1 in kept else "…\n") + f"{number}: {text.rstrip()}\n"
        for number, text in kept.items()
    )
