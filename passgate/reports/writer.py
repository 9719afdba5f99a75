"""The one writer of reports: it finds evidence by argument, fills the template, and makes a folder that can move."""

from __future__ import annotations

import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from passgate import language
from passgate._util import templating, translations
from passgate.analysis.timings.units import duration
from passgate.reports import _copies, figures, quoting
from passgate.task import Candidate, Context, StepRun


def result_of(step_run: StepRun, name: str = "result.json") -> dict[str, Any]:
    """An analysis's whole result, as its step saved it."""
    assert step_run.dir
    return translations.applied(json.loads((step_run.dir / name).read_bytes()))


class Report:
    """Steps are asked for by the name of the task's argument, so a flow may call them what it likes."""

    def __init__(self, context: Context) -> None:
        context.params["language"]  # read, so that changing it makes the report stale
        self.context, self.language = context, language.current()
        self.pictures: list[str] = []

    def rounds(self, argument: str) -> list[StepRun]:
        """The step in each round. None of them, if the flow has no such step."""
        given = self.context.args[argument]
        return [each for each in self.context.steps if given and each.step is given.step]

    def done(self, argument: str, number: int | None = None) -> StepRun | None:
        """The step in that round, or in its latest, unless it was skipped."""
        step_run = next((each for each in reversed(self.rounds(argument)) if number in (None, each.round)), None)
        return step_run if step_run and step_run.state == "done" else None

    def not_kept(self) -> list[Candidate]:
        """The other edits. One that was only submitted again, as to fix its note, is not another."""
        candidates = self.context.candidates()
        kept = {each.edit.receipt.source for each in candidates if each.fate == "kept"}
        others = (each for each in candidates if each.fate != "kept")
        return [each for each in others if each.edit.receipt.source not in kept or each.is_rejected]

    def attach(self, step_run: StepRun | None, name: str, link: str = "") -> str | None:
        """Copy a file of evidence beside the report, and give its link. None if there is no such file."""
        path, link = step_run.dir / name if step_run and step_run.dir else None, link or name
        if not path or not path.is_file() or not self.context.history.contains(path):
            return None
        (self.context.out / link).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, self.context.out / link)
        self.pictures += [link] if link.endswith(".svg") else []
        return link

    def draw(self, link: str, svg: str) -> str:
        (self.context.out / link).write_text(svg, encoding="utf-8")
        self.pictures.append(link)
        return link

    def near(self, value: Any) -> Any:
        """The same text or data with paths from the repository's root, since it will be read on other machines."""
        if isinstance(value, dict):
            return {key: self.near(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.near(each) for each in value]
        if not isinstance(value, str | Path):
            return value
        folder, root = self.context.history.folder, self.context.repository.root
        text = str(value).replace(str(folder), str(self.context.repository.shown(folder)))
        if root == root.parent:
            return text
        return re.sub(rf"(?<![\w./]){re.escape(str(root))}(?![\w./-])", ".", text.replace(f"{root}/", ""))

    def write(self, name: str, template: str, **values: Any) -> Path:
        context, history = self.context, self.context.history
        # Not today: a report that is made again speaks of the same days.
        ended = max(each.receipt.time for each in context.steps if each.receipt and each is not context.step_run)
        text = templating.render(
            f"reports/{template}.md.j2",
            **values,
            **{each.__name__: each for each in (self.done, self.near, duration, *quoting.FOR_TEMPLATES)},
            fmt=figures,
            run_id=history.id,
            began=figures.moment(history.started),
            days=sorted({datetime.fromtimestamp(time, UTC).date() for time in (history.started, ended)}),
        )
        context.report = name
        (context.out / name).write_text(text.rstrip() + "\n", encoding="utf-8")
        return context.out / name

    def copy(self, key: str, files: dict[str, Path] | None = None) -> None:
        """A second copy of the report's folder, or of these files, where that setting asks for one."""
        _copies.copy(self.context, key, files)
