"""Put the corpus through the baseline, so that a wrong setting shows before the edit, and no candidate waits for it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from passgate.language import phrase, t
from passgate.task import LOG, Context, Fact, Param, Setup, SetupCheck

from ._perf import corpus_inputs as inputs
from ._perf.baseline_results import BaselineResults
from ._perf.invoking import NAMES, ending
from ._perf.oracles import Oracle
from ._perf.timing_facts import PROBLEMS

ARGUMENTS = {
    "build": Param("step", required=True, help="The baseline's build."),
    "timings": Param("step", required=True, help="The step that ran it, and learnt what varies in its output."),
}
FACTS = {
    "problems": PROBLEMS,
    "files": Fact("int", "How many files corpus.files names."),
    "tried": Fact("int", "How many files and generated inputs were compiled within the time budget."),
    "usable": Fact("int", "How many of those the baseline accepts, with some output."),
    "terms": Fact("text", "The digest of all that the kept results depend on."),
}
_SEEDS = 3


def check(setup: Setup) -> Iterator[SetupCheck]:
    params = setup.params
    yield from setup.command("corpus.command", *NAMES, may_be_built=True)
    yield from setup.command("corpus.generate", *NAMES, "seed", may_be_built=True)
    commands = str(params["corpus.command"] or [params["workload.command"], params["workload.args"]])
    if (params["corpus.files"] or params["corpus.generate"]) and not setup.mentions(commands, "script"):
        example = 'corpus: {command: [mycompiler, "{{ script }}", -o, "{{ output }}/program"]}'
        yield SetupCheck("error", t("The corpus has no command that takes an input. Add a line such as: {}", example))
    if params["corpus.generate"] and not setup.mentions(str(params["corpus.generate"]), "seed"):
        yield SetupCheck("error", t("corpus.generate never varies. Use {} or $PASSGATE_SEED in it.", "{{ seed }}"))
    if not params["corpus.files"] and not params["corpus.generate"]:
        advice = phrase("The corpus is the workload, at other sizes and with mutations. Name more inputs, as in: {}")
        yield SetupCheck("ok", t(advice, 'corpus: {files: ["tests/**/*.ll"]}'))


def run(context: Context) -> dict[str, Any]:
    build, budget = context.args["build"], context.params["corpus.budget"]
    oracle = Oracle(context, build, build)
    results, deadline = BaselineResults(oracle), time.monotonic() + budget
    files = list(inputs.files(context, None))
    seeds = range(_SEEDS if context.params["corpus.generate"] else 0)
    given = [*(inputs.generated(context, build, seed, oracle.folder / "generating") for seed in seeds), *files]
    with context.many_commands():
        made = [results.of(each, budget / 2) for each in given if time.monotonic() < deadline]
    results.save(context.out)

    usable = sum(each.is_usable for each in made)
    problems = results.problems
    if context.params["corpus.files"] and not files:
        problems.append(t("corpus.files matches no file."))
    elif made and not usable:
        log = oracle.compile("baseline", given[0].job(oracle.folder / "inputs"), budget / 2).folder / LOG
        words = phrase(
            "The baseline gives no output for any input of the corpus. On {} it {}: see {}. The command must exit "
            "with 0, and write under {} or print its result."
        )
        problems.append(t(words, given[0].origin, ending(made[0].status), log, "{{ output }}"))
    context.summary = t("the baseline compiles {:,} of the {:,} inputs tried", usable, len(made)) if made else ""
    return {"problems": problems, "files": len(files), "tried": len(made), "usable": usable, "terms": results.terms}
