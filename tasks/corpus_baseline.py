"""Put the corpus through the baseline, so that a wrong setting shows before the edit, and no candidate waits for it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from passgate.task import LOG, Context, Fact, Param, Setup, SetupCheck

from ._perf import corpus_inputs as inputs
from ._perf.baseline_results import BaselineResults
from ._perf.invoking import NAMES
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
        yield SetupCheck("error", f"The corpus has no command that takes an input. Add a line such as: {example}")
    if params["corpus.generate"] and not setup.mentions(str(params["corpus.generate"]), "seed"):
        yield SetupCheck("error", "corpus.generate always prints the same. Use {{ seed }} or $PASSGATE_SEED in it.")
    if not params["corpus.files"] and not params["corpus.generate"]:
        way_on = 'Name more inputs with a line such as: corpus: {files: ["tests/**/*.ll"]}'
        yield SetupCheck("ok", f"The corpus is the workload, at other sizes and with mutations. {way_on}")


def run(context: Context) -> dict[str, Any]:
    build, budget = context.args["build"], context.params["corpus.budget"]
    oracle = Oracle(context, build, build, context.args["timings"])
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
        problems.append("corpus.files matches no file.")
    elif made and not usable:
        log = oracle.compile("baseline", given[0].job(oracle.folder / "inputs"), budget / 2).folder / LOG
        problems.append(
            f"The baseline gives no output for any input of the corpus. On {given[0].origin} it {made[0].status}: see "
            f"{log}. The command must exit with 0, and write under {{{{ output }}}} or print its result."
        )
    context.summary = f"the baseline compiles {usable:,} of the {len(made):,} inputs tried" if made else ""
    return {"problems": problems, "files": len(files), "tried": len(made), "usable": usable, "terms": results.terms}
