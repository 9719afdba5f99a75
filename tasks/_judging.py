"""What the tasks that run an analysis share: checking its settings, and keeping its whole result."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from passgate._util import translations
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


def save_result(path: Path, data: dict[str, Any]) -> None:
    """With its messages in both languages, since a report may be written in the other."""
    path.write_text(json.dumps(translations.added(data), indent=1))


def load_result(path: Path) -> dict[str, Any]:
    return translations.applied(json.loads(path.read_bytes()))
