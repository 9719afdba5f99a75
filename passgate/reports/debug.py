"""The debug flow's report: the cause, the evidence for it, the fix, and what was seen to hold."""

from __future__ import annotations

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from passgate.analysis import diffs
from passgate.analysis.environment.variables import is_secret, scrub
from passgate.analysis.failures.digest import as_markdown, digest
from passgate.errors import ToolError
from passgate.language import listed, t
from passgate.reports import cautions
from passgate.reports._logs import WHOLE_BYTES, LinkedLogs
from passgate.reports.cautions import Caution
from passgate.reports.writer import Report
from passgate.task import PATCH, Candidate, Command, Context, StepRun, matcher, some

_INTERPRETER = re.compile(r"(?<!\S)/[\w./+@-]*/bin/(python[\d.]*)(?!\S)")
_COMMANDS = ("command", "build", "install", "job", "test")
_MAIN_VALUES = ("system.os", "system.machine", "python.version", "cann.version", "driver.version")


def write(context: Context, logs: dict[str, Path], hypotheses: list[dict[str, Any]]) -> dict[str, Any]:
    report, fix = Report(context), context.args["fix"]
    logs = {name: path for name, path in logs.items() if context.history.contains(path)}
    linked, done = LinkedLogs(logs), {argument: report.done(argument) for argument in context.args}
    steps: dict[str, Any] = {argument: report.near(each.facts) if each else {} for argument, each in done.items()}
    confirmed = [each["id"] for each in hypotheses if each["state"] == "confirmed"]
    rounds = [_round(report, each) for each in report.rounds("observe") if each.state == "done"]
    facts = cautions.facts(report.language, _cautions(context, len(rounds), bool(confirmed)))
    main = (*_MAIN_VALUES, *([f"package.{file.stem}"] if (file := context.params.target_file) else []))
    stale = ((each.step, name) for each in context.history.receipts for name in each.facts.get("stale", []))
    report.write(
        "debug_report.md",
        "debug/report",
        **steps,
        cause=steps["analysis"]["sections"].pop("Root cause"),  # not a message
        cautions=facts["cautions"],
        main_values={
            key: value for key, value in steps["environment"].get("values", {}).items() if key.startswith(main)
        },
        known=report.near(hypotheses),
        rounds=report.near(rounds),
        not_kept=[each for each in report.not_kept() if _is_another_fix(context, each)],
        stale=report.near(list(dict.fromkeys(stale))),
        commands={name: _command(report, context.params[f"debug.{name}"]) for name in _COMMANDS},
        variables=_variables(report, context.params["debug.env"]),
        polluter_command=_command(report, each.facts["command"]) if (each := done["polluter"]) else "",
        twins_pattern=context.params["twins.pattern"],
        digest=_digest(report, context.args["reproduce"]),
        diff=diffs.excerpt(diffs.describe((fix.dir / PATCH).read_bytes())),
        diff_link=report.attach(fix, PATCH, "fix.diff"),
        environment_link=report.attach(done["environment"], "environment.json"),
        linked=linked,
        whole_megabytes=WHOLE_BYTES / 1e6,
    )
    linked.write(context.out)
    report.copy("debug.report_to")
    report.copy("debug.logs_to", logs)
    context.summary = t("{} confirmed, and the failure is gone", listed(confirmed) or t("no hypothesis"))
    return facts | {
        "confirmed": confirmed,
        "size": fix.facts["size"],
        "test_seen_to_fail": bool(done["test_without_fix"]),
    }


def _cautions(context: Context, rounds: int, confirmed: bool) -> Iterator[Caution]:
    loop, fix = context.args["loop"] and context.args["loop"].step.id, context.args["fix"].facts
    if not confirmed:
        message = t(
            "No hypothesis was confirmed in {:# round|# rounds}, so the cause is the writer's judgement.", rounds
        )
        yield Caution("no_hypothesis", message, "warning", loop)
    yield from (each for each in cautions.of_steps(context) if not loop or each.step != loop)
    if checks := fix.get("lost_checks"):
        yield Caution("lost_checks", t("The fix removes or rewrites checks: {}", some(checks, 3)), "warning")
    if lines := fix.get("leftovers"):
        yield Caution("probes_kept", t("The fix keeps lines of a probe, on purpose: {}", some(lines, 3)), "warning")
    for each in (each for each in context.history.receipts if each.outcome == "skipped"):
        if any(step_run.receipt is each for step_run in context.steps):
            stopped = t("The observations were stopped: {}", each.message) if each.step == loop else ""
            yield Caution("skipped", stopped or t("The step `{}` was skipped: {}", each.step, each.message))


def _is_another_fix(context: Context, earlier: Candidate) -> bool:
    """Not if the final fix only adds to it, unless it was rejected or its test passed without it."""
    is_test = matcher(context.params["debug.test_files"]).search

    def lines(fix: StepRun) -> Counter[tuple[str, str]]:
        assert fix.receipt
        changes = diffs.describe(context.repository.diff(fix.facts["base"], fix.receipt.source))
        changes = [change for change in changes if not is_test(change.path)]
        return Counter((change.path, line) for change in changes for line in change.text if line[:1] in ("+", "-"))

    if earlier.is_rejected or (earlier.objection and earlier.objection.step.on_base):
        return True
    try:
        return not lines(earlier.edit.step_run) <= lines(context.args["fix"])
    except ToolError:  # git no longer has that source
        return True


def _without_secrets(report: Report, text: str) -> str:
    variables = report.context.params["debug.env"] | report.context.params["debug.switches"]
    secrets = [value for name, value in variables.items() if is_secret(name) and len(value) >= 8]
    return str(report.near(scrub(text, secrets)))


def _command(report: Report, command: Command | None) -> str:
    line = command.strip() if isinstance(command, str) else shlex.join(report.context.argv(command) if command else [])
    # Where an interpreter lies means nothing on another machine, and its version is in the environment.
    return _INTERPRETER.sub(r"\1", _without_secrets(report, line))


def _variables(report: Report, variables: dict[str, str]) -> list[str]:
    return [_without_secrets(report, f"{name}={shlex.quote(value)}") for name, value in variables.items() if value]


def _digest(report: Report, step_run: StepRun) -> str:
    """From the log again, since the step's own digest may be in the other language."""
    return str(report.near(as_markdown(digest(step_run.dir / step_run.facts["log"])))) if step_run.dir else ""


def _round(report: Report, observed: StepRun) -> dict[str, Any]:
    probe, findings = report.done("probe", observed.round), report.done("findings", observed.round)
    files, marks = probe.facts["files"] if probe else [], findings.facts["hypotheses"] if findings else []
    return {
        "number": observed.round,
        "seen": observed.facts,
        "digest": _digest(report, observed),
        "files": files,
        "diff": report.attach(probe, PATCH, f"probe-{observed.round}.diff") if files else None,
        "switches": _variables(report, observed.facts["switches"]),
        "marks": [mark for mark in marks if mark not in observed.facts["hypotheses"]],
    }
