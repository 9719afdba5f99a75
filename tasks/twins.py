"""Find the other occurrences and the callers of the faulty code, and which of them the fix left alone."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from passgate.analysis.twins import languages
from passgate.analysis.twins.find import Twin, find_twins
from passgate.analysis.verdicts import Verdict, plain
from passgate.task import Context, Fact, Param, Setup, SetupCheck

from ._judging import mistakes

ARGUMENTS = {"fix": Param("step", required=True)}
FACTS = {
    "verdict": Fact.of(Verdict, "The verdict."),
    "reasons": Fact.of(list[str], "The reasons for the verdict."),
    "changed": Fact("int", "How many occurrences and callers the fix changed."),
    "left_alone": Fact.of(
        list[Twin],
        "Those that it left alone.",
        place="Its file and line.",
        kind="How it was found.",
        state="What the fix did to it.",
        code="Its source text.",
        function="The function that it stands in.",
    ),
}


def check(setup: Setup) -> Iterator[SetupCheck]:
    if setup.params["twins.language"]:
        yield from mistakes(setup, "twins.language", languages.named)


def run(context: Context) -> dict[str, Any]:
    fix, params = context.args["fix"], context.params
    wanted = params["twins.pattern"] or "", params["twins.language"], params["twins.paths"] or []
    result = find_twins(context.repository.root, fix.facts["base"], fix.receipt.source, *wanted)
    context.summary = result.summary
    everything = plain(result)
    (context.out / "twins.json").write_text(json.dumps(everything, indent=2))
    return {key: everything[key] for key in ("verdict", "reasons", "changed", "left_alone")}
