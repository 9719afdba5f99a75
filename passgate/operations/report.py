"""A run's report: as text, as a comment on a pull request, or as a copy of its folder."""

from __future__ import annotations

import shutil
from pathlib import Path

from passgate import language
from passgate._util.outputs import check_new
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.reasons import Reason
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t
from passgate.operations.results import Answer, Result, near
from passgate.operations.status import described, refused, report_of, steps_table


def report(run: Run, *, output: Path | None = None, comment: bool = False, base_url: str | None = None) -> Result:
    now = RunStatus(run)
    path = report_of(now)
    if now.blockers or (not path and now.state != "done"):
        missing = Reason("recorded", t("There is no sound report yet."), command=run.command("next"))
        return refused(now, now.blockers or [missing, *now.reasons])
    if not path:
        if output:
            raise InputError(t("the flow '{}' writes no report. Its evidence is in {}.", run.flow.name, run.folder))
        shown = described(now)
        text = f"{shown.headline}\n\n{steps_table(shown.steps)}"
        text = _comment(run, text, base_url, plain=True) if comment else text
        return Answer(shown.json() | {"text": text}, text=text)
    facts = next(each.facts for each in now.step_runs if each.dir and path.is_relative_to(each.dir))
    data = {"run": run.id, "report": str(path), "facts": facts}
    if output:
        check_new(output, folder=True)

        def outside(folder: str, names: list[str]) -> list[str]:
            return [name for name in names if not run.contains(Path(folder, name))]

        path = Path(shutil.copytree(path.parent, output, ignore=outside, dirs_exist_ok=True)).absolute() / path.name
        return Answer(data | {"report": str(path)}, text=t("Report: {}", near(path)))
    text = path.read_text("utf-8-sig", "replace")
    # What a comment adds is in the report's own language. One that does not record it followed the setting.
    with language.speaking("zh" if facts.get("language", run.settings.values.get("language")) == "zh" else "en"):
        text = _comment(run, text, base_url) if comment else text
    return Answer(data | {"text": text}, text=text)


def _comment(run: Run, text: str, base_url: str | None, *, plain: bool = False) -> str:
    from passgate.reports.comment import as_comment
    from passgate.reports.quoting import fenced

    if (root := run.workspace.root) != root.parent:  # its readers have the repository somewhere else
        text = text.replace(f"{root}/", "")
    return as_comment(fenced(text) if plain else text, base_url)
