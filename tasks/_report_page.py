"""What both reports need: sound evidence by name, a folder that can be moved, and the templates' vocabulary."""

from __future__ import annotations

import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from passgate._util import templating
from passgate.analysis.timings.units import duration
from passgate.reports import figures, quoting
from passgate.task import PATCH, Context, StepRun

from ._perf.workload_sizes import working_size

_DIFF_LINES = 120


class Page:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.language: str = context.params["language"]
        self.pictures: list[str] = []

    def step_run(self, step_id: str, number: int | None = None) -> StepRun | None:
        """The step in that round, or in its latest."""
        wanted = (step_run for step_run in reversed(self.context.steps) if step_run.step.id == step_id)
        return next((step_run for step_run in wanted if number in (None, step_run.round)), None)

    def done(self, step_id: str, number: int | None = None) -> StepRun | None:
        step_run = self.step_run(step_id, number)
        return step_run if step_run and step_run.state == "done" else None

    def t(self, english: str, chinese: str, *values: object) -> str:
        """The wording for this report's language, with the values in its braces."""
        return (chinese if self.language == "zh" else english).format(*values)

    def attach(self, step_run: StepRun | None, name: str, link: str) -> str | None:
        """Copy a file of evidence beside the report. None if there is no such file."""
        if not step_run or step_run.state != "done" or not step_run.dir or not (step_run.dir / name).is_file():
            return None
        if not self.context.history.contains(step_run.dir / name):
            return None
        (self.context.out / link).parent.mkdir(exist_ok=True)
        shutil.copyfile(step_run.dir / name, self.context.out / link)
        self.pictures += [link] if link.endswith(".svg") else []
        return link

    def draw(self, link: str, svg: str) -> str:
        (self.context.out / link).write_text(svg, encoding="utf-8")
        self.pictures.append(link)
        return link

    def near(self, text: object) -> str:
        """The text with paths taken from the repository's root, since it will be read on other machines."""
        run, root = self.context.history, self.context.repository.root
        shown = str(text).replace(str(run.folder), str(self.context.repository.shown(run.folder)))
        return shown.replace(f"{root}/", "") if root != root.parent else shown

    def write(self, name: str, template: str, **values: Any) -> Path:
        context = self.context
        began = context.history.started
        # Not today: a report that is made again speaks of the same days.
        ended = max(
            step_run.receipt.time for step_run in context.steps if step_run.receipt and step_run is not context.step_run
        )
        text = templating.render(
            f"reports/{template}.md.j2",
            **values,
            t=self.t,
            language=self.language,
            near=self.near,
            fmt=figures,
            duration=duration,
            quote=quoting.quote,
            fenced=quoting.fenced,
            span=quoting.span,
            run_id=context.history.id,
            days=list(dict.fromkeys(moment(time)[:10] for time in (began, ended))),
            workload=self._workload(),
            machine=step_run.facts if (step_run := self.done("environment")) else None,
        )
        context.report = name
        (context.out / name).write_text(text.rstrip() + "\n", encoding="utf-8")
        return context.out / name

    def _workload(self) -> dict[str, Any]:
        params = self.context.params
        command = params["workload.command"]
        words = (
            [params["workload.script"], *params["workload.args"]]
            if params["workload.script"]
            else [*([command] if isinstance(command, str) else command), *params["workload.args"]]
        )
        return {"script": self.near(" ".join(map(str, words))), "size": working_size(params)}


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M UTC")


def patch_of(fix: StepRun) -> str:
    """The start of an edit's patch, as a code block."""
    assert fix.dir
    lines = (fix.dir / PATCH).read_text("utf-8", "replace").splitlines()
    shown = [line[:240] for line in lines[:_DIFF_LINES]] + ["…"] * (len(lines) > _DIFF_LINES)
    return quoting.fenced("\n".join(shown), "diff")
