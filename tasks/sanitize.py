"""Run the program under a memory checker, or take its log, and judge what it says."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from passgate.analysis.sanitizer.read import check_acceptable, read_sanitizer
from passgate.language import t
from passgate.task import Context, Setup, SetupCheck

from ._judging import mistakes
from ._triage import triage_stages

ARGUMENTS = {"files": triage_stages.FILES}
FACTS = triage_stages.FACTS


def check(setup: Setup) -> Iterator[SetupCheck]:
    yield from mistakes(setup, "sanitize.accept", check_acceptable)
    yield from triage_stages.check(setup, "sanitize", _way_past())


def _way_past() -> str:
    return t("If the model has no native code of its own, say so on the record: --set sanitize.not_needed='REASON'")


def run(context: Context) -> dict[str, Any]:
    raw = triage_stages.obtain(context, "sanitize", may_fail=True)
    logs = sorted(path for path in raw.path.rglob("*") if path.is_file()) if raw.imported else [raw.path]
    code = None if not raw.outcome else -1 if raw.outcome.signal else raw.outcome.exit_code
    params = context.params
    model = triage_stages.model_command(context)
    result = read_sanitizer(logs, params["sanitize.kernel"], raw.argv, raw.env, code, params["sanitize.accept"], model)
    found_nothing = result.verdict == "inconclusive" and {"no-tool", "no-kernel", "other-program"} & set(result.gaps)
    if found_nothing and "sanitize.not_needed" in params.params:  # a stored run may lack the setting
        result = replace(result, advice=[_way_past(), *result.advice])
    return triage_stages.conclude(context, raw, result, "sanitizer")
