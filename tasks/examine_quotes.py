"""Check that the lines which an analysis quotes as evidence stand in a recorded log."""

from __future__ import annotations

from typing import Any

from passgate.analysis.debugging.quotes import Quote, locate, read_quotes
from passgate.task import Fact, Submission

from ._debug.recorded_logs import recorded_logs

_QUOTE = {"text": Fact("text", "The line."), "place": Fact("text", "Its log and line number.")}
FACTS = {
    "quoted": Fact("int", "How many lines are quoted."),
    "most": Fact("int", "The limit on that."),
    "quotes": Fact("list", "The quotes that were found.", items=Fact("record", fields=_QUOTE)),
    "short": Fact.of(list[str], "The quotes that are too short to tell anything."),
    "invented": Fact.of(list[str], "The quotes that stand in no log."),
}

MAX_QUOTES = 200


def examine(submission: Submission) -> dict[str, Any]:
    quotes = read_quotes(submission.section(-1))
    quoted, quotes = len(quotes), quotes if len(quotes) <= MAX_QUOTES else []
    places = locate(quotes, recorded_logs(submission.steps, submission.step_run))
    missing = [quote for quote in quotes if quote not in places]
    return {
        "quoted": quoted,
        "most": MAX_QUOTES,
        "quotes": [{"text": each.text, "place": places[each]} for each in quotes if each in places and each.is_telling],
        "short": [f"'{quote.text}'" for quote in quotes if quote in places and not quote.is_telling],
        "invented": [f"'{quote.text[:120]}'" for quote in missing if not _in_source(submission, quote)],
    }


def _in_source(submission: Submission, quote: Quote) -> bool:
    if not quote.is_code or not submission.step_run.source:
        return False
    words = [word for part in quote.parts for word in part.split()]
    return submission.repository.has_line_with(submission.step_run.source, words)
