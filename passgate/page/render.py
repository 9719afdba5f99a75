"""Puts a run's page together."""

from __future__ import annotations

import base64
import hashlib
import shlex
import time
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from passgate import __version__
from passgate._util import templating
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.source.scope import MARKDOWN
from passgate.engine.store import secrecy
from passgate.masking import mask
from passgate.page import diagram, limits, words
from passgate.page.attempts import Attempt, Check, attempts_of, requirements
from passgate.page.exhibits import Exhibits

SIGNATURE = "<!doctype html>\n<!-- A run's page. `passgate page` may write over this file. -->\n"
"""How each page begins."""

_ROUTINE = ("begin", "checkpoint", "receipt", "prefect", "own")


@dataclass
class StepView:
    number: int
    step_run: StepRun
    state: str
    gate: str
    """open, shut, or ahead if the run has not come to it."""
    shut_because: list[Reason]
    requirements: list[Check]
    attempts: list[Attempt]


def render_page(status: RunStatus, language: str | None = None) -> str:
    """One self-contained HTML page. `language` is the one that it opens in; by default, the run's."""
    run = status.run
    secrecy.learn_from(run.journal.entries)
    attempts, unlisted = attempts_of(status)
    steps = _steps(status, attempts)
    reporter, name = _report_of(attempts)
    exhibits = Exhibits()
    report = exhibits.report(reporter, name) if reporter else None

    def near(text: object, most: int = limits.MESSAGE_CHARACTERS) -> str:
        return limits.clip(str(text).replace(f"{run.folder}/", "").replace(f"{run.workspace.root}/", ""), most)

    shared: dict[str, Any] = {
        "t": words.both,
        "words": words,
        "limits": limits,
        "near": near,
        "shell": shlex.join,
        "hidden": mask.hidden,
        "run": run,
        "steps": steps,
    }
    room, details = limits.Budget(limits.DETAILS_BYTES), {}
    for attempt in sorted(attempts, key=lambda each: (each is reporter, each.counts, each.seq), reverse=True):
        record = "" if room.exceeded else templating.render("page/record.html.j2", attempt=attempt, **shared)
        if record and room.take(record):
            details[attempt.seq] = Markup(record), exhibits.of(attempt)

    events = [
        secrecy.entry_without_secrets(entry, secrecy.blank)
        for entry in run.journal.entries
        if entry["kind"] not in _ROUTINE
    ]
    style, script = templating.render("page/page.css"), templating.render("page/page.js.j2")
    damaged = any(each.counts and each.damage for each in attempts)
    chosen = language or run.settings.values.get("language")
    return SIGNATURE + templating.render(
        "page/page.html.j2",
        **shared,
        status=status,
        language=chosen if chosen in words.LANGUAGES else "en",
        state=_state(status, damaged),
        vouched=not (damaged or status.blockers),
        attempts=attempts,
        unlisted=unlisted,
        details=details,
        abridged=room.exceeded or exhibits.budget.exceeded,
        reporter=reporter,
        report=report,
        events=events,
        diagram=diagram.lay_out(run.flow),
        sizes=diagram,
        style=Markup(style),
        script=Markup(script),
        policy=_policy(style, script),
        made=time.time(),
        version=__version__,
    )


def _report_of(attempts: list[Attempt]) -> tuple[Attempt | None, str]:
    """The last sound report that a task wrote or, failing that, the last Markdown file among a step's `outputs`."""
    sound = [(each, each.receipt) for each in reversed(attempts) if each.receipt and each.fate == "done"]
    written = [(each, receipt.report) for each, receipt in sound if receipt.report]
    named = [(each, name) for each, _ in sound for name in each.step.outputs if name.lower().endswith(MARKDOWN)]
    return next(iter(written + named), (None, ""))


def _state(status: RunStatus, damaged: bool) -> str:
    if status.run.history.aborted:
        return "aborted"
    # To the engine, such a run is merely ready, or waiting, for that evidence to be made again.
    if status.state in ("ready", "waiting") and damaged:
        return "damaged"
    return status.state


def _steps(status: RunStatus, attempts: list[Attempt]) -> dict[str, StepView]:
    by_step = defaultdict(list)
    for attempt in attempts:
        by_step[attempt.step.id].append(attempt)
    views = {}
    for number, name in enumerate(status.run.flow.by_id, 1):
        step_run = _telling_slot(status, name, by_step[name])
        checks = requirements(status.run, step_run)
        shut = status.shut(step_run) if step_run is status.next else []
        if shut or any(check.result == "unmet" for check in checks):
            gate = "shut"
        else:
            reached = all(need.holds for need in step_run.upstream.values()) and (step_run.holds or not status.blockers)
            gate = "open" if reached and step_run.state != "skipped" else "ahead"
        views[name] = StepView(
            number, step_run, _step_state(step_run, gate, by_step[name]), gate, shut, checks, by_step[name]
        )
    return views


def _step_state(step_run: StepRun, gate: str, attempts: list[Attempt]) -> str:
    if any(each.counts and each.damage for each in attempts):
        return "damaged"
    if step_run.state != "done":
        return "shut" if step_run.state == "pending" and gate == "shut" else step_run.state
    # A flow may let a step pass on a bad finding, for a later gate to judge. It must not look like good news.
    if step_run.facts.get("verdict") in ("fail", "inconclusive"):
        return str(step_run.facts["verdict"])
    return "warning" if step_run.warnings else "done"


def _telling_slot(status: RunStatus, name: str, attempts: list[Attempt]) -> StepRun:
    """The round that speaks for a step. One that later rounds merely did not need again is not called skipped."""
    step_run = status.step_run(name)
    if step_run.state != "skipped" or any(each.counts and each.fate == "skipped" for each in attempts):
        return step_run
    return next(
        (each for each in reversed(status.step_runs) if each.step is step_run.step and each.state == "done"), step_run
    )


def _policy(style: str, script: str) -> str:
    """Only our own style and script apply, and no request of any kind is allowed."""

    def allow(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; img-src data:; style-src {allow(style)}; script-src {allow(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
