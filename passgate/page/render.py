"""Puts a run's page together."""

from __future__ import annotations

import base64
import hashlib
import shlex
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markupsafe import Markup

from passgate import __version__
from passgate._util import templating
from passgate._util.files import write_atomically
from passgate._util.outputs import Output
from passgate.engine.facts import lead_in
from passgate.engine.gates.outcomes import Check
from passgate.engine.gates.run_status import RunStatus
from passgate.engine.gates.step_runs import StepRun
from passgate.engine.reasons import Reason
from passgate.engine.source.scope import MARKDOWN
from passgate.engine.store import secrecy
from passgate.errors import InputError
from passgate.language import LANGUAGES, current, mapped, phrase, said, speaking, t
from passgate.masking import mask
from passgate.page import diagram, limits, words
from passgate.page.attempts import Attempt, attempts_of, requirements
from passgate.page.exhibits import Exhibits

_START = "<!doctype html>\n<!-- A run's page. `passgate page` may write over this file. -->\n"  # not a message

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


def write_page(status: RunStatus, file: Path | None, language: str | None) -> tuple[Path, int]:
    """Returns where the page is, and its size."""
    run = status.run
    path = (file or run.workspace.state / "pages" / f"{run.folder.name}.html").resolve()
    if path.is_relative_to(run.workspace.runs.resolve()) or path.is_relative_to(run.folder.resolve() / "steps"):
        raise InputError(t("{} lies among a run's evidence, which it would damage. Name another file with -o.", path))
    page = render_page(status, language).encode()
    if not file:
        run.workspace.prepare()
    with Output(path, phrase("page"), _is_page).writing():
        if path.exists() and not path.is_file():  # a rename would put a file in a device's place
            path.write_bytes(page)
        else:
            write_atomically(path, page)
    return path, len(page)


def _is_page(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(len(_START)) == _START


def render_page(standing: RunStatus, language: str | None = None) -> str:
    """One self-contained HTML page of a run. `language` is the one that it opens in; by default, today's."""
    status, run, language = standing, standing.run, language if language in LANGUAGES else current()
    secrecy.learn_from(run.journal.entries)
    attempts, unlisted = attempts_of(status)
    steps = _steps(status, attempts)
    reporter, name = _report_of(attempts)
    exhibits = Exhibits()
    report = exhibits.report(reporter, name) if reporter else None

    def near(text: object, most: int = limits.MESSAGE_CHARACTERS) -> str:
        folder, root = f"{run.folder}/", f"{run.workspace.root}/"
        return mapped(str(text), lambda each: limits.clip(each.replace(folder, "").replace(root, ""), most))

    shared: dict[str, Any] = {"run": run, "steps": steps, "words": words, "limits": limits}
    shared |= {"near": near, "said": said, "shell": shlex.join, "hidden": mask.hidden}
    room, details = limits.Budget(limits.DETAILS_BYTES), {}
    for attempt in sorted(attempts, key=lambda each: (each is reporter, each.counts, each.seq), reverse=True):
        record = "" if room.exceeded else words.render("page/record.html.j2", attempt=attempt, **shared)
        if record and room.take(record):
            details[attempt.seq] = Markup(record), exhibits.of(attempt)

    events = (entry for entry in run.journal.entries if entry["kind"] not in _ROUTINE)
    with speaking(language):
        style, script = templating.render("page/page.css"), templating.render("page/page.js.j2")
    damaged = any(each.counts and each.damage for each in attempts)
    return _START + words.render(
        "page/page.html.j2",
        **shared,
        status=status,
        language=language,
        state=_state(status, damaged),
        vouched=not (damaged or status.blockers),
        attempts=attempts,
        unlisted=unlisted,
        details=details,
        abridged=room.exceeded or exhibits.budget.exceeded,
        reporter=reporter,
        lead=lead_in(reporter.receipt.facts) if reporter and reporter.receipt else None,
        report=report,
        events=[secrecy.entry_without_secrets(entry, secrecy.blank) for entry in events],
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
    views = {}
    for number, name in enumerate(status.run.flow.by_id, 1):
        own = [attempt for attempt in attempts if attempt.step.id == name]
        step_run = _round_to_show(status, name, own)
        checks = requirements(status.run, step_run)
        shut = status.shut(step_run) if step_run is status.next else []
        if shut or any(check.result == "unmet" for check in checks):
            gate = "shut"
        else:
            reached = all(need.holds for need in step_run.upstream.values()) and (step_run.holds or not status.blockers)
            gate = "open" if reached and step_run.state != "skipped" else "ahead"
        views[name] = StepView(number, step_run, _step_state(step_run, gate, own), gate, shut, checks, own)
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


def _round_to_show(status: RunStatus, name: str, attempts: list[Attempt]) -> StepRun:
    """The round that speaks for a step. One that later rounds merely did not need again is not called skipped."""
    step_run = status.step_run(name)
    if step_run.state != "skipped" or any(each.counts and each.fate == "skipped" for each in attempts):
        return step_run
    done = (each for each in reversed(status.step_runs) if each.step is step_run.step and each.state == "done")
    return next(done, step_run)


def _policy(style: str, script: str) -> str:
    """Only our own style and script apply, and no request of any kind is allowed."""
    styles, scripts = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script))
    allowed = f"img-src data:; style-src 'sha256-{styles}'; script-src 'sha256-{scripts}'"
    return f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"
