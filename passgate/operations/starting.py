"""Before there is a run: looking at flows, checking one, and starting it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from passgate._util.columns import table
from passgate.engine.context import Progress
from passgate.engine.flow.loader import built_in_flows, find_flow, load_flow
from passgate.engine.flow.preflight import SetupCheck, preflight, trials
from passgate.engine.flow.settings import parse_overrides, resolve
from passgate.engine.gates.rules import show
from passgate.engine.source.workspace import Workspace
from passgate.engine.store.run import Run
from passgate.errors import Exit, InputError
from passgate.language import clauses, joined, t, translated
from passgate.operations.results import Answer, Result, Say, lines
from passgate.operations.running import resume
from passgate.operations.status import Status


@dataclass
class Checkup(Result):
    flow: str
    verdict: str
    findings: list[SetupCheck]


def flows(name: str | None = None) -> Answer:
    """The built-in flows; or one flow, built in or in a file, with its steps and settings."""
    if not name:
        known = [
            {"name": name, "description": translated(load_flow(path).description), "file": str(path)}
            for name, path in built_in_flows().items()
        ]
        return Answer({"flows": known}, text=table([(each["name"], each["description"]) for each in known]))
    flow = load_flow(path := find_flow(name))
    steps = [
        (f"  {step.id}", step.task or step.kind, t("optional") * step.optional, translated(step.title))
        for step in flow.steps
    ]
    title = t("{}: {}", flow.name, translated(flow.description)) if flow.description else flow.name
    text = [title, str(path), "", t("Steps:"), table(steps), "", t("Settings:")]
    for key, param in flow.params.items():
        default = t("required") if param.required else show(param.default)
        about = clauses([param.type, default, t("locked") * param.locked])
        text.append(lines(f"  {key} ({about})", param.help and f"      {translated(param.help)}"))
    return Answer(flow.freeze() | {"file": str(path)}, text="\n".join(text))


def doctor(workspace: Workspace, name: str, settings: Sequence[str] = ()) -> Checkup:
    flow = load_flow(find_flow(name))
    overrides = parse_overrides(settings, flow, workspace.root)
    findings = preflight(workspace, flow, chosen := resolve(workspace.root, flow, overrides))
    if all(each.level != "error" for each in findings):
        findings += trials(workspace, flow, chosen)
    levels, rows = {each.level for each in findings}, table([(translated(f.level), f.message) for f in findings])
    if "error" in levels:
        text = lines(rows, t("'{}' cannot start yet.", flow.name))
        return Checkup(flow.name, "fail", findings, text=text, exit_code=Exit.FAILED)
    text = lines(rows, t("Ready for: passgate start {}", name))
    return Checkup(flow.name, "warning" if "warning" in levels else "pass", findings, text=text)


def start(
    workspace: Workspace, name: str, say: Say, progress: Progress, *, settings: Sequence[str] = (), strict: bool = False
) -> Status:
    flow = load_flow(path := find_flow(name))
    overrides = parse_overrides(settings, flow, workspace.root)
    findings = preflight(workspace, flow, resolve(workspace.root, flow, overrides))
    if errors := [finding.message for finding in findings if finding.level == "error"]:
        raise InputError(joined([t("'{}' cannot start:", flow.name), *errors], "\n  "))
    for finding in findings:
        if finding.level == "warning":
            say(t("warning: {}", finding.message))
    run = Run.create(workspace, flow, path, overrides)
    say(t("Started run {}", run.id))
    return resume(run, say, progress, strict=strict, new=True)
