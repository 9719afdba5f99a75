"""What triage's stages share: getting their raw files, from a command or from the user, and stating a finding."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from passgate import task
from passgate.analysis.capture.recording import Recording, msprobe_config, recording
from passgate.analysis.environment.capture import capture
from passgate.analysis.verdicts import Judged, plain
from passgate.errors import near_miss
from passgate.language import joined, listed, mapped, sentences, t
from passgate.task import Command, Context, Fact, Outcome, Param, Setup, SetupCheck, StepRun, as_variable, render

from .. import _judging

FILES = Param("step", required=True, help="The step that takes in this stage's files, when they are made elsewhere.")
RESULT, FINDING, CAPTURED = "result.json", "finding.md", "captured"

IMPORTED = Fact(
    "record", "The facts of the step that took the files in, if one did.", nullable=True, fields=task.IMPORT_FACTS
)
PROVENANCE = {
    "raw": Fact("text", "Where the stage's files are, from the run's folder.", nullable=True),
    "imported": IMPORTED,
    "environment": Fact.of(dict[str, str] | None, "The versions and variables, if the stage ran here."),
}
FACTS = {
    **_judging.FACTS,
    "first": Fact("text", "The first operator that goes wrong, where the stage names one.", nullable=True),
    "reason": Fact("text", "The first reason for the verdict."),
    "lead": Fact("text", "The main reasons and advice, and where the details are."),
    **PROVENANCE,
}

_NAMES = ("stage", "dump", "profile", "msprobe_config")
_IMPORTABLE = ("environment", "sanitize", "overflow", "golden", "compare", "profile")
_DUMPING = ("overflow", "golden", "compare")
_PROGRAM = "{{ params.program }}"
_MOST_LINES = 4
# An analysis names the flags of its own command, which are the same in every language.
_AS_SETTINGS = {
    "--accept ": "--set sanitize.accept=",
    "--final NAME": "--set compare.final=NAME",
    "--map GOLDEN=ACTUAL": "--set compare.map=GOLDEN=ACTUAL",
    "--operators": "compare.operators",
    "--tolerance": "compare.tolerances",
    "--model CLASS": "--set capture.model=CLASS",
    "--replay-command": "overflow.replay",
}


@dataclass(frozen=True)
class Raw:
    path: Path
    imported: StepRun | None = None
    """The step that took the files in, if one did."""
    argv: list[str] | None = None
    env: dict[str, str] | None = None
    outcome: Outcome | None = None
    lack: str | None = None
    """What to tell the user, if the command wrote nothing."""
    cautions: tuple[str, ...] = ()
    """What its recording may have missed."""


def check(setup: Setup, stage: str, other_way: str = "") -> Iterator[SetupCheck]:
    """`other_way` is a further way on, if the stage's tool is not installed."""
    params = setup.params
    for name in params["imported"]:
        if name not in _IMPORTABLE:
            yield SetupCheck("error", t("imported may list {}.", listed(_IMPORTABLE)) + near_miss(name, _IMPORTABLE))
    key = f"{stage}.command"
    if stage in params["imported"] or not params[key]:
        return
    if _PROGRAM in params[key] and not params["program"]:
        way = t("'program' is not set. Give the command that runs the model: --set program='python m.py'")
        yield SetupCheck("error", way)
        return
    command = _with_program(setup, params[key])
    spliced = replace(setup, params=params.reader({key: command}))
    # Of a list with sound templates, all that can be wrong is that its program is not found.
    is_sound = not isinstance(command, str) and not any(spliced.templates(key, *_NAMES))
    elsewhere = t("If the stage runs on another host, add {} to 'imported'.", stage)
    for each in spliced.command(key, *_NAMES):
        not_found = is_sound and each.level == "error"
        yield replace(each, message=sentences([each.message, elsewhere, other_way])) if not_found else each
    yield from setup.templates(f"{stage}.env", *_NAMES)


def obtain(context: Context, stage: str, may_fail: bool = False) -> Raw:
    """The stage's files. `may_fail` is for a stage whose finding may be what makes the program fail."""
    files = context.args["files"]
    if files.state == "done":
        return Raw(files.dir / task.IMPORT_FOLDER, imported=files)
    for name in context.params["inputs"]:
        context.input(name)
    folder = context.out / CAPTURED
    folder.mkdir()
    context.bulk.append(CAPTURED)
    names: dict[str, Any] = dict(zip(_NAMES, (stage, folder, folder, _msprobe_config(context, stage)), strict=True))
    command = context.params[f"{stage}.command"]
    chosen = {key: as_variable(value) for key, value in context.expand(context.params[f"{stage}.env"], **names).items()}
    argv = context.argv(_with_program(context, command), **names)
    env = context.variables(command, **names) | chosen
    with _recording(context, folder, env) if stage in _DUMPING else nullcontext() as recorder:
        outcome = context.execute(argv, env=env | (recorder.env if recorder else {}), limit=context.params["timeout"])
        captured = recorder.result(None) if recorder else None
    if not outcome.ok and (not may_fail or outcome.ending in ("timeout", "killed")):
        raise context.failure(f"{stage}.command", outcome)
    lack = _lack(stage) if stage != "sanitize" and not any(folder.iterdir()) else None
    said = tuple(mapped(reason, _with_settings) for reason in captured.reasons) if captured else ()
    if captured and captured.verdict == "inconclusive":
        lack, said = said[0], ()
    path = context.out / task.LOG if stage == "sanitize" else folder
    return Raw(path, None, argv, {**context.env, **env}, outcome, lack, said)


def _recording(context: Context, folder: Path, env: dict[str, str]) -> AbstractContextManager[Recording | None]:
    params = context.params
    if not params["capture.enabled"]:
        return nullcontext()
    config = context.input(params["capture.config"]) if params["capture.config"] else None
    return recording(folder, {**context.env, **env}, params["capture.model"] or None, [params["capture.step"]], config)


def model_command(context: Context) -> list[str]:
    """Empty if the model is run only on another host."""
    command = context.params["program"] or _with_program(context, context.params["overflow.command"] or [])
    return context.argv(command, **dict.fromkeys(_NAMES, "")) if command else []


def _lack(stage: str) -> str:
    why = t("{}.command wrote nothing into $PASSGATE_DUMP.", stage)
    way = t("For a PyTorch program, use --set capture.enabled=true. Any other must write its dump there.")
    if stage == "profile":
        why, way = t("profile.command wrote nothing into $PASSGATE_PROFILE."), t("Have it write its profile there.")
    return sentences([why, way, t("docs/how-to/triage.md has the layout.")])


def _with_settings(line: str) -> str:
    return re.sub("|".join(_AS_SETTINGS), lambda flag: _AS_SETTINGS[flag[0]], line)


def _with_program(context: Context | Setup, command: Command) -> Command:
    """`program` is spliced in before the templates are filled in, so that it may have templates of its own."""
    if isinstance(command, str):
        return command
    return [word for item in command for word in (context.params["program"] if item == _PROGRAM else [item])]


def _msprobe_config(context: Context, stage: str) -> Path | str:
    if stage not in _DUMPING:
        return ""
    path = context.out / "msprobe.json"
    path.write_text(json.dumps(msprobe_config(context.out / CAPTURED), indent=1))
    return path


def provenance(context: Context, raw: Raw) -> dict[str, Any]:
    """Where the files are and how they came about. Each attempt keeps its own environment, to tell what changed."""
    run = context.history.folder
    return {
        "raw": str(raw.path.relative_to(run) if raw.path.is_relative_to(run) else raw.path),
        "imported": raw.imported.facts if raw.imported else None,
        "environment": None if raw.imported else capture(context.env, context.params["python"]),
    }


def conclude(context: Context, raw: Raw, result: Judged, subject: str) -> dict[str, Any]:
    """Keep the whole result as files, and give the facts that the flow judges by."""
    data = plain(result)
    if raw.cautions and data["verdict"] in ("pass", "warning"):
        data |= {"verdict": "warning", "reasons": [*data["reasons"], *raw.cautions]}
    elif raw.lack and data["verdict"] != "fail":
        data["verdict"] = "inconclusive"
    task.save_result(context.out / RESULT, {"subject": subject, "result": data})
    (context.out / FINDING).write_text(render(f"findings/{subject}.md.j2", result=data), "utf-8")
    lines = [raw.lack] if raw.lack else data["reasons"][:_MOST_LINES] or [data["summary"]]
    lines += [t("advice: {}", advice) for advice in data["advice"][:_MOST_LINES]]
    lines = [mapped(line, _with_settings) for line in lines]
    root, finding = context.repository.root, context.repository.shown(context.out / FINDING)
    lines.append(t("details: {}", finding.relative_to(root) if finding.is_relative_to(root) else finding))
    context.summary = data["summary"]
    facts = {key: data[key] for key in ("verdict", "summary", "advice")}
    facts |= {"first": data.get("first"), "reason": lines[0], "lead": joined(lines, "\n  ")}
    return facts | provenance(context, raw)
