"""A run's report: as text, as a comment on a pull request, or as a copy of its folder."""

from __future__ import annotations

import shutil
from pathlib import Path

from passgate import language
from passgate._util.outputs import check_new
from passgate.engine.facts import lead_in
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.store.run import Run
from passgate.errors import InputError
from passgate.language import t
from passgate.operations.results import Answer, Result, near
from passgate.operations.status import described, refused, report_of, steps_table


def report(
    run: Run,
    *,
    output: Path | None = None,
    comment: bool = False,
    base_url: str | None = None,
    bundle: str | None = None,
) -> Result:
    """`bundle` is the name by which a comment's readers know the run's bundle."""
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
    reporter = next(each for each in now.step_runs if each.dir and path.is_relative_to(each.dir))
    facts = reporter.facts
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
        text = _comment(run, text, base_url, lead=_lead(now, reporter, text, bundle)) if comment else text
    return Answer(data | {"text": text}, text=text)


def _lead(now: RunStatus, reporter: StepRun, text: str, bundle: str | None) -> str:
    """A report that names no lead has its step's summary for one, unless it is short."""
    from passgate.reports.comment import LEAD_LINES, lead_of

    assert reporter.receipt
    facts, lead = reporter.facts, lead_in(reporter.facts)
    if not lead and (text.count("\n") <= LEAD_LINES or not reporter.receipt.message):
        return ""
    lead = lead or {"title": now.run.flow.name, "points": [{"label": t("Result"), "text": reporter.receipt.message}]}
    warnings = [each.message for each in now.warnings]
    if "cautions" in facts:  # it has the earlier rounds' too, and its own one by one
        warnings = [each["message"] for each in facts["cautions"] if each["level"] == "warning"]
    if now.state != "done":
        warnings = [t("The run has not finished."), *(each.message for each in now.reasons), *warnings]
    offer = {"reproducible": lead.get("reproducible") and now.state == "done"}
    return lead_of(lead | offer, warnings, bundle or f"{now.run.id}.zip")


def _comment(run: Run, text: str, base_url: str | None, *, plain: bool = False, lead: str = "") -> str:
    from passgate.reports.comment import as_comment
    from passgate.reports.quoting import fenced

    if (root := run.workspace.root) != root.parent:  # its readers have the repository somewhere else
        text, lead = text.replace(f"{root}/", ""), lead.replace(f"{root}/", "")
    return as_comment(fenced(text) if plain else text, base_url, lead)
