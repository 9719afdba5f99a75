"""What the tasks that run an analysis share: their common facts, and checking their settings."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from passgate.analysis.verdicts import Verdict
from passgate.errors import InputError
from passgate.language import t
from passgate.task import Fact, Setup, SetupCheck

FACTS = {
    "verdict": Fact.of(Verdict, "The verdict."),
    "summary": Fact("text", "The result in a sentence."),
    "advice": Fact.of(list[str], "What to try next."),
}


def mistakes(setup: Setup, key: str, parse: Callable[[Any], object]) -> Iterator[SetupCheck]:
    try:
        parse(setup.params[key])
    except InputError as error:
        yield SetupCheck("error", t("{}: {}", key, error))
