"""The runs of a search. A search that was cut short asks the same questions again, and gets the recorded answers."""

from __future__ import annotations

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from typing import Any

from passgate.engine.source.digests import of_value
from passgate.searches.bisect.checkout import Job

Entry = dict[str, Any]


def key_of(job: Job, *more: Any) -> str:
    """What the answers depend on, apart from the files that the commands name."""
    workspace, history = job.workspace, job.history
    carried = {name: workspace.digests.path(workspace.root / name) for name in job.carry}
    limits = job.timeout, job.build_timeout
    return of_value([history.good, history.bad, job.command, job.builds, *limits, job.subfolder, carried, *more])


class Record:
    def __init__(self, job: Job, earlier: Iterable[Entry], keep: Callable[[Entry], object]) -> None:
        self._job, self._keep = job, keep
        self._files = {str(path): self._digest(str(path)) for path in job.named([*job.command, *job.build_words])}
        self._settled = False
        self._answers: dict[str, deque[Entry]] = defaultdict(deque)
        for entry in earlier:
            if entry["files"].items() <= self._files.items():
                self._answers[entry["question"]].append(entry)
        self.entries: list[Entry] = []
        self.reused = 0

    def _digest(self, name: str) -> str | None:
        return self._job.workspace.digests.file(name) if os.access(name, os.R_OK) else None

    def answer(self, question: str, work: Callable[[], Entry]) -> Entry:
        if self._answers[question]:
            entry = self._answers[question].popleft()
            self.reused += 1
        else:
            entry = work()
            if not self._settled:  # a named file that the first run changes is an output, and no script
                self._files = {name: then for name, then in self._files.items() if self._digest(name) == then}
                self._settled = True
            entry |= {"question": question, "files": self._files}
            self._keep(entry)
        self.entries.append(entry)
        return entry
