"""Write the debug flow's report: the cause, the evidence for it, the fix, and what was seen to hold."""

from __future__ import annotations

import re
import shlex
from functools import partial
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt

from passgate._util.templating import cell, code, render
from passgate.analysis.environment.variables import is_secret, scrub
from passgate.analysis.timings.units import duration
from passgate.reports import quoting
from passgate.task import PATCH, Command, Context, Fact, StepRun

from ._debug import run_history as history
from ._debug.attachments import WHOLE_BYTES, Attachments
from ._debug.recorded_logs import DIGEST, recorded_logs
from ._debug.shared_facts import CONFIRMED, size_of
from ._report_copy import copy_files, copy_report
from ._report_page import Page, moment, patch_of
from .examine_findings import hypotheses_before

FACTS = {
    "confirmed": CONFIRMED,
    "size": size_of("the fix, without its tests"),
    "test_seen_to_fail": Fact("bool", "Whether the regression test failed without the fix."),
}

REPORT = "debug_report.md"
_OPENING = 500
_INTERPRETER = re.compile(r"(?<!\S)/[\w./+@-]*/bin/(python[\d.]*)(?!\S)")
_COMMANDS = ("command", "build", "install", "job", "test")


def run(context: Context) -> dict[str, Any]:
    page, logs = Page(context), recorded_logs(context.steps, context.step_run)
    logs = {name: path for name, path in logs.items() if context.history.contains(path)}
    attached, near = Attachments(logs), partial(_near, page)
    fix, reproduction = page.done("fix"), page.done("reproduce")
    assert fix and reproduction
    done = {step_run.step.id: step_run for step_run in context.steps if step_run.state == "done"}
    facts = {step_run.step.id.replace("-", "_"): None for step_run in context.steps} | {
        name.replace("-", "_"): near(step_run.facts) for name, step_run in done.items()
    }
    hypotheses = hypotheses_before(context.steps, context.step_run)
    text = render(
        "reports/debug/report.md.j2",
        **facts | near(_history(context, fix)),
        t=page.t,
        span=quoting.span,
        quote=quoting.quote,
        fenced=quoting.fenced,
        duration=duration,
        opening=_opening,
        inline=_inline,
        run_id=context.history.id,
        began=moment(context.history.started),
        target=(file := context.params.target_file) and file.stem,
        known=near(hypotheses),
        rounds=near(_rounds(page)),
        commands={name: _command(page, context.params[f"debug.{name}"]) for name in _COMMANDS},
        variables=_variables(page, context.params["debug.env"]),
        polluter_command=_command(page, done["polluter"].facts["command"]) if "polluter" in done else "",
        twins_pattern=context.params["twins.pattern"],
        digests={name: _digest(page, done.get(name)) for name in ("reproduce", "observe")},
        diff=patch_of(fix),
        diff_link=page.attach(fix, PATCH, "fix.diff"),
        environment_link=page.attach(done.get("environment"), "environment.json", "environment.json"),
        attached=attached,
        homes=near({name: str(path) for name, path in logs.items()}),
        whole_megabytes=WHOLE_BYTES / 1e6,
    )
    attached.write(context.out)
    (context.out / REPORT).write_text(text.rstrip() + "\n", encoding="utf-8")
    context.report = REPORT
    copy_report(context, "debug.report_to")
    copy_files(context, "debug.logs_to", "set of logs", logs)
    confirmed = [each["id"] for each in hypotheses if each["state"] == "confirmed"]
    context.summary = f"{', '.join(confirmed) or 'no hypothesis'} confirmed, and the failure is gone"
    return {"confirmed": confirmed, "size": fix.facts["size"], "test_seen_to_fail": "test-without-fix" in done}


def _near(page: Page, value: Any) -> Any:
    """The same data, with paths from the repository's root."""
    if isinstance(value, dict):
        return {key: _near(page, each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_near(page, each) for each in value]
    if isinstance(value, str):
        root = re.escape(str(page.context.repository.root))
        return re.sub(rf"(?<![\w./]){root}(?![\w./-])", ".", page.near(value))
    return value


def _without_secrets(page: Page, text: str) -> str:
    variables = page.context.params["debug.env"] | page.context.params["debug.switches"]
    secrets = [value for name, value in variables.items() if is_secret(name) and len(value) >= 8]
    return str(_near(page, scrub(text, secrets)))


def _command(page: Page, command: Command | None) -> str:
    line = command.strip() if isinstance(command, str) else shlex.join(page.context.argv(command) if command else [])
    # Where an interpreter lies means nothing on another machine, and its version is in the environment.
    return _INTERPRETER.sub(r"\1", _without_secrets(page, line))


def _variables(page: Page, variables: dict[str, str]) -> list[str]:
    return [_without_secrets(page, f"{name}={shlex.quote(value)}") for name, value in variables.items() if value]


def _opening(markdown: str) -> str:
    """The first paragraph, to keep the top of the report short."""
    tokens = MarkdownIt().parse(markdown)
    paragraphs = (text.content for mark, text in pairwise(tokens) if mark.type == "paragraph_open" and not mark.level)
    first = next(paragraphs, markdown)
    return first if len(first) <= _OPENING else cell(quoting.first_line(first, _OPENING))


def _inline(markdown: str) -> str:
    """One line of the writer's, fit for a table cell. Its code spans survive."""
    parts = MarkdownIt("zero").enable("backticks").parseInline(markdown)[0].children or []
    return "".join(
        code(part.content) if part.type == "code_inline" else " ".join(map(cell, part.content.split(" ")))
        for part in parts
    )


def _digest(page: Page, step_run: StepRun | None) -> str:
    return page.near((step_run.dir / DIGEST).read_text("utf-8")).rstrip() if step_run and step_run.dir else ""


def _rounds(page: Page) -> list[dict[str, Any]]:
    rounds = []
    for observed in (
        step_run for step_run in page.context.steps if step_run.step.id == "observe" and step_run.state == "done"
    ):
        probe, findings = page.done("probe", observed.round), page.done("findings", observed.round)
        files = probe.facts["files"] if probe else []
        marks = findings.facts["hypotheses"] if findings else []
        rounds.append(
            {
                "number": observed.round,
                "seen": observed.facts,
                "files": files,
                "diff": page.attach(probe, PATCH, f"probe-{observed.round}.diff") if files else None,
                "switches": _variables(page, observed.facts["switches"]),
                "marks": [mark for mark in marks if mark not in observed.facts["hypotheses"]],
            }
        )
    return rounds


def _history(context: Context, fix: StepRun) -> dict[str, Any]:
    """What a reviewer should know besides the result. The template has its own words for how the loop ended."""
    step_runs = [step_run for step_run in context.steps if step_run is not context.step_run]
    warnings = (
        (step_run.step.id, each.message)
        for step_run in step_runs
        if not step_run.step.loop
        for each in step_run.warnings
    )
    return {
        "warnings": list(dict.fromkeys(warnings)),
        "skipped": {
            step_run.step.id: step_run.skipped_because
            for step_run in step_runs
            if step_run.state == "skipped" and step_run.receipt and step_run.receipt.outcome == "skipped"
            if step_run.step.optional or step_run.step.loop  # not what the stopping of a loop left out
        },
        "not_kept": history.not_kept(context, fix),
        "second_tries": history.second_tries(context),
        "stale": history.stale_libraries(context),
    }
