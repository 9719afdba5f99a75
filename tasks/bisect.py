"""Find the commit that brought in the failure which an earlier step reproduced."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from passgate.analysis.bisection.search import Plan
from passgate.analysis.failures.repeats import passes_needed
from passgate.analysis.failures.signature import Failure
from passgate.analysis.verdicts import Verdict, plain
from passgate.errors import InputError, ToolError
from passgate.language import t
from passgate.searches.bisect.checkout import Job, exclusively
from passgate.searches.bisect.failure import bisect_failure
from passgate.searches.bisect.git import read_history
from passgate.searches.bisect.record import Record, key_of
from passgate.searches.bisect.result import Tested
from passgate.task import Context, Fact, Outcome, Setup, SetupCheck, variable

from ._debug.debugging import REPRODUCTION, install_again
from ._debug.shared_facts import FAILURE

ARGUMENTS = {"reproduction": REPRODUCTION}
FACTS = {
    "verdict": Fact.of(Verdict, "The verdict."),
    "reasons": Fact.of(list[str], "The reasons for the verdict."),
    "culprits": Fact.of(list[str], "The full ids of the commits that may have brought the failure in."),
    "commits": Fact("list", "What git says of each culprit."),
    "ending": Fact("text", "How the search ended."),
    "good": Fact("text", "The good commit."),
    "bad": Fact("text", "The bad commit."),
    "failure": FAILURE,
    "tested": Fact("int", "How many commits were tested."),
    "runs": Fact("int", "How often the command was run."),
    "trials": Fact.of(list[Tested], "Each tested commit, with its state."),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    if good := setup.params["bisect.good"]:
        try:
            read_history(setup.root, good, setup.params["bisect.bad"], first_parent=True)
        except InputError as error:
            yield setup.error(t("bisect.good and bisect.bad: {}", error))


def run(context: Context) -> dict[str, Any]:
    params, seen = context.params, context.args["reproduction"].facts
    job, pattern = _job(context), params["debug.pattern"] or ""
    tries = passes_needed(seen["failed"], seen["runs"], 0.999) if seen["failed"] else Plan.tries
    failure = Failure(**seen["failure"]) if seen["failure"] else None
    plan = Plan(params["debug.confidence"], max(3, tries), params["bisect.max_runs"], failure=failure)
    # Runs outlive an interruption and the limit of runs, but not an answer: evidence that is made again is run again.
    answers = sum(each.facts.get("ending") not in (None, "stopped") for each in context.own_receipts())
    settings = [job.env.get(variable(name)) for name in params.params]
    key = key_of(job, params["debug.env"], settings, pattern, answers)
    with exclusively(job):
        record = Record(job, context.checkpoints(key), lambda entry: context.checkpoint(key, entry))
        found = bisect_failure(job, pattern, plan, record, context.out, context.progress)
    install_again(context)
    for log in (Path(entry["log"]) for entry in record.entries):
        if log.exists() and not (context.out / log.name).exists():
            shutil.copyfile(log, context.out / log.name)
    context.summary = found.summary
    facts = {name: value for name, value in plain(found).items() if name not in ("logs", "slowdown", "summary")}
    return facts | {"trials": facts["trials"][:200]}


def _job(context: Context) -> Job:
    params, root = context.params, context.repository.root
    if not params["bisect.good"]:
        raise InputError(t("There is no good commit to start from. Name one: passgate run --set bisect.good=COMMIT"))
    commands = [params[key] for key in ("debug.build", "debug.install") if params[key]] + [params["debug.command"]]
    env, chosen = dict(context.env), params["debug.env"] or {}
    for command in commands:
        env |= context.variables(command)
    *builds, argv = map(context.argv, commands)
    for name in params["bisect.carry"] or ():
        context.input(name)
    return Job(
        root,
        read_history(root, params["bisect.good"], params["bisect.bad"], bool(params["bisect.first_parent"])),
        command=argv,
        builds=builds,
        env={name: value for name, value in (env | chosen).items() if value or name not in chosen},
        timeout=params["debug.timeout"],
        build_timeout=params["debug.job_timeout"],
        carry=params["bisect.carry"] or (),
        execute=partial(_execute, context),
    )


def _execute(context: Context, argv: list[str], env: dict[str, str], log: Path, limit: float) -> Outcome:
    outcome = context.execute(argv, env={**dict.fromkeys(context.env), **env}, log=log, limit=limit)
    if outcome.ending == "timeout" and outcome.limit != limit:  # the step's own limit, which is no hang
        raise ToolError(t("The step reached its time limit. The search goes on from here with: passgate run"))
    return outcome
