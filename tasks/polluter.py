"""Find the earlier tests that make a test fail."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from itertools import takewhile
from typing import Any

from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import mapped, t
from passgate.searches.pollution import PolluterSearch, Question
from passgate.task import Context, Fact, Setup, SetupCheck

FACTS = {
    "verdict": Fact.of(Verdict, "The verdict."),
    "reasons": Fact.of(list[str], "The reasons for the verdict."),
    "test": Fact("text", "The test that fails after others."),
    "polluters": Fact.of(list[str], "The tests that make it fail."),
    "needs": Fact.of(list[str], "The tests that it needs before it, to pass."),
    "failure": Fact("text", "How it fails."),
    "intermittent": Fact("bool", "Whether the failure comes and goes."),
    "runs": Fact("int", "How often the tests were run."),
    "command": Fact("text", "A command that shows the failure."),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    if setup.params["polluter.test"] and (python := setup.params["polluter.python"]):
        yield setup.program(python, t("Set polluter.python to the Python that runs your tests."))


def run(context: Context) -> dict[str, Any]:
    params = context.params
    if not params["polluter.test"]:
        raise InputError(t("polluter.test is not set. Set it to the id of the test that fails after others."))
    python = params["polluter.python"]
    if python and "/" in python and not python.startswith("~"):
        python = str(context.repository.root / python)  # a copy of the source has no ignored environment
    question = Question(
        test=params["polluter.test"],
        args=params["polluter.args"] or [],
        unittest=bool(params["polluter.unittest"]),
        python=python,
        timeout=params["debug.timeout"],
        repeats=params["polluter.repeats"],
        most_runs=params["polluter.most_runs"],
        env=params["debug.env"] or {},
    )
    key = hashlib.sha256(json.dumps([context.step_run.source, asdict(question)]).encode()).hexdigest()
    # Only those since the last search finished: to take the step again is to search afresh.
    recorded = list(takewhile(lambda entry: "finished" not in entry, reversed(context.checkpoints(key))))[::-1]
    keep, say = partial(context.checkpoint, key), context.progress.say
    try:
        result = PolluterSearch(question, context.cwd, context.out, context.execute, say, keep, recorded).run()
    except InputError:
        context.checkpoint(key, {"finished": True})
        raise
    context.checkpoint(key, {"finished": True})
    context.summary = mapped(result.reasons[0], lambda text: text.splitlines()[0])
    return asdict(result)
